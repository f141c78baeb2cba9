package auth

import (
	"context"
	"crypto/x509"
	"errors"
	"slices"

	"github.com/klamm-io/klamm/protocol/scram"
	"github.com/klamm-io/klamm/protocol/wait"
	"github.com/klamm-io/klamm/replica/metadata"
)

// Accounts checks the logins of clients that come by HTTP, against the users of the SASL
// listeners that serve clients. It is safe for concurrent use.
type Accounts struct{ listeners []*SASL }

// Accounts leaves out the listener between brokers, unless no other one has SASL. It also leaves out
// those that would turn away a client with this chain of certificates before it could log in.
func (s *Security) Accounts(chain []*x509.Certificate) *Accounts {
	var forClients, forBrokers []*Listener
	settings := s.options.Settings
	for _, l := range settings.Listeners() {
		switch listener := s.Listeners[l.Name]; {
		case listener.SASL == nil || settings.IsControllerListener(l.Name):
		case l.Name == settings.InterBrokerListener() && settings.IsSet("inter.broker.listener.name"):
			forBrokers = append(forBrokers, listener)
		default:
			forClients = append(forClients, listener)
		}
	}
	if len(forClients) == 0 {
		forClients = forBrokers
	}
	a := &Accounts{}
	for _, l := range forClients {
		if _, err := l.CheckCertificate(chain); err == nil || !l.RequiresCertificate() {
			a.listeners = append(a.listeners, l.SASL)
		}
	}
	return a
}

// CheckPassword accepts what PLAIN or SCRAM would, where it is enabled. A stored SCRAM
// credential costs its iterations each time. The Identity has no Host.
func (a *Accounts) CheckPassword(ctx context.Context, image *metadata.Image, user, password string) (Identity, error) {
	accepts := func(s *SASL) bool { return s.accepts(image, user, password) }
	if password != "" && slices.ContainsFunc(a.listeners, accepts) {
		return Identity{User: user}, nil
	}
	_ = wait.Sleep(ctx, FailedLoginDelay) // the login has failed either way
	return Identity{}, scram.ErrWrongPassword
}

func (s *SASL) accepts(image *metadata.Image, user, password string) bool {
	if slices.Contains(s.Mechanisms, Plain) && s.acceptsPlain(user, password) {
		return true
	}
	for name, hash := range map[string]scram.Mechanism{scram256: scram.SHA256, scram512: scram.SHA512} {
		switch stored := image.Credential(user, int8(hash)); {
		case !slices.Contains(s.Mechanisms, name):
		case stored == nil && hasPassword(s.Passwords, user, password):
			return true
		case stored != nil && hash.Matches(password, storedKeys(stored)):
			return true
		}
	}
	return false
}

// CheckToken accepts only signed tokens, since anybody can write an unsigned one. The Identity has no Host.
func (a *Accounts) CheckToken(ctx context.Context, token string) (Identity, error) {
	err := errors.New("no listener takes signed tokens")
	for _, s := range a.listeners {
		if s.OAuth == nil || !s.OAuth.IsSigned {
			continue
		}
		var bearer Bearer
		if bearer, err = s.OAuth.Check(ctx, token); err == nil {
			return Identity{User: bearer.User}, nil
		}
	}
	_ = wait.Sleep(ctx, FailedLoginDelay) // the login has failed either way
	return Identity{}, err
}
