package web

import (
	"bytes"
	"context"
	"crypto/x509"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"strconv"
	"strings"
)

// Client calls a broker's HTTP port.
type Client struct {
	address, token string
	trusted        []*x509.Certificate
}

// StatusError is a reply that is no success.
type StatusError struct {
	Status  int
	Message string
}

func (e *StatusError) Error() string { return e.Message }

// NewClient takes HOST:PORT, as given to Listen, or a URL. The token may be empty.
// Trusted certificates replace the system's, and make HOST:PORT mean TLS.
func NewClient(address, token string, trusted ...*x509.Certificate) *Client {
	return &Client{address: address, token: token, trusted: trusted}
}

// send goes through no proxy and follows no redirect, which keeps the token from third parties.
func (c *Client) send(request *http.Request) (*http.Response, error) {
	transport := &http.Transport{DisableKeepAlives: true}
	if len(c.trusted) > 0 {
		transport.TLSClientConfig = trusting(c.trusted, request.URL.Hostname())
	}
	return transport.RoundTrip(request)
}

// Do sends in as JSON and decodes the reply into out. Either may be nil.
func (c *Client) Do(ctx context.Context, method, path string, in, out any) error {
	request, err := c.newRequest(ctx, method, path, in)
	if err != nil {
		return err
	}
	reply, err := c.send(request)
	if err != nil {
		return fmt.Errorf("no answer from the HTTP port at %s: %w", request.URL.Host, err)
	}
	defer reply.Body.Close()
	body := json.NewDecoder(io.LimitReader(reply.Body, maxBodyBytes))
	if reply.StatusCode/100 != 2 {
		var failure errorBody
		if body.Decode(&failure) != nil || failure.Error == "" {
			failure.Error = fmt.Sprintf("%s %s at %s gave status %d", method, path, request.URL.Host, reply.StatusCode)
			if reply.StatusCode == http.StatusBadRequest && reply.TLS == nil {
				failure.Error += "; if the port has TLS, give --http-cert or an https:// address"
			}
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
		scheme := "http://"
		if len(c.trusted) > 0 {
			scheme = "https://"
		}
		base = scheme + net.JoinHostPort(dialable(host), strconv.Itoa(port))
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
