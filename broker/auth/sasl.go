package auth

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/klamm-io/klamm/protocol/clock"
	"github.com/klamm-io/klamm/protocol/scram"
	"github.com/klamm-io/klamm/replica/metadata"
)

// Plain is the SASL mechanism that sends the password itself.
const Plain = "PLAIN"

// SASL checks the logins on one listener. It is safe for concurrent use.
type SASL struct {
	Mechanisms []string
	// Passwords are valid for every mechanism, PlainPasswords only for PLAIN.
	Passwords, PlainPasswords map[string]string
	// TokenHMAC derives a delegation token's secret. Nil means there are no tokens.
	TokenHMAC func(tokenID string) []byte
	// MaxSession is how long a login lasts before it must be repeated. Zero means for ever.
	MaxSession time.Duration
	// SaltSeed is a secret from which salts are derived for the users who have
	// none stored. Unknown users get one too, so that they look like any other.
	SaltSeed string
	Clock    *clock.Wall

	derivedKeys sync.Map // of Passwords: derivedKey to scram.Keys
}

type derivedKey struct {
	user      string
	mechanism scram.Mechanism
}

// Basis is the stored credential or token that a login rests on. The zero value
// stands for a password from the settings, which cannot be removed.
type Basis struct {
	tokenID, user string
	mechanism     scram.Mechanism
}

// IsRemoved reports whether the login has lost its basis. A new password does not end it.
func (b Basis) IsRemoved(image *metadata.Image) bool {
	return b.tokenID != "" && image.Token(b.tokenID) == nil ||
		b.user != "" && image.Credential(b.user, int8(b.mechanism)) == nil
}

// Login is one SASL exchange.
type Login struct {
	// User and ByToken are set once Step reports that it is done. Until then,
	// ClaimedUser is for the log.
	User, ClaimedUser string
	ByToken           bool
	// Lifetime is how long the login is good for. Zero means for ever.
	Lifetime time.Duration
	Basis    Basis

	sasl      *SASL
	mechanism string
	exchange  *scram.Exchange
}

// Begin starts an exchange, or returns nil for a mechanism that is not enabled.
func (s *SASL) Begin(mechanism string) *Login {
	if !slices.Contains(s.Mechanisms, mechanism) {
		return nil
	}
	return &Login{sasl: s, mechanism: mechanism, Lifetime: s.MaxSession}
}

// Step answers the client's next message. The answer is never nil. After an
// error or done, the Login takes no more steps.
func (l *Login) Step(image *metadata.Image, message []byte) (answer []byte, done bool, err error) {
	mechanism, isSCRAM := scram.Named(l.mechanism)
	switch {
	case !isSCRAM:
		err = l.checkPlain(string(message))
		return []byte{}, err == nil, err
	case l.exchange == nil:
		answer, err = l.challenge(image, mechanism, message)
	default:
		answer, err = l.verify(image, message)
		done = err == nil
	}
	return append([]byte{}, answer...), done, err
}

func (l *Login) checkPlain(message string) error {
	fields := strings.Split(message, "\x00")
	if len(fields) != 3 || fields[1] == "" || fields[2] == "" {
		return errors.New("the PLAIN message does not have a user name and a password")
	}
	actAs, user, password := fields[0], fields[1], fields[2]
	if l.ClaimedUser = user; actAs != "" && actAs != user {
		return errors.New("a client may not ask to act as another user")
	}
	if !hasPassword(l.sasl.Passwords, user, password) && !hasPassword(l.sasl.PlainPasswords, user, password) {
		return scram.ErrWrongPassword
	}
	l.User = user
	return nil
}

// hasPassword compares digests, so that its time says nothing of the password.
func hasPassword(passwords map[string]string, user, offered string) bool {
	password, known := passwords[user]
	want, got := sha256.Sum256([]byte(password)), sha256.Sum256([]byte(offered))
	return hmac.Equal(want[:], got[:]) && known
}

func (l *Login) challenge(image *metadata.Image, mechanism scram.Mechanism, message []byte) (challenge []byte, err error) {
	if l.exchange, err = scram.Begin(mechanism, message); err != nil {
		return nil, err
	}
	l.ClaimedUser = l.exchange.User
	keys, err := l.keysOf(image, mechanism, l.exchange.User)
	if err != nil {
		return nil, fmt.Errorf("the password cannot be checked: %w", err)
	}
	return l.exchange.Challenge(keys), nil
}

// keysOf gives an unknown user keys that no proof matches.
func (l *Login) keysOf(image *metadata.Image, mechanism scram.Mechanism, name string) (scram.Keys, error) {
	s := l.sasl
	seeded := sha256.Sum256([]byte(s.SaltSeed + name))
	salt := seeded[:20]
	if l.exchange.IsToken {
		if image.Token(name) != nil && s.TokenHMAC != nil {
			return mechanism.KeysOf(base64.StdEncoding.EncodeToString(s.TokenHMAC(name)), salt)
		}
	} else if stored := image.Credential(name, int8(mechanism)); stored != nil {
		l.Basis = Basis{user: name, mechanism: mechanism}
		return scram.Keys{Salt: []byte(stored.Salt), Iterations: int(stored.Iterations), Stored: []byte(stored.StoredKey), Server: []byte(stored.ServerKey)}, nil
	} else if password, known := s.Passwords[name]; known {
		return s.derive(derivedKey{name, mechanism}, password, salt)
	}
	return scram.Keys{Salt: salt, Iterations: scram.MinIterations}, nil
}

// derive is done on first use, because it takes milliseconds that a start cannot spare.
func (s *SASL) derive(key derivedKey, password string, salt []byte) (scram.Keys, error) {
	if keys, ok := s.derivedKeys.Load(key); ok {
		return keys.(scram.Keys), nil
	}
	keys, err := key.mechanism.KeysOf(password, salt)
	if err == nil {
		s.derivedKeys.Store(key, keys)
	}
	return keys, err
}

func (l *Login) verify(image *metadata.Image, message []byte) ([]byte, error) {
	proof, err := l.exchange.Verify(message)
	if err != nil {
		return nil, err
	}
	if !l.exchange.IsToken {
		l.User = l.exchange.User
		return proof, nil
	}
	token := image.Token(l.exchange.User) // it may have been revoked since the challenge
	nowMs := l.sasl.Clock.NowMs()
	if token == nil || nowMs >= token.ExpiresMs {
		return nil, errors.New("the delegation token has expired")
	}
	if left := time.UnixMilli(token.ExpiresMs).Sub(time.UnixMilli(nowMs)); l.Lifetime == 0 || left < l.Lifetime {
		l.Lifetime = left
	}
	l.User, l.ByToken, l.Basis = token.Owner, true, Basis{tokenID: token.ID}
	return proof, nil
}
