package client

import (
	"cmp"
	"crypto/x509"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"strings"

	"github.com/spf13/cobra"
	"github.com/twmb/franz-go/pkg/sr"

	"github.com/klamm-io/klamm/broker/auth"
	"github.com/klamm-io/klamm/broker/auth/oauth"
	"github.com/klamm-io/klamm/broker/tools/serde"
)

const (
	registryVariable         = "KLAMM_REGISTRY"
	registryPasswordVariable = "KLAMM_REGISTRY_PASSWORD"
	registryTokenVariable    = "KLAMM_REGISTRY_TOKEN"
	defaultRegistry          = "http://localhost:9080"
)

// registryFlags say how to reach a schema registry. It has a login of its own, since it may be
// somebody else's server, and must not be sent the cluster's password unasked.
type registryFlags struct {
	urls, user, caFile string
	// only is true for a command that has no other server, so that the connection flags can mean only this one.
	only      bool
	sameLogin bool
}

func (r *registryFlags) define(command *cobra.Command, help string) {
	flags := command.Flags()
	flags.Func("registry", help, func(urls string) error {
		r.urls = urls
		return notEmpty(urls)
	})
	flags.StringVar(&r.user, "registry-user", "",
		"log in to the registry as `NAME[:PASSWORD]` (default password $"+registryPasswordVariable+")")
	if !r.only {
		flags.BoolVar(&r.sameLogin, "registry-same-login", false, "log in to the registry with the cluster's user or token")
	}
	flags.StringVar(&r.caFile, "registry-ca", "", "trust the certificates in this PEM `FILE` for the registry")
}

func (r *registryFlags) address() string { return cmp.Or(r.urls, os.Getenv(registryVariable)) }

// needed refuses flags that mean nothing without a registry.
func (r *registryFlags) needed(s *session, flags ...string) error {
	for _, name := range append(flags, "registry-user", "registry-same-login", "registry-ca") {
		if r.urls == "" && s.cmd.Flags().Changed(name) {
			return Usage(s.cmd, "--%s needs --registry", name)
		}
	}
	return nil
}

func (r *registryFlags) open(s *session) (*sr.Client, error) {
	options, err := r.options(&s.connection)
	if err != nil {
		return nil, Usage(s.cmd, "%v", err)
	}
	return sr.NewClient(options...)
}

func (r *registryFlags) options(c *connection) ([]sr.ClientOpt, error) {
	var urls []string
	for address := range strings.SplitSeq(cmp.Or(r.address(), defaultRegistry), ",") {
		if address = strings.TrimSpace(address); !strings.Contains(address, "://") {
			address = "http://" + address
		}
		if u, err := url.Parse(address); err != nil || u.Host == "" || u.Scheme != "http" && u.Scheme != "https" {
			return nil, errors.New("--registry takes a URL such as " + defaultRegistry) // The text may hold a password.
		}
		urls = append(urls, address)
	}
	transport, err := r.transport(c)
	if err != nil {
		return nil, err
	}
	login, err := r.login(c)
	return append(login, sr.URLs(urls...), sr.UserAgent("klamm"),
		sr.HTTPClient(&http.Client{Transport: transport, Timeout: c.timeout})), err
}

func (r *registryFlags) transport(c *connection) (_ *http.Transport, err error) {
	transport := &http.Transport{Proxy: http.ProxyFromEnvironment, IdleConnTimeout: c.timeout}
	if transport.TLSClientConfig, err = c.tlsConfig(); err != nil {
		return nil, err
	}
	if !r.only {
		transport.TLSClientConfig.RootCAs = nil
	}
	if r.caFile == "" {
		return transport, nil
	}
	pem, err := os.ReadFile(r.caFile)
	if err != nil {
		return nil, fmt.Errorf("--registry-ca: %w", err)
	}
	if transport.TLSClientConfig.RootCAs = x509.NewCertPool(); !transport.TLSClientConfig.RootCAs.AppendCertsFromPEM(pem) {
		return nil, fmt.Errorf("--registry-ca: %q holds no PEM certificate", r.caFile)
	}
	return transport, nil
}

func (r *registryFlags) login(c *connection) ([]sr.ClientOpt, error) {
	secret := func(variable string) string { return strings.TrimRight(os.Getenv(variable), "\r\n") }
	cluster, err := c.security()
	switch {
	case err != nil:
		return nil, err
	case r.user != "":
		name, password, _ := strings.Cut(r.user, ":")
		return basicLogin(name, cmp.Or(password, secret(registryPasswordVariable)), registryPasswordVariable)
	case !cluster.usesSASL || !r.only && !r.sameLogin:
		return []sr.ClientOpt{sr.BearerToken(secret(registryTokenVariable))}, nil
	case cluster.mechanism != auth.OAuthBearer:
		return basicLogin(cluster.user.Name, cluster.user.Password, passwordVariable)
	}
	current, err := cluster.tokens.Tokens()
	return []sr.ClientOpt{sr.PreReq(func(request *http.Request) error {
		token, err := current(request.Context())
		request.Header.Set("Authorization", "Bearer "+token)
		return err
	})}, err
}

func basicLogin(name, password, variable string) ([]sr.ClientOpt, error) {
	if password == "" {
		return nil, fmt.Errorf("give the registry's password as NAME:PASSWORD, or in $%s", variable)
	}
	return []sr.ClientOpt{sr.BasicAuth(name, password)}, nil
}

// registryError gives the registry's trouble its exit status, which explain would take for the cluster's.
func registryError(err error) error {
	refusal, answered := errors.AsType[*sr.ResponseError](err)
	_, unreachable := errors.AsType[*url.Error](err)
	switch {
	case unreachable:
		return Unreachable(fmt.Errorf("the registry does not answer; is --registry right? (%w)", err))
	case errors.Is(err, oauth.ErrNoToken):
		return Unreachable(err)
	case !answered:
		return err
	case refusal.StatusCode == http.StatusUnauthorized:
		return Unreachable(fmt.Errorf("the registry refuses the login; see the --registry flags in --help (%.300w)", err))
	case serde.IsNotFound(err):
		return NotFound(err)
	case refusal.ErrorCode == 0 || refusal.StatusCode == http.StatusNotFound:
		return Unreachable(fmt.Errorf("%s answers with status %d, and not as a schema registry does", refusal.URL, refusal.StatusCode))
	}
	return exitError{exitFailure, fmt.Errorf("the registry refuses: %w", err)}
}
