package auth

import (
	"crypto/rand"
	"fmt"
	"maps"
	"slices"

	"github.com/klamm-io/klamm/broker/config"
	"github.com/klamm-io/klamm/replica/control/controller"
)

// loadSASL gathers the users of one listener.
func (o Options) loadSASL(l config.Listener, tokens controller.TokenOptions) (*SASL, error) {
	settings := o.Settings.ForListener(l.Name)
	sasl := &SASL{
		Clock:          o.Clock,
		Mechanisms:     config.SASLMechanisms.Get(settings),
		Passwords:      map[string]string{},
		PlainPasswords: map[string]string{},
		MaxSession:     config.MaxReauth.Get(settings),
		SaltSeed:       rand.Text(),
	}
	if tokens.SecretKey != "" {
		sasl.TokenHMAC = tokens.HMAC
	}
	for _, user := range append(slices.Clip(o.Users), o.NodeUser) {
		if user.Name != "" {
			sasl.Passwords[user.Name] = user.Password
		}
	}
	for _, mechanism := range sasl.Mechanisms {
		module, err := o.loginModule(l, mechanism)
		if err != nil {
			return nil, err
		}
		if mechanism == Plain {
			maps.Copy(sasl.PlainPasswords, module.users())
		} else if own, ok := module.own(); ok {
			// Kafka has this user stored by its format step, which Klamm lacks.
			sasl.Passwords[own.Name] = own.Password
		}
	}
	return sasl, nil
}

func (o Options) loginModule(l config.Listener, mechanism string) (loginModule, error) {
	text, source := o.Settings.JAAS(l.Name, mechanism)
	if text == "" {
		return loginModule{}, nil
	}
	module, err := parseLoginModule(text)
	if err != nil {
		return nil, fmt.Errorf("%s %w", source, err)
	}
	return module, nil
}

// chooseOwnLogin decides how this node logs in, if the listener links nodes.
func (o Options) chooseOwnLogin(l config.Listener, secured *Listener) error {
	setting := config.InterBrokerMechanism
	if l.Name == o.Settings.ControllerProtocol().Name {
		setting = config.ControllerMechanism
	} else if l.Name != o.Settings.InterBrokerListener() {
		return nil
	}
	if secured.OwnMechanism = setting.Get(o.Settings); secured.OwnMechanism == "" {
		secured.OwnMechanism = secured.SASL.Mechanisms[0]
	}
	if !slices.Contains(secured.SASL.Mechanisms, secured.OwnMechanism) {
		return fmt.Errorf("%s is %s, which is not enabled on the listener %s; add it to %s",
			o.Settings.Source(setting.Name()), secured.OwnMechanism, l.Name, config.SASLMechanisms.Name())
	}
	module, _ := o.loginModule(l, secured.OwnMechanism) // loadSASL has checked it
	own, isNamed := module.own()
	switch {
	case o.NodeUser.Name != "":
		own = o.NodeUser
	case isNamed:
	case len(o.Users) > 0:
		own = o.Users[0]
	case len(o.Settings.Voters()) > 1 || !o.Settings.HasRole("controller"):
		return fmt.Errorf("this node has no login for the listener %s of other nodes; "+
			"give --user, or a username and password in sasl.jaas.config", l.Name)
	}
	secured.OwnUser = own
	return nil
}
