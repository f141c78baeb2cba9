package oauth

import (
	"context"
	"errors"
	"time"

	"github.com/go-jose/go-jose/v4"
	"github.com/go-jose/go-jose/v4/jwt"

	"github.com/klamm-io/klamm/broker/auth"
)

// algorithms are those with public keys. Were HMAC among them, a published key could serve as its secret.
var algorithms = []jose.SignatureAlgorithm{
	jose.RS256, jose.RS384, jose.RS512, jose.PS256, jose.PS384, jose.PS512,
	jose.ES256, jose.ES384, jose.ES512, jose.EdDSA,
}

// signedValidator checks JWTs against a provider's keys. Keys that a token brings along or points to are ignored.
type signedValidator struct {
	keys      *keySet
	issuer    string   // empty allows any
	audiences []string // empty allows any
	skew      time.Duration
	userClaim string
}

func (v *signedValidator) check(ctx context.Context, token string) (auth.Bearer, error) {
	signed, err := jose.ParseSignedCompact(token, algorithms)
	if err != nil {
		return auth.Bearer{}, errors.New("the token is not a JWT signed with RSA, ECDSA or EdDSA")
	}
	payload, err := v.keys.verify(ctx, signed)
	if err != nil {
		return auth.Bearer{}, err
	}
	c, err := parseClaims(payload)
	if err != nil {
		return auth.Bearer{}, err
	}
	if c.IssuedAt == nil {
		return auth.Bearer{}, errors.New("the token has no iat claim")
	}
	return c.judge(v.userClaim, jwt.Expected{Issuer: v.issuer, AnyAudience: v.audiences}, v.skew)
}
