package auth

import (
	"context"

	"github.com/klamm-io/klamm/replica/metadata"
)

// Basis is what a login rests on.
type Basis struct{ basis }

// IsRemoved reports whether the login has lost its basis.
func (b Basis) IsRemoved(image *metadata.Image) bool { return b.isRemoved(image) }

// Begin starts an exchange without an Authenticator, or returns nil for a mechanism that is not enabled.
func (s *SASL) Begin(name string) *Login {
	if exchange := s.begin(name); exchange != nil {
		return &Login{Lifetime: s.MaxSession, exchange: exchange}
	}
	return nil
}

// Step answers the client's next message.
func (l *Login) Step(image *metadata.Image, message []byte) (answer []byte, done bool, err error) {
	answer, done, err = l.exchange.Step(context.Background(), image, message, l)
	l.Basis = Basis{l.basis}
	return append([]byte{}, answer...), done, err
}
