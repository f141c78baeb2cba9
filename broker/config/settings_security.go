package config

import (
	"crypto/tls"
	"errors"
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kmsg"
)

const (
	areaTLS    = "TLS"
	areaSASL   = "SASL and delegation tokens"
	areaAccess = "Authorization"
)

// StandardAuthorizer is the value of authorizer.class.name that turns ACLs on.
const StandardAuthorizer = "org.apache.kafka.metadata.authorizer.StandardAuthorizer"

// Kerberos is the one mechanism of Kafka's that Klamm lacks.
const Kerberos = "GSSAPI"

// passwordType is text that is never shown, in a description or in an error.
var passwordType = valueType[string]{kmsg.ConfigTypePassword, as[string]}

var (
	saslMechanisms = []string{"PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512", "OAUTHBEARER"}
	storeTypes     = satisfying("PEM, PKCS12 or JKS", func(kind string) bool {
		return slices.Contains([]string{"PEM", "PKCS12", "JKS"}, strings.ToUpper(kind))
	})
)

// TLS. Read these from Values.ForListener.
var (
	KeyStoreLocation = define(areaTLS, stringType, "ssl.keystore.location", "",
		"A PEM, PKCS#12 or JKS file with the node's private key and certificate chain. It is read again when it changes.",
		perListener)
	KeyStorePassword = define(areaTLS, passwordType, "ssl.keystore.password", "",
		"The password of a PKCS#12 or JKS key store.", perListener)
	KeyPassword = define(areaTLS, passwordType, "ssl.key.password", "",
		"The password of the key, in a store or in PEM. If unset, ssl.keystore.password.", perListener)
	KeyStoreKey = define(areaTLS, passwordType, "ssl.keystore.key", "",
		"The private key as PEM text, in place of a file.", perListener)
	KeyStoreChain = define(areaTLS, passwordType, "ssl.keystore.certificate.chain", "",
		"The certificates of ssl.keystore.key, as PEM text.", perListener)
	_ = define(areaTLS, stringType, "ssl.keystore.type", "",
		"Not needed: the content tells the format.",
		perListener, storeTypes)
	TrustStoreLocation = define(areaTLS, stringType, "ssl.truststore.location", "",
		"A PEM, PKCS#12 or JKS file with the authorities that sign other nodes' and clients' certificates. "+
			"It is read again when it changes.", perListener)
	TrustStorePassword = define(areaTLS, passwordType, "ssl.truststore.password", "",
		"The password of a PKCS#12 or JKS trust store.", perListener)
	TrustStoreCertificates = define(areaTLS, passwordType, "ssl.truststore.certificates", "",
		"The trusted authorities as PEM text, in place of a file.", perListener)
	_ = define(areaTLS, stringType, "ssl.truststore.type", "",
		"Not needed, as for ssl.keystore.type.", perListener, storeTypes)
	ClientAuth = define(areaTLS, stringType, "ssl.client.auth", "none",
		"Whether clients present a certificate. On a SASL_SSL listener it counts only when given for that listener.",
		perListener, satisfying("required, requested or none", func(mode string) bool {
			return slices.Contains([]string{"required", "requested", "none"}, strings.ToLower(mode))
		}))
	EnabledProtocols = define(areaTLS, listType, "ssl.enabled.protocols", "TLSv1.2,TLSv1.3",
		"The TLS versions to accept. Those before 1.2 are never used.", perListener,
		satisfying("a list with TLSv1.2 or TLSv1.3", func(versions []string) bool {
			return slices.Contains(versions, "TLSv1.2") || slices.Contains(versions, "TLSv1.3")
		}))
	CipherSuites = define(areaTLS, listType, "ssl.cipher.suites", "",
		"The cipher suites of TLS 1.2, by their standard names. Those that Go lacks are left out. "+
			"TLS 1.3's cannot be chosen one by one: name all three or none, which turns it off.",
		perListener, satisfying("a list with a secure suite", func(names []string) bool {
			return len(names) == 0 || slices.ContainsFunc(names, func(name string) bool { return CipherSuite(name) != nil })
		}))
	EndpointIdentification = define(areaTLS, stringType, "ssl.endpoint.identification.algorithm", "https",
		"Set it empty to accept another node's certificate whichever host it names.", perListener,
		satisfying("https or empty", func(algorithm string) bool { return algorithm == "" || strings.EqualFold(algorithm, "https") }))
	PrincipalMappingRules = define(areaTLS, stringType, "ssl.principal.mapping.rules", "DEFAULT",
		"How a certificate's subject becomes a user name: a list of RULE:pattern/replacement/, "+
			"each perhaps followed by L or U, and DEFAULT.", perListener)
)

// CipherSuite returns the secure suite with a standard name, or nil.
func CipherSuite(name string) *tls.CipherSuite {
	for _, suite := range tls.CipherSuites() {
		if suite.Name == name {
			return suite
		}
	}
	return nil
}

// SASL and delegation tokens.
var (
	SASLMechanisms = define(areaSASL, listType, "sasl.enabled.mechanisms", "PLAIN,SCRAM-SHA-256,SCRAM-SHA-512",
		"The mechanisms that clients may log in with. GSSAPI, Kafka's default, is left out with a warning.",
		perListener, notEmpty, listOf(append(saslMechanisms, Kerberos)...), checked("", func(names []string) error {
			if !slices.ContainsFunc(names, func(name string) bool { return name != Kerberos }) {
				return errors.New("must have a mechanism beside GSSAPI, as Klamm has no Kerberos")
			}
			return nil
		}))
	saslJAAS = define(areaSASL, passwordType, "sasl.jaas.config", "",
		"PLAIN's users as user_NAME options, and as username and password this node's own login. "+
			"For one listener it is listener.name.NAME.MECHANISM.sasl.jaas.config.", perListener)
	InterBrokerMechanism = define(areaSASL, stringType, "sasl.mechanism.inter.broker.protocol", "",
		"The mechanism that brokers log in to each other with. If unset, the first enabled one.")
	ControllerMechanism = define(areaSASL, stringType, "sasl.mechanism.controller.protocol", "",
		"The mechanism that nodes log in to controllers with. If unset, the first enabled one.")
	MaxReauth = define(areaSASL, longMillis, "connections.max.reauth.ms", "0",
		"How long a login lasts before the client must repeat it. At 0 it lasts as long as the connection, "+
			"or its token. For one mechanism it is listener.name.NAME.MECHANISM.connections.max.reauth.ms.",
		perListener, atLeast(0))
	TokenSecretKey = define(areaSASL, passwordType, "delegation.token.secret.key", "",
		"Turns delegation tokens on. It must be the same on every node.")
	TokenRenewPeriod = define(areaSASL, longMillis, "delegation.token.expiry.time.ms", "86400000",
		"How long a token lasts unless it is renewed.", atLeast(1))
	TokenMaxLifetime = define(areaSASL, longMillis, "delegation.token.max.lifetime.ms", "604800000",
		"How long renewals can keep a token alive.", atLeast(1))
	TokenPurgeInterval = define(areaSASL, longMillis, "delegation.token.expiry.check.interval.ms", "3600000",
		"The least time for which an expired token is still listed.", atLeast(1))
)

// Authorization.
var (
	AuthorizerClass = define(areaAccess, stringType, "authorizer.class.name", "",
		"Set to "+StandardAuthorizer+" to enforce ACLs.",
		satisfying("empty or "+StandardAuthorizer, func(class string) bool { return class == "" || class == StandardAuthorizer }))
	SuperUsers = define(areaAccess, stringType, "super.users", "",
		"The principals that ACLs do not apply to, separated by semicolons.", hidden,
		satisfying("principals such as User:admin", func(list string) bool {
			return !slices.ContainsFunc(SplitPrincipals(list), func(p string) bool { return !strings.Contains(p, ":") })
		}))
	AllowIfNoACL = define(areaAccess, boolType, "allow.everyone.if.no.acl.found", "false",
		"Whether a resource that no ACL covers is open to all.", hidden)
)

// SplitPrincipals reads the value of super.users.
func SplitPrincipals(list string) (principals []string) {
	for principal := range strings.SplitSeq(list, ";") {
		if principal = strings.TrimSpace(principal); principal != "" {
			principals = append(principals, principal)
		}
	}
	return principals
}
