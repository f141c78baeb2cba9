package registry

import (
	"crypto/x509"
	"errors"
	"net"
	"net/http"
	"net/netip"
	"slices"
	"strings"

	"github.com/klamm-io/klamm/broker/auth"
	"github.com/klamm-io/klamm/broker/config"
	"github.com/klamm-io/klamm/broker/node"
	"github.com/klamm-io/klamm/broker/registry/catalog"
	"github.com/klamm-io/klamm/protocol/network"
	"github.com/klamm-io/klamm/replica/metadata"
)

// admit finds out who is asking, or turns the request away.
type admit func(*node.Node, *http.Request) (access, error)

func trustFully(*node.Node, *http.Request) (access, error) { return access{}, nil }

// clientListeners leaves out the one between brokers, if the user has named one and there are others.
func clientListeners(settings *config.Values) []config.Listener {
	all := slices.DeleteFunc(settings.Listeners(), func(l config.Listener) bool {
		return settings.IsControllerListener(l.Name)
	})
	if len(all) == 1 || !settings.IsSet("inter.broker.listener.name") {
		return all
	}
	return slices.DeleteFunc(all, func(l config.Listener) bool { return l.Name == settings.InterBrokerListener() })
}

func logInBeside(n *node.Node, r *http.Request) (access, error) {
	if err := checkAddress(n.Settings, r); err != nil {
		return access{}, err
	}
	return logIn(n, r)
}

// checkAddress keeps a port that was opened to the network for metrics from giving the schemas
// away, while Kafka's protocol stays on this machine.
func checkAddress(settings *config.Values, r *http.Request) error {
	local, _ := r.Context().Value(http.LocalAddrContextKey).(*net.TCPAddr)
	called := local.AddrPort().Addr().Unmap()
	isThere := func(l config.Listener) bool {
		if own, err := netip.ParseAddr(l.Host); err == nil && !own.IsUnspecified() {
			return own.Unmap() == called
		}
		return !network.IsLoopback(l.Host)
	}
	if !called.IsLoopback() && !slices.ContainsFunc(clientListeners(settings), isThere) {
		return catalog.Errorf(catalog.Forbidden,
			"Kafka's clients cannot connect at %s, so the registry is closed there too; open it with --registry HOST:PORT",
			called)
	}
	return nil
}

func logIn(n *node.Node, r *http.Request) (access, error) {
	var listeners []*auth.Listener
	for _, l := range clientListeners(n.Settings) {
		listeners = append(listeners, n.Backend().Security[l.Name])
	}
	identity, err := identify(n, listeners, r)
	if err != nil {
		return access{}, catalog.Errorf(http.StatusUnauthorized, "Unauthorized: %v", err)
	}
	identity.Host, _, _ = net.SplitHostPort(r.RemoteAddr)
	return access{n.Backend().Authorizer, n.Image(), identity}, nil
}

// identify asks for what one of the listeners would. It cannot know which of them the client can
// reach, so nobody is anonymous once any of them wants to know who is there.
func identify(n *node.Node, listeners []*auth.Listener, r *http.Request) (auth.Identity, error) {
	var chain []*x509.Certificate
	if r.TLS != nil {
		chain = r.TLS.PeerCertificates
	}
	takesLogin, certified := false, ""
	for _, l := range listeners {
		user, err := l.CheckCertificate(chain)
		if l.SASL != nil {
			takesLogin = takesLogin || err == nil || !l.RequiresCertificate()
		} else if err == nil && certified == "" {
			certified = user
		}
	}
	switch {
	case takesLogin && (certified == "" || r.Header.Get("Authorization") != ""):
		return checkLogin(n.Accounts(chain), n.Image(), r)
	case certified != "":
		return auth.Identity{User: certified}, nil
	case !slices.ContainsFunc(listeners, (*auth.Listener).Authenticates):
		return auth.Identity{User: auth.Anonymous}, nil
	case r.TLS == nil:
		return auth.Identity{}, errors.New(
			"the Kafka port needs a client certificate, which takes HTTPS; start the broker with --http-cert")
	}
	return auth.Identity{}, errors.New("this needs a client certificate that the Kafka port accepts")
}

func checkLogin(accounts *auth.Accounts, image *metadata.Image, r *http.Request) (auth.Identity, error) {
	if user, password, ok := r.BasicAuth(); ok {
		return accounts.CheckPassword(r.Context(), image, user, password)
	}
	if scheme, token, _ := strings.Cut(r.Header.Get("Authorization"), " "); strings.EqualFold(scheme, "Bearer") {
		return accounts.CheckToken(r.Context(), strings.TrimSpace(token))
	}
	return auth.Identity{}, errors.New("log in as a Kafka user, with Basic authentication or a Bearer token")
}
