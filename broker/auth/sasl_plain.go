package auth

import (
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"errors"
	"strings"

	"github.com/twmb/franz-go/pkg/sasl"
	"github.com/twmb/franz-go/pkg/sasl/plain"

	"github.com/klamm-io/klamm/protocol/scram"
	"github.com/klamm-io/klamm/replica/metadata"
)

// Plain is the SASL mechanism that sends the password itself.
const Plain = "PLAIN"

// plainServer takes the one message of RFC 4616.
type plainServer struct{ sasl *SASL }

func newPlainServer(s *SASL) Mechanism { return plainServer{s} }

func newPlainClient(l *Listener) sasl.Mechanism {
	return plain.Auth{User: l.OwnUser.Name, Pass: l.OwnUser.Password}.AsMechanism()
}

func (p plainServer) Step(_ context.Context, _ *metadata.Image, message []byte, login *Login) ([]byte, bool, error) {
	fields := strings.Split(string(message), "\x00")
	if len(fields) != 3 || fields[1] == "" || fields[2] == "" {
		return nil, false, errors.New("the PLAIN message does not have a user name and a password")
	}
	actAs, user, password := fields[0], fields[1], fields[2]
	if login.ClaimedUser = user; actAs != "" && actAs != user {
		return nil, false, errors.New("a client may not ask to act as another user")
	}
	if !p.sasl.acceptsPlain(user, password) {
		return nil, false, scram.ErrWrongPassword
	}
	login.User = user
	return nil, true, nil
}

func (s *SASL) acceptsPlain(user, password string) bool {
	return hasPassword(s.Passwords, user, password) || hasPassword(s.PlainPasswords, user, password)
}

func hasPassword(passwords map[string]string, user, offered string) bool {
	password, known := passwords[user]
	return isSameSecret(password, offered) && known
}

// isSameSecret compares digests, so that its time says nothing of the secret.
func isSameSecret(secret, offered string) bool {
	want, got := sha256.Sum256([]byte(secret)), sha256.Sum256([]byte(offered))
	return hmac.Equal(want[:], got[:])
}
