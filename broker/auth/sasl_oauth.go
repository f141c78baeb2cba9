package auth

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/sasl"
	"github.com/twmb/franz-go/pkg/sasl/oauth"
	"go.uber.org/zap"

	"github.com/klamm-io/klamm/broker/config"
	"github.com/klamm-io/klamm/replica/metadata"
)

// OAuthBearer is the SASL mechanism that sends a token.
const OAuthBearer = "OAUTHBEARER"

// Bearer is whom a valid token stands for, and for how much longer.
type Bearer struct {
	User     string
	Lifetime time.Duration
}

// OAuth is OAUTHBEARER on one listener. Package oauth makes it.
type OAuth struct {
	// Check may wait for the provider's keys, until ctx ends. The client is told its error.
	Check    func(ctx context.Context, token string) (Bearer, error)
	IsSigned bool
	// Own is how this node logs in to others. It is nil if the settings do not say.
	Own sasl.Mechanism
}

// OAuthOptions are what an OAuth is made from.
type OAuthOptions struct {
	Listener string
	Settings *config.Values    // for that listener and mechanism
	Module   map[string]string // the options of its OAuthBearerLoginModule; nil if it has none
	// LinksNodes says that this node logs in to others by this listener and mechanism.
	LinksNodes bool
	Logger     *zap.Logger
}

var loadOAuth = func(OAuthOptions) (*OAuth, error) {
	return nil, errors.New("only the klamm program has OAUTHBEARER; an embedded broker does not")
}

// RegisterOAuth is for package oauth to call while it initializes.
func RegisterOAuth(load func(OAuthOptions) (*OAuth, error)) { loadOAuth = load }

// oauthServer takes the one message of RFC 7628.
//
// Kafka answers a bad token with a challenge, and fails the login only after the client's reply. Some
// clients take that challenge for success, so here it fails at once, with the same status and the reason.
type oauthServer struct{ sasl *SASL }

func newOAuthServer(s *SASL) Mechanism { return oauthServer{s} }

func newOAuthClient(l *Listener) sasl.Mechanism {
	if node := l.SASL.nodeUser; node.Name != "" {
		return oauth.Auth{Token: node.Password}.AsMechanism()
	}
	return l.SASL.OAuth.Own
}

func (o oauthServer) Step(ctx context.Context, _ *metadata.Image, message []byte, login *Login) ([]byte, bool, error) {
	actAs, token, err := parseBearerMessage(string(message))
	if err != nil {
		return nil, false, err
	}
	// The nodes of one process share a random password, which serves as their token.
	if node := o.sasl.nodeUser; node.Name != "" && isSameSecret(node.Password, token) {
		login.User = node.Name
		return nil, true, nil
	}
	bearer, err := o.sasl.OAuth.Check(ctx, token)
	if login.ClaimedUser = bearer.User; err != nil {
		return nil, false, fmt.Errorf("invalid_token: %w", err)
	}
	if actAs != "" && actAs != bearer.User {
		return nil, false, errors.New("a client may not ask to act as another user")
	}
	login.User = bearer.User
	login.expireWithin(max(bearer.Lifetime, time.Millisecond)) // zero would mean for ever
	return nil, true, nil
}

// parseBearerMessage reads `n,[a=NAME],^Aauth=Bearer TOKEN^A[key=value^A]...^A`. Other
// keys are extensions, which Kafka's own validators accept and ignore too.
func parseBearerMessage(message string) (actAs, token string, err error) {
	pairs, isEnded := strings.CutSuffix(message, "\x01\x01")
	header, pairs, _ := strings.Cut(pairs, "\x01")
	fields := strings.Split(header, ",")
	if isEnded && len(fields) == 3 && fields[0] == "n" && fields[2] == "" {
		actAs = strings.NewReplacer("=2C", ",", "=3D", "=").Replace(strings.TrimPrefix(fields[1], "a="))
		for pair := range strings.SplitSeq(pairs, "\x01") {
			if value, ok := strings.CutPrefix(pair, "auth="); ok {
				if words := strings.Fields(value); len(words) == 2 && strings.EqualFold(words[0], "Bearer") {
					return actAs, words[1], nil
				}
			}
		}
	}
	return "", "", errors.New("the OAUTHBEARER message does not have a bearer token")
}
