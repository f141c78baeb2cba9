package node

import (
	"context"
	"crypto/rand"
	"fmt"
	"maps"
	"net"
	"net/netip"
	"slices"

	"github.com/klamm-io/klamm/broker/auth"
	"github.com/klamm-io/klamm/broker/config"
	"github.com/klamm-io/klamm/replica/control/controller"
)

// security is what the settings ask for, checked before anything is opened.
type security struct {
	listeners  map[string]*auth.Listener // by name
	authorizer *auth.Authorizer          // nil without ACLs
	tokens     controller.TokenOptions
}

func (n *Node) loadSecurity() error {
	n.security = security{listeners: map[string]*auth.Listener{}, tokens: controller.TokenOptions{
		Clock:         n.Clock,
		SecretKey:     config.TokenSecretKey.Get(n.Settings),
		RenewPeriod:   config.TokenRenewPeriod.Get(n.Settings),
		MaxLifetime:   config.TokenMaxLifetime.Get(n.Settings),
		PurgeInterval: config.TokenPurgeInterval.Get(n.Settings),
	}}
	if config.AuthorizerClass.Get(n.Settings) != "" {
		n.security.authorizer = &auth.Authorizer{
			SuperUsers:   config.SplitPrincipals(config.SuperUsers.Get(n.Settings)),
			AllowIfNoACL: config.AllowIfNoACL.Get(n.Settings),
		}
		if n.NodeUser.Name != "" {
			n.security.authorizer.SuperUsers = append(n.security.authorizer.SuperUsers, auth.Identity{User: n.NodeUser.Name}.Principal())
		}
	} else if n.Settings.IsSet(config.SuperUsers.Name()) {
		n.Logger.Warn("super.users has no effect without authorizer.class.name: every client may do everything")
	}
	own := n.Settings.Listeners()
	for i, l := range append(own, n.Settings.ControllerProtocol()) {
		if n.security.listeners[l.Name] != nil {
			continue
		}
		secured, err := n.secureListener(l, i < len(own))
		if err != nil {
			return err
		}
		n.security.listeners[l.Name] = secured
	}
	return n.checkNodeLinks()
}

func (n *Node) secureListener(l config.Listener, accepts bool) (secured *auth.Listener, err error) {
	secured = &auth.Listener{}
	if l.UsesTLS() {
		if secured.TLS, secured.Rules, err = n.loadTLS(l, accepts); err != nil {
			return nil, err
		}
	}
	if l.UsesSASL() {
		if secured.SASL, err = n.loadSASL(l); err == nil {
			err = n.chooseOwnLogin(l, secured)
		}
	}
	return secured, err
}

func (n *Node) loadSASL(l config.Listener) (*auth.SASL, error) {
	settings := n.Settings.ForListener(l.Name)
	sasl := &auth.SASL{
		Clock:          n.Clock,
		Mechanisms:     config.SASLMechanisms.Get(settings),
		Passwords:      map[string]string{},
		PlainPasswords: map[string]string{},
		MaxSession:     config.MaxReauth.Get(settings),
		SaltSeed:       rand.Text(),
	}
	if n.security.tokens.SecretKey != "" {
		sasl.TokenHMAC = n.security.tokens.HMAC
	}
	for _, user := range append(slices.Clip(n.Users), n.NodeUser) {
		if user.Name != "" {
			sasl.Passwords[user.Name] = user.Password
		}
	}
	for _, mechanism := range sasl.Mechanisms {
		jaas, err := n.jaas(l, mechanism)
		if err != nil {
			return nil, err
		}
		if mechanism == auth.Plain {
			maps.Copy(sasl.PlainPasswords, jaas.Users())
		} else if own, ok := jaas.Own(); ok {
			// Kafka has this user stored by its format step, which Klamm lacks.
			sasl.Passwords[own.Name] = own.Password
		}
	}
	return sasl, nil
}

func (n *Node) jaas(l config.Listener, mechanism string) (auth.JAAS, error) {
	text, source := n.Settings.JAAS(l.Name, mechanism)
	if text == "" {
		return auth.JAAS{}, nil
	}
	jaas, err := auth.ParseJAAS(text)
	if err != nil {
		return nil, fmt.Errorf("%s %w", source, err)
	}
	return jaas, nil
}

// chooseOwnLogin settles how this node logs in, if the listener links nodes.
func (n *Node) chooseOwnLogin(l config.Listener, secured *auth.Listener) error {
	setting := config.InterBrokerMechanism
	if l.Name == n.Settings.ControllerProtocol().Name {
		setting = config.ControllerMechanism
	} else if l.Name != n.Settings.InterBrokerListener() {
		return nil
	}
	if secured.OwnMechanism = setting.Get(n.Settings); secured.OwnMechanism == "" {
		secured.OwnMechanism = secured.SASL.Mechanisms[0]
	}
	if !slices.Contains(secured.SASL.Mechanisms, secured.OwnMechanism) {
		return fmt.Errorf("%s is %s, which is not enabled on the listener %s; add it to %s",
			n.Settings.Source(setting.Name()), secured.OwnMechanism, l.Name, config.SASLMechanisms.Name())
	}
	jaas, _ := n.jaas(l, secured.OwnMechanism) // loadSASL has checked it
	own, isNamed := jaas.Own()
	switch {
	case n.NodeUser.Name != "":
		own = n.NodeUser
	case isNamed:
	case len(n.Users) > 0:
		own = n.Users[0]
	case len(n.Settings.Voters()) > 1 || !n.Settings.HasRole("controller"):
		return fmt.Errorf("this node has no login for the listener %s of other nodes; give --user, or a username and password in sasl.jaas.config", l.Name)
	}
	secured.OwnUser = own
	return nil
}

// checkNodeLinks refuses a back door: whoever passes for a node can read every
// record and change any ACL.
func (n *Node) checkNodeLinks() error {
	listeners := n.Settings.Listeners()
	if n.security.authorizer == nil && !slices.ContainsFunc(listeners, config.Listener.UsesSASL) {
		return nil
	}
	for _, l := range listeners {
		linksNodes := l.Name == n.Settings.InterBrokerListener() || n.Settings.IsControllerListener(l.Name) && n.NodesInProcess == 0
		if linksNodes && !n.security.listeners[l.Name].Authenticates() && !isLoopback(l.Host) {
			return fmt.Errorf("the listener %s links nodes and lets anyone in at %s, although SASL or ACLs are on; "+
				"bind it to localhost, or give it SASL or required client certificates", l.Name, l.Address())
		}
	}
	return nil
}

func isLoopback(host string) bool {
	ip, err := netip.ParseAddr(host)
	return host == "localhost" || err == nil && ip.IsLoopback()
}

// guardControllerListener lets only nodes through. The controllers of a cluster
// in one process talk through memory, which nobody else can reach.
func (n *Node) guardControllerListener(socket net.Listener) net.Listener {
	configured, ok := n.Settings.ControllerListener()
	if !ok || n.NodesInProcess > 0 {
		return socket
	}
	return &auth.Gate{Listener: socket, Security: n.security.listeners[configured.Name], Authorizer: n.security.authorizer, Image: n.image, Logger: n.Logger}
}

func (n *Node) dialController(ctx context.Context, address string) (net.Conn, error) {
	if n.NodesInProcess > 0 {
		return n.ControllerNetwork.Dial(ctx, address)
	}
	return n.security.listeners[n.Settings.ControllerProtocol().Name].Dial(ctx, n.ControllerNetwork.Dial, address)
}
