package config

import (
	"errors"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"
)

const areaOAuth = "OAuth"

var intSeconds = durationType(kmsg.ConfigTypeInt, time.Second)

// ofKafka allows those of Kafka's own classes whose work Klamm does itself.
func ofKafka(classes ...string) option {
	return checked("Kafka's "+strings.Join(classes, ", "), func(class string) error {
		if class == "" || strings.HasPrefix(class, "org.apache.kafka.common.security.") &&
			slices.Contains(classes, ClassName(class)) {
			return nil
		}
		return errors.New("cannot be honoured: Klamm cannot load Java classes, and stands in only for Kafka's " +
			strings.Join(classes, ", "))
	})
}

// ClassName returns a Java class without its package.
func ClassName(class string) string { return class[strings.LastIndex(class, ".")+1:] }

var providerURL = satisfying("an http, https or file URL", func(address string) bool {
	parsed, err := url.Parse(address)
	return address == "" || err == nil && slices.Contains([]string{"http", "https", "file"}, parsed.Scheme)
})

// The classes that choose between signed and unsigned tokens.
const (
	SignedValidator   = "OAuthBearerValidatorCallbackHandler"
	UnsignedValidator = "OAuthBearerUnsecuredValidatorCallbackHandler"
	UnsignedLogin     = "OAuthBearerUnsecuredLoginCallbackHandler"
)

// OAuth. Read these from Values.ForMechanism.
var (
	JWKSURL = define(areaOAuth, stringType, "sasl.oauthbearer.jwks.endpoint.url", "",
		"Where the provider's public keys are. With it, tokens must be signed.", perListener, hidden, providerURL)
	JWKSRefresh = define(areaOAuth, longMillis, "sasl.oauthbearer.jwks.endpoint.refresh.ms", "3600000",
		"How long the keys are used before they are fetched again. A token with an unknown key has them fetched sooner.",
		perListener, hidden, atLeast(0))
	JWKSBackoff = define(areaOAuth, longMillis, "sasl.oauthbearer.jwks.endpoint.retry.backoff.ms", "100",
		"The wait after a fetch of the keys has failed. It doubles with each failure.", perListener, hidden, atLeast(0))
	JWKSMaxBackoff = define(areaOAuth, longMillis, "sasl.oauthbearer.jwks.endpoint.retry.backoff.max.ms", "10000",
		"The longest such wait.", perListener, hidden, atLeast(0))
	ExpectedIssuer = define(areaOAuth, stringType, "sasl.oauthbearer.expected.issuer", "",
		"The iss claim that a signed token must have.", perListener, hidden)
	ExpectedAudience = define(areaOAuth, listType, "sasl.oauthbearer.expected.audience", "",
		"A signed token's aud claim must have one of these.", perListener, hidden)
	AllowAnyIssuer = define(areaOAuth, boolType, "sasl.oauthbearer.allow.unverified.issuer", "false",
		"Whether the expected issuer may be left unset.", perListener, hidden)
	AllowAnyAudience = define(areaOAuth, boolType, "sasl.oauthbearer.allow.unverified.audience", "false",
		"Whether the expected audience may be left unset.", perListener, hidden)
	TokenClockSkew = define(areaOAuth, intSeconds, "sasl.oauthbearer.clock.skew.seconds", "30",
		"How far the provider's clock may differ from this node's.", perListener, hidden, atLeast(0))
	SubjectClaim = define(areaOAuth, stringType, "sasl.oauthbearer.sub.claim.name", "sub",
		"The claim of a signed token that names the user.", perListener, hidden)
	ServerHandler = define(areaOAuth, stringType, "sasl.server.callback.handler.class", "",
		"Not needed. The first of these classes asks for signed tokens, and the second for unsigned ones.",
		perListener, hidden,
		ofKafka(SignedValidator, UnsignedValidator, "PlainServerCallbackHandler", "ScramServerCallbackHandler"))
	TokenURL = define(areaOAuth, stringType, "sasl.oauthbearer.token.endpoint.url", "",
		"Where this node gets the token by which it logs in to others: a token endpoint, or a file that holds one.",
		perListener, hidden, providerURL)
	OAuthClientID = define(areaOAuth, stringType, "sasl.oauthbearer.client.credentials.client.id", "",
		"This node's id at that endpoint, in place of the JAAS option clientId.", perListener, hidden)
	OAuthClientSecret = define(areaOAuth, passwordType, "sasl.oauthbearer.client.credentials.client.secret", "",
		"Its secret, in place of the JAAS option clientSecret.", perListener, hidden)
	OAuthScope = define(areaOAuth, stringType, "sasl.oauthbearer.scope", "",
		"The scope that it asks for, in place of the JAAS option scope.", perListener, hidden)
	LoginHandler = define(areaOAuth, stringType, "sasl.login.callback.handler.class", "",
		"Not needed. The second of these classes has the node write itself an unsigned token.",
		perListener, hidden, ofKafka("OAuthBearerLoginCallbackHandler", UnsignedLogin))
	_ = define(areaOAuth, stringType, "sasl.oauthbearer.jwt.validator.class", "",
		"Not needed.", perListener, hidden, ofKafka("DefaultJwtValidator", "BrokerJwtValidator"))
	_ = define(areaOAuth, stringType, "sasl.oauthbearer.jwt.retriever.class", "",
		"Not needed.", perListener, hidden,
		ofKafka("DefaultJwtRetriever", "ClientCredentialsJwtRetriever", "FileJwtRetriever"))
)
