package web

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"strconv"
	"strings"
)

// Client calls a broker's HTTP port.
type Client struct {
	address, token string
	http           http.Client
}

// StatusError is a reply that is no success.
type StatusError struct {
	Status  int
	Message string
}

func (e *StatusError) Error() string { return e.Message }

// NewClient takes HOST:PORT, as given to Listen, or a URL. The token may be empty.
func NewClient(address, token string) *Client {
	return &Client{address: address, token: token, http: http.Client{
		// Going through no proxy and following no redirect keeps the token from third parties.
		Transport:     &http.Transport{DisableKeepAlives: true},
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}}
}

// Do sends in as JSON and decodes the reply into out. Either may be nil.
func (c *Client) Do(ctx context.Context, method, path string, in, out any) error {
	request, err := c.newRequest(ctx, method, path, in)
	if err != nil {
		return err
	}
	reply, err := c.http.Do(request)
	if failed, ok := errors.AsType[*url.Error](err); ok {
		return fmt.Errorf("no answer from the HTTP port at %s: %w", request.URL.Host, failed.Err)
	} else if err != nil {
		return err
	}
	defer reply.Body.Close()
	body := json.NewDecoder(io.LimitReader(reply.Body, maxBodyBytes))
	if reply.StatusCode/100 != 2 {
		var failure errorBody
		if body.Decode(&failure) != nil || failure.Error == "" {
			failure.Error = fmt.Sprintf("%s %s at %s gave status %d", method, path, request.URL.Host, reply.StatusCode)
		}
		return &StatusError{reply.StatusCode, failure.Error}
	}
	if out == nil || reply.StatusCode == http.StatusNoContent {
		return nil
	}
	if err := body.Decode(out); err != nil {
		return fmt.Errorf("what answers at %s is not Klamm's HTTP port: %w", request.URL.Host, err)
	}
	return nil
}

func (c *Client) newRequest(ctx context.Context, method, path string, in any) (*http.Request, error) {
	base := strings.TrimSuffix(c.address, "/")
	if !strings.Contains(base, "://") {
		host, port, err := splitAddress(base)
		if err != nil {
			return nil, fmt.Errorf("cannot call %q: %w", c.address, err)
		}
		base = "http://" + net.JoinHostPort(dialable(host), strconv.Itoa(port))
	}
	var body bytes.Buffer
	if in != nil {
		if err := json.NewEncoder(&body).Encode(in); err != nil {
			return nil, err
		}
	}
	request, err := http.NewRequestWithContext(ctx, method, base+path, &body)
	if err != nil {
		return nil, err
	}
	if in != nil {
		request.Header.Set("Content-Type", "application/json")
	}
	if c.token != "" {
		request.Header.Set("Authorization", "Bearer "+c.token)
	}
	return request, nil
}
