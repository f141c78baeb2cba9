package auth

import (
	"crypto/rand"
	"fmt"
	"maps"
	"slices"
	"time"

	"go.uber.org/zap"

	"github.com/klamm-io/klamm/broker/config"
	"github.com/klamm-io/klamm/replica/control/controller"
)

// loadSASL gathers the users of one listener.
func (o Options) loadSASL(l config.Listener, tokens controller.TokenOptions) (*SASL, error) {
	enabled := o.enabledMechanisms(l)
	sasl := &SASL{
		Clock:          o.Clock,
		Mechanisms:     enabled,
		Passwords:      map[string]string{},
		PlainPasswords: map[string]string{},
		MaxSession:     map[string]time.Duration{},
		SaltSeed:       rand.Text(),
		OutsideKeys:    o.OutsideKeys,
		nodeUser:       o.NodeUser,
	}
	if tokens.SecretKey != "" {
		sasl.TokenHMAC = tokens.HMAC
	}
	for _, user := range append(o.usersOf(l, enabled), o.NodeUser) {
		if user.Name != "" {
			sasl.Passwords[user.Name] = user.Password
		}
	}
	for _, mechanism := range enabled {
		if err := o.loadMechanism(l, mechanism, sasl); err != nil {
			return nil, err
		}
	}
	return sasl, nil
}

// usersOf keeps clients' users off a controller listener that has been given a login of its own.
func (o Options) usersOf(l config.Listener, enabled []string) []User {
	users := slices.Clone(o.Users)
	for _, mechanism := range enabled {
		module, _ := o.loginModule(l, mechanism) // loadMechanism reports that
		if own, isNamed := module.own(); isNamed && o.Settings.IsControllerListener(l.Name) &&
			o.Settings.HasOwnJAAS(l.Name, mechanism) {
			return slices.DeleteFunc(users, func(user User) bool { return user.Name != own.Name })
		}
	}
	return users
}

// enabledMechanisms goes on without Kerberos, which lets nobody else in. The settings leave another.
func (o Options) enabledMechanisms(l config.Listener) []string {
	settings := o.Settings.ForListener(l.Name)
	named := config.SASLMechanisms.Get(settings)
	if slices.Contains(named, config.Kerberos) {
		o.Logger.Warn("GSSAPI is not offered, as Klamm has no Kerberos",
			zap.String("listener", l.Name), zap.String("setting", settings.Source(config.SASLMechanisms.Name())))
	}
	return slices.DeleteFunc(slices.Clone(named), func(name string) bool { return name == config.Kerberos })
}

func (o Options) loadMechanism(l config.Listener, mechanism string, sasl *SASL) error {
	settings := o.Settings.ForMechanism(l.Name, mechanism)
	sasl.MaxSession[mechanism] = config.MaxReauth.Get(settings)
	module, err := o.loginModule(l, mechanism)
	if err != nil {
		return err
	}
	switch own, isNamed := module.own(); {
	case mechanism == OAuthBearer:
		_, ownMechanism := o.ownMechanism(l, sasl)
		sasl.OAuth, err = loadOAuth(OAuthOptions{
			Listener: l.Name, Settings: settings, Module: module, Logger: o.Logger,
			LinksNodes: ownMechanism == OAuthBearer && o.NodeUser.Name == "" && o.hasPeers(),
		})
	case mechanism == Plain:
		maps.Copy(sasl.PlainPasswords, module.users())
	case isNamed:
		// Kafka has this user stored by its format step, which Klamm lacks.
		sasl.Passwords[own.Name] = own.Password
	}
	return err
}

// loginModule returns nil if the settings have none for the mechanism.
func (o Options) loginModule(l config.Listener, mechanism string) (loginModule, error) {
	text, source := o.Settings.JAAS(l.Name, mechanism)
	if text == "" {
		return nil, nil
	}
	module, err := parseLoginModule(text, mechanism)
	if err != nil {
		return nil, fmt.Errorf("%s %w", source, err)
	}
	return module, nil
}

func (o Options) hasPeers() bool {
	return o.Settings.NamesOtherControllers()
}

// ownMechanism returns no mechanism for a listener that does not link nodes.
func (o Options) ownMechanism(l config.Listener, sasl *SASL) (source, mechanism string) {
	setting := config.InterBrokerMechanism
	if l.Name == o.Settings.ControllerProtocol().Name {
		setting = config.ControllerMechanism
	} else if l.Name != o.Settings.InterBrokerListener() {
		return "", ""
	}
	if mechanism = setting.Get(o.Settings); mechanism == "" {
		mechanism = sasl.Mechanisms[0]
	}
	return o.Settings.Source(setting.Name()), mechanism
}

// chooseOwnLogin decides how this node logs in, if the listener links nodes.
func (o Options) chooseOwnLogin(l config.Listener, secured *Listener) error {
	source, mechanism := o.ownMechanism(l, secured.SASL)
	if secured.OwnMechanism = mechanism; mechanism == "" {
		return nil
	}
	if !slices.Contains(secured.SASL.Mechanisms, mechanism) {
		return fmt.Errorf("%s is %s, which is not enabled on the listener %s; add it to %s",
			source, mechanism, l.Name, config.SASLMechanisms.Name())
	}
	module, _ := o.loginModule(l, mechanism) // loadSASL has checked it
	own, isNamed := module.own()
	switch {
	case o.NodeUser.Name != "":
		own = o.NodeUser
	case isNamed || mechanism == OAuthBearer:
	case len(o.Users) > 0:
		own = o.Users[0]
	case o.hasPeers():
		return fmt.Errorf("this node has no login for the listener %s of other nodes; "+
			"give --user, or a username and password in sasl.jaas.config", l.Name)
	}
	secured.OwnUser = own
	return nil
}
