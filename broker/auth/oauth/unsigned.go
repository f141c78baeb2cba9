package oauth

import (
	"context"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/go-jose/go-jose/v4/jwt"

	"github.com/klamm-io/klamm/broker/auth"
)

// Kafka's unsigned tokens are for tests: JWTs with the algorithm "none", which a client writes itself.
// JAAS options that begin with unsecuredLogin say what goes in, and those with unsecuredValidator what must.

type unsignedValidator struct {
	userClaim, scopeClaim string
	requiredScopes        []string
	skew                  time.Duration
}

func newUnsignedValidator(module map[string]string) (*unsignedValidator, error) {
	const skewOption = "unsecuredValidatorAllowableClockSkewMs"
	skewMs, err := strconv.ParseUint(option(module, skewOption, "0"), 10, 31)
	if err != nil {
		return nil, fmt.Errorf("its JAAS option %s is not a number of milliseconds", skewOption)
	}
	return &unsignedValidator{
		userClaim:      option(module, "unsecuredValidatorPrincipalClaimName", "sub"),
		scopeClaim:     option(module, "unsecuredValidatorScopeClaimName", "scope"),
		requiredScopes: strings.Fields(module["unsecuredValidatorRequiredScope"]),
		skew:           time.Duration(skewMs) * time.Millisecond,
	}, nil
}

func (v *unsignedValidator) check(_ context.Context, token string) (auth.Bearer, error) {
	payload, ok := unsignedPayload(token)
	if !ok {
		return auth.Bearer{}, errors.New("the token is not an unsigned JWT, the only kind that this listener takes")
	}
	c, err := parseClaims(payload)
	if err != nil {
		return auth.Bearer{}, err
	}
	bearer, err := c.judge(v.userClaim, jwt.Expected{}, v.skew)
	scopes, isList := c.all[v.scopeClaim].([]any)
	if one, isText := c.all[v.scopeClaim].(string); !isList && isText {
		scopes = []any{one}
	}
	for _, required := range v.requiredScopes {
		if err == nil && !slices.Contains(scopes, any(required)) {
			err = fmt.Errorf("the token lacks the scope %q", required)
		}
	}
	return bearer, err
}

// unsignedPayload also takes padding, and the lack of the last dot, as clients' own encoders leave them.
func unsignedPayload(token string) (payload []byte, ok bool) {
	encodedHeader, encodedPayload, _ := strings.Cut(strings.TrimSuffix(token, "."), ".")
	decode := func(part string) ([]byte, error) {
		return base64.RawURLEncoding.DecodeString(strings.TrimRight(part, "="))
	}
	var header struct{ Alg string }
	if text, err := decode(encodedHeader); err != nil || json.Unmarshal(text, &header) != nil || header.Alg != "none" {
		return nil, false
	}
	payload, err := decode(encodedPayload)
	return payload, err == nil
}

// unsignedSource writes tokens from the unsecuredLogin options.
func unsignedSource(module map[string]string) (source, error) {
	seconds, err := strconv.ParseUint(option(module, "unsecuredLoginLifetimeSeconds", "3600"), 10, 31)
	if err != nil {
		return nil, errors.New("the JAAS option unsecuredLoginLifetimeSeconds is not a number of seconds")
	}
	given, err := unsignedClaims(module)
	if err != nil {
		return nil, err
	}
	return func(context.Context) (string, time.Duration, error) {
		now := time.Now().Unix()
		given["iat"], given["exp"] = now, now+int64(seconds)
		payload, err := json.Marshal(given)
		encode := base64.RawURLEncoding.EncodeToString
		return encode([]byte(`{"alg":"none"}`)) + "." + encode(payload) + ".", 0, err
	}, nil
}

func unsignedClaims(module map[string]string) (map[string]any, error) {
	given := map[string]any{}
	for name, value := range module {
		switch kind, claim, _ := strings.Cut(name, "_"); {
		case kind == "unsecuredLoginStringClaim":
			given[claim] = value
		case kind == "unsecuredLoginListClaim" && value != "": // it begins with its separator
			given[claim] = strings.Split(value[1:], value[:1])
		case kind == "unsecuredLoginNumberClaim":
			number, err := strconv.ParseFloat(value, 64)
			if err != nil {
				return nil, fmt.Errorf("the JAAS option %.100q is not a number", name)
			}
			given[claim] = number
		}
	}
	if userClaim := option(module, "unsecuredLoginPrincipalClaimName", "sub"); given[userClaim] == nil {
		return nil, fmt.Errorf(
			"there is neither a token endpoint nor a JAAS option unsecuredLoginStringClaim_%s", userClaim)
	}
	return given, nil
}
