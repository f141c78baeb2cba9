package auth

import (
	"context"
	"crypto/sha256"
	"encoding/base64"
	"errors"
	"fmt"
	"time"

	"github.com/twmb/franz-go/pkg/sasl"
	scramclient "github.com/twmb/franz-go/pkg/sasl/scram"

	"github.com/klamm-io/klamm/protocol/scram"
	"github.com/klamm-io/klamm/replica/metadata"
)

const (
	scram256 = "SCRAM-SHA-256"
	scram512 = "SCRAM-SHA-512"
)

// KeySource finds the keys of SCRAM users who are kept outside the cluster. It may wait, until ctx ends.
type KeySource func(ctx context.Context, user string, hash scram.Mechanism) (keys scram.Keys, isKnown bool)

// scramServer finds the keys for the two steps of RFC 5802, which package scram computes.
// A delegation token logs in the same way, with its id as the name and its HMAC as the password.
type scramServer struct {
	sasl     *SASL
	hash     scram.Mechanism
	exchange *scram.Exchange // nil before the first step
}

func scramServerOf(hash scram.Mechanism) func(*SASL) Mechanism {
	return func(s *SASL) Mechanism { return &scramServer{sasl: s, hash: hash} }
}

func newScram256Client(l *Listener) sasl.Mechanism {
	return scramclient.Auth{User: l.OwnUser.Name, Pass: l.OwnUser.Password}.AsSha256Mechanism()
}

func newScram512Client(l *Listener) sasl.Mechanism {
	return scramclient.Auth{User: l.OwnUser.Name, Pass: l.OwnUser.Password}.AsSha512Mechanism()
}

func (s *scramServer) Step(
	ctx context.Context, image *metadata.Image, message []byte, login *Login,
) ([]byte, bool, error) {
	if s.exchange == nil {
		challenge, err := s.challenge(ctx, image, message, login)
		return challenge, false, err
	}
	proof, err := s.verify(image, message, login)
	return proof, err == nil, err
}

func (s *scramServer) challenge(
	ctx context.Context, image *metadata.Image, message []byte, login *Login,
) (challenge []byte, err error) {
	if s.exchange, err = scram.Begin(s.hash, message); err != nil {
		return nil, err
	}
	login.ClaimedUser = s.exchange.User
	keys, err := s.keysOf(ctx, image, s.exchange.User, login)
	if err != nil {
		return nil, fmt.Errorf("the password cannot be checked: %w", err)
	}
	return s.exchange.Challenge(keys), nil
}

// keysOf gives an unknown user keys that no proof matches.
func (s *scramServer) keysOf(
	ctx context.Context, image *metadata.Image, name string, login *Login,
) (scram.Keys, error) {
	seeded := sha256.Sum256([]byte(s.sasl.SaltSeed + name))
	salt := seeded[:20]
	if s.exchange.IsToken {
		if image.Token(name) != nil && s.sasl.TokenHMAC != nil {
			return s.hash.KeysOf(base64.StdEncoding.EncodeToString(s.sasl.TokenHMAC(name)), salt)
		}
	} else if stored := image.Credential(name, int8(s.hash)); stored != nil {
		login.basis = basis{user: name, hash: s.hash}
		return storedKeys(stored), nil
	} else if password, known := s.sasl.Passwords[name]; known {
		return s.derive(name, password, salt)
	} else if s.sasl.OutsideKeys != nil {
		if keys, known := s.sasl.OutsideKeys(ctx, name, s.hash); known {
			return keys, nil
		}
	}
	return scram.Keys{Salt: salt, Iterations: scram.MinIterations}, nil
}

func storedKeys(stored *metadata.Credential) scram.Keys {
	return scram.Keys{
		Salt: []byte(stored.Salt), Iterations: int(stored.Iterations),
		Stored: []byte(stored.StoredKey), Server: []byte(stored.ServerKey),
	}
}

type derivedKey struct {
	user string
	hash scram.Mechanism
}

// derive is done on first use, because it takes milliseconds that a start cannot spare.
func (s *scramServer) derive(user, password string, salt []byte) (scram.Keys, error) {
	key := derivedKey{user, s.hash}
	if keys, ok := s.sasl.derivedKeys.Load(key); ok {
		return keys.(scram.Keys), nil
	}
	keys, err := s.hash.KeysOf(password, salt)
	if err == nil {
		s.sasl.derivedKeys.Store(key, keys)
	}
	return keys, err
}

func (s *scramServer) verify(image *metadata.Image, message []byte, login *Login) ([]byte, error) {
	proof, err := s.exchange.Verify(message)
	if err != nil {
		return nil, err
	}
	if !s.exchange.IsToken {
		login.User = s.exchange.User
		return proof, nil
	}
	token := image.Token(s.exchange.User) // it may have been revoked since the challenge
	nowMs := s.sasl.Clock.NowMs()
	if token == nil || nowMs >= token.ExpiresMs {
		return nil, errors.New("the delegation token has expired")
	}
	login.expireWithin(time.UnixMilli(token.ExpiresMs).Sub(time.UnixMilli(nowMs)))
	login.User, login.ByToken, login.basis = token.Owner, true, basis{tokenID: token.ID}
	return proof, nil
}
