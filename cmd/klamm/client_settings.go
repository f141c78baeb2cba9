package main

import (
	"fmt"
	"io"
	"path/filepath"
	"strings"

	"github.com/klamm-io/klamm/broker/auth"
	"github.com/klamm-io/klamm/broker/launch"
)

const oauthPackage = "org.apache.kafka.common.security.oauthbearer."

// printClientSettings shows how to connect to a secured listener. It leaves the
// password out, since this output is often kept as a log.
func printClientSettings(output io.Writer, security launch.ClientSecurity, users []auth.User, tokenURL string) {
	if security.AuthorityPath == "" && len(users) == 0 {
		return
	}
	java := []string{"security.protocol=" + security.Protocol}
	rdkafka := []string{"security.protocol=" + security.Protocol}
	if path := filepath.ToSlash(security.AuthorityPath); path != "" {
		java = append(java, "ssl.truststore.type=PEM", "ssl.truststore.location="+path)
		rdkafka = append(rdkafka, "ssl.ca.location="+path)
	}
	if tokenURL != "" {
		java = append(java, "sasl.mechanism=OAUTHBEARER", "sasl.oauthbearer.token.endpoint.url="+tokenURL,
			"sasl.login.callback.handler.class="+oauthPackage+"OAuthBearerLoginCallbackHandler",
			fmt.Sprintf(`sasl.jaas.config=%sOAuthBearerLoginModule required clientId=%q clientSecret="PASSWORD";`,
				oauthPackage, users[0].Name),
			"# Java needs -Dorg.apache.kafka.sasl.oauthbearer.allowed.urls="+tokenURL+", for tools in KAFKA_OPTS")
		rdkafka = append(rdkafka, "sasl.mechanism=OAUTHBEARER", "sasl.oauthbearer.method=oidc",
			"sasl.oauthbearer.token.endpoint.url="+tokenURL,
			"sasl.oauthbearer.client.id="+users[0].Name, "sasl.oauthbearer.client.secret=PASSWORD")
	} else if len(users) > 0 {
		module := "scram.ScramLoginModule"
		if security.Mechanism == auth.Plain {
			module = "plain.PlainLoginModule"
		}
		java = append(java, "sasl.mechanism="+security.Mechanism,
			fmt.Sprintf(`sasl.jaas.config=org.apache.kafka.common.security.%s required username=%q password="PASSWORD";`, module, users[0].Name))
		rdkafka = append(rdkafka, "sasl.mechanism="+security.Mechanism, "sasl.username="+users[0].Name, "sasl.password=PASSWORD")
	}
	fmt.Fprintf(output, "\n# Java clients and Kafka's tools\n%s\n\n# librdkafka and kcat\n%s\n\n", strings.Join(java, "\n"), strings.Join(rdkafka, "\n"))
}
