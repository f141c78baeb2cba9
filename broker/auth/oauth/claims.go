package oauth

import (
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/go-jose/go-jose/v4/jwt"

	"github.com/klamm-io/klamm/broker/auth"
)

// claims is a token's content, signed or not.
type claims struct {
	jwt.Claims
	all map[string]any
}

func parseClaims(payload []byte) (claims, error) {
	var c claims
	if json.Unmarshal(payload, &c.Claims) != nil || json.Unmarshal(payload, &c.all) != nil {
		return c, errors.New("the token's claims are not those of a JWT")
	}
	return c, nil
}

// judge names the user even with an error, for the log.
func (c claims) judge(userClaim string, expected jwt.Expected, skew time.Duration) (auth.Bearer, error) {
	user, _ := c.all[userClaim].(string)
	bearer := auth.Bearer{User: strings.TrimSpace(user)}
	expected.Time = time.Now()
	switch err := c.ValidateWithLeeway(expected, skew); {
	case bearer.User == "":
		return bearer, fmt.Errorf("the token has no claim %q to name the user", userClaim)
	case c.Expiry == nil:
		return bearer, errors.New("the token has no exp claim")
	case errors.Is(err, jwt.ErrExpired):
		return bearer, fmt.Errorf("the token expired at %s", c.Expiry.Time().UTC().Format(time.RFC3339))
	case errors.Is(err, jwt.ErrInvalidIssuer):
		return bearer, fmt.Errorf("the token's issuer %.200q is not the expected one", c.Issuer)
	case errors.Is(err, jwt.ErrInvalidAudience):
		return bearer, fmt.Errorf("the token's audience %.200q is not an expected one", strings.Join(c.Audience, ","))
	case err != nil:
		return bearer, errors.New("the token is not valid yet; check the clocks")
	}
	// Clients renew a token by its expiry, so the skew counts only for one that is all but over.
	if bearer.Lifetime = c.Expiry.Time().Sub(expected.Time); bearer.Lifetime < time.Second {
		bearer.Lifetime += skew
	}
	bearer.Lifetime = min(bearer.Lifetime, maxLifetime)
	return bearer, nil
}

// maxLifetime keeps a token that never expires from overflowing the sums of clients.
const maxLifetime = 365 * 24 * time.Hour
