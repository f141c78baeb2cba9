package oauth

import (
	"cmp"
	"errors"
	"io"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"time"

	"go.uber.org/zap"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/klamm-io/klamm/broker/auth"
)

const (
	// providerTimeout leaves a login between nodes time to end within its own bound.
	providerTimeout = 8 * time.Second
	maxReplyBytes   = 1 << 20
	maxRedirects    = 5
)

// providerClient calls an OAuth provider. As in Kafka, the ssl.* options of the login module say
// whom it trusts and which certificate it shows. It keeps no connection, so it needs no closing.
func providerClient(module map[string]string) (*http.Client, error) {
	transport := &http.Transport{Proxy: http.ProxyFromEnvironment, DisableKeepAlives: true}
	keys, trust := auth.StoresOf(func(name string) string { return module[name] }, func(name string) string {
		return "the JAAS option " + name
	})
	if keys.IsSet() || trust.IsSet() {
		stores, err := auth.NewTLS(auth.TLSOptions{Keys: keys, Trust: trust, Logger: zap.NewNop()})
		if err != nil {
			return nil, err
		}
		transport.TLSClientConfig = stores.StrictClientConfig()
	}
	return &http.Client{Transport: transport, Timeout: providerTimeout, CheckRedirect: checkRedirect}, nil
}

func checkRedirect(next *http.Request, before []*http.Request) error {
	switch {
	case len(before) > maxRedirects:
		return errors.New("too many redirects")
	case before[0].URL.Scheme == "https" && next.URL.Scheme != "https":
		return errors.New("a redirect leads away from HTTPS")
	}
	return nil
}

// FileURL is how settings name a file in place of an endpoint.
func FileURL(path string) string {
	if path = filepath.ToSlash(path); !filepath.IsAbs(filepath.FromSlash(path)) {
		return "file:" + url.PathEscape(path)
	}
	return (&url.URL{Scheme: "file", Path: "/" + strings.TrimPrefix(path, "/")}).String()
}

// filePath undoes FileURL.
func filePath(address string) (path string, isFile bool) {
	parsed, err := url.Parse(address)
	if err != nil || parsed.Scheme != "file" {
		return "", false
	}
	relative, _ := url.PathUnescape(parsed.Opaque) // if that fails, no file is found
	if path = cmp.Or(parsed.Path, relative); filepath.VolumeName(strings.TrimPrefix(path, "/")) != "" {
		path = strings.TrimPrefix(path, "/")
	}
	return filepath.FromSlash(path), true
}

func readFile(path string) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	return readAndClose(file)
}

func readAndClose(from io.ReadCloser) ([]byte, error) {
	defer from.Close()
	text := transform.NewReader(from, unicode.BOMOverride(transform.Nop))
	data, err := io.ReadAll(io.LimitReader(text, maxReplyBytes+1))
	if len(data) > maxReplyBytes {
		return nil, errors.New("it is larger than 1 MiB")
	}
	return data, err
}
