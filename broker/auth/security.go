// Package auth decides who a client is and what it may do: TLS, SASL, ACLs and quotas.
//
// Load turns a node's settings into a Listener for each listener name. On a connection,
// the TLS certificate or an Authenticator then establishes an Identity, which Kafka calls
// the principal. The Authorizer judges its requests by the ACLs in the metadata, and
// Quotas meters its bytes. Gate does the same for the controller listener.
//
// It is not offered to other programs.
package auth

import (
	"context"
	"net"
	"slices"

	"go.uber.org/zap"

	"github.com/klamm-io/klamm/broker/config"
	"github.com/klamm-io/klamm/protocol/clock"
	"github.com/klamm-io/klamm/protocol/network"
	"github.com/klamm-io/klamm/replica/control/controller"
	"github.com/klamm-io/klamm/replica/metadata"
)

// Options are what one node's security is made from.
type Options struct {
	Settings *config.Values
	// Users may log in on every SASL listener, with any mechanism.
	Users []User
	// OutsideKeys may be nil.
	OutsideKeys KeySource
	// NodeUser, if it has a name, is a super user that the nodes of one process share.
	NodeUser User
	// InProcess says that the whole cluster runs in this process. Its controllers then
	// talk through memory, which nobody else can reach.
	InProcess bool
	Clock     *clock.Wall
	Logger    *zap.Logger
}

// Security is all that the settings ask for. It does not change once it is loaded.
type Security struct {
	Listeners  map[string]*Listener // by name
	Authorizer *Authorizer          // nil without ACLs
	Tokens     controller.TokenOptions

	options Options
}

// Load reads the stores and checks the settings. It opens no socket and writes nothing.
func Load(options Options) (*Security, error) {
	s := &Security{
		Listeners: map[string]*Listener{}, Authorizer: options.authorizer(), Tokens: options.tokens(), options: options,
	}
	// A broker has no controller listener of its own, and still dials one.
	own := options.Settings.Listeners()
	for i, l := range append(slices.Clip(own), options.Settings.ControllerProtocol()) {
		if s.Listeners[l.Name] != nil {
			continue
		}
		secured, err := s.loadListener(l, i < len(own))
		if err != nil {
			return nil, err
		}
		s.Listeners[l.Name] = secured
	}
	return s, s.checkNodeLinks()
}

func (o Options) tokens() controller.TokenOptions {
	return controller.TokenOptions{
		Clock:         o.Clock,
		SecretKey:     config.TokenSecretKey.Get(o.Settings),
		RenewPeriod:   config.TokenRenewPeriod.Get(o.Settings),
		MaxLifetime:   config.TokenMaxLifetime.Get(o.Settings),
		PurgeInterval: config.TokenPurgeInterval.Get(o.Settings),
	}
}

func (o Options) authorizer() *Authorizer {
	if config.AuthorizerClass.Get(o.Settings) == "" {
		if o.Settings.IsSet(config.SuperUsers.Name()) {
			o.Logger.Warn("super.users has no effect without authorizer.class.name: every client may do everything")
		}
		return nil
	}
	superUsers := config.SplitPrincipals(config.SuperUsers.Get(o.Settings))
	if o.NodeUser.Name != "" {
		superUsers = append(superUsers, Identity{User: o.NodeUser.Name}.Principal())
	}
	return &Authorizer{SuperUsers: superUsers, AllowIfNoACL: config.AllowIfNoACL.Get(o.Settings)}
}

func (s *Security) loadListener(l config.Listener, accepts bool) (secured *Listener, err error) {
	secured = &Listener{}
	if l.UsesTLS() {
		if secured.TLS, secured.Rules, err = s.options.loadTLS(l, accepts); err != nil {
			return nil, err
		}
	}
	if l.UsesSASL() {
		if secured.SASL, err = s.options.loadSASL(l, s.Tokens); err == nil {
			err = s.options.chooseOwnLogin(l, secured)
		}
	}
	return secured, err
}

// GuardControllerListener lets only nodes through the socket, which is nil if the node has none.
func (s *Security) GuardControllerListener(socket net.Listener, image func() *metadata.Image) net.Listener {
	configured, ok := s.options.Settings.ControllerListener()
	if !ok || s.options.InProcess {
		return socket
	}
	return &Gate{
		Listener: socket, Security: s.Listeners[configured.Name], Authorizer: s.Authorizer, Image: image,
		Logger: s.options.Logger,
	}
}

// ControllerDialer returns how this node gets through the guard of another.
func (s *Security) ControllerDialer(dial network.DialFunc) network.DialFunc {
	if s.options.InProcess {
		return dial
	}
	secured := s.Listeners[s.options.Settings.ControllerProtocol().Name]
	return func(ctx context.Context, address string) (net.Conn, error) { return secured.Dial(ctx, dial, address) }
}
