package auth

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/sasl"

	"github.com/klamm-io/klamm/protocol/clock"
	"github.com/klamm-io/klamm/protocol/scram"
	"github.com/klamm-io/klamm/replica/metadata"
)

// User is a name and its password.
type User struct{ Name, Password string }

// Matches reports whether two have the same name and password, in a time that says nothing of the password.
func (u User) Matches(other User) bool {
	return isSameSecret(u.Password, other.Password) && u.Name == other.Name
}

// SASL is what the logins on one listener are checked against. It is safe for concurrent use.
type SASL struct {
	Mechanisms []string
	// Passwords are valid for every mechanism, PlainPasswords only for PLAIN.
	Passwords, PlainPasswords map[string]string
	// TokenHMAC derives a delegation token's secret. Nil means there are no tokens.
	TokenHMAC func(tokenID string) []byte
	// OutsideKeys, if not nil, is asked for the SCRAM users that are known nowhere else.
	OutsideKeys KeySource
	// OAuth is nil unless OAUTHBEARER is enabled.
	OAuth *OAuth
	// MaxSession is how long a login by each mechanism lasts before it must be repeated. Zero means for ever.
	MaxSession map[string]time.Duration
	// SaltSeed is a secret from which salts are derived for the users who have
	// none stored. Unknown users get one too, so that they look like any other.
	SaltSeed string
	Clock    *clock.Wall

	nodeUser    User
	derivedKeys sync.Map // of Passwords: derivedKey to scram.Keys
}

// Mechanism is the server's side of one SASL exchange, as Java's SaslServer is.
type Mechanism interface {
	// Step answers the client's next message, and notes in login what it has learned. It may
	// wait, until ctx ends. The client is told its error. After an error or done, it is not called again.
	Step(ctx context.Context, image *metadata.Image, message []byte, login *Login) (answer []byte, done bool, err error)
}

// mechanisms has both sides of each: the server's, and the one by which a node logs in to another.
var mechanisms = map[string]struct {
	server func(*SASL) Mechanism
	client func(*Listener) sasl.Mechanism
}{
	Plain:       {newPlainServer, newPlainClient},
	scram256:    {scramServerOf(scram.SHA256), newScram256Client},
	OAuthBearer: {newOAuthServer, newOAuthClient},
	scram512:    {scramServerOf(scram.SHA512), newScram512Client},
}

// begin starts an exchange, or returns nil for a mechanism that is not enabled.
func (s *SASL) begin(name string) Mechanism {
	if known, ok := mechanisms[name]; ok && slices.Contains(s.Mechanisms, name) {
		return known.server(s)
	}
	return nil
}

// Login is what an exchange has established. Until it is done, only ClaimedUser counts, for the log.
type Login struct {
	User, ClaimedUser string
	ByToken           bool
	// Lifetime is how long the login is good for. Zero means for ever.
	Lifetime time.Duration
	basis    basis
}

// expireWithin shortens the login to the life of what proved it.
func (l *Login) expireWithin(left time.Duration) {
	if l.Lifetime == 0 || left < l.Lifetime {
		l.Lifetime = left
	}
}

// basis is the stored credential or token that a login rests on. The zero value
// stands for a password from the settings, which cannot be removed.
type basis struct {
	tokenID, user string
	hash          scram.Mechanism
}

// isRemoved reports whether the login has lost its basis. A new password does not end it.
func (b basis) isRemoved(image *metadata.Image) bool {
	return b.tokenID != "" && image.Token(b.tokenID) == nil ||
		b.user != "" && image.Credential(b.user, int8(b.hash)) == nil
}
