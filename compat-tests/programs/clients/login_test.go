package clients

import (
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"os"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/sasl"
	"github.com/twmb/franz-go/pkg/sasl/plain"
	"github.com/twmb/franz-go/pkg/sasl/scram"

	"github.com/klamm-io/klamm/compat-tests/programs"
)

// mechanisms are also the names of the users, so that the broker's log tells them apart.
var mechanisms = []string{"PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512"}

func TestLogin(t *testing.T) {
	each(t, slices.Concat([]client{java4, java3, confluent, kafkaPython, kafkaJS, sarama}, oldClients[:2]), func(t *testing.T, c client) {
		cluster := programs.StartSecured(t, nil, mechanisms...)
		var attempts, outcomes []string
		for _, mechanism := range mechanisms {
			attempts, outcomes = append(attempts, mechanism+"\t"+programs.Password, mechanism+"\twrong"), append(outcomes, "accepted", "refused")
		}
		printed := programs.Run(t, c.driver(cluster.Cluster, "login", "topic="+programs.SecuredTopic, "authority="+cluster.AuthorityPath), attempts...)
		require.Equal(t, outcomes, programs.Lines(printed))
		for _, mechanism := range mechanisms {
			require.Contains(t, cluster.Log(), fmt.Sprintf(`the login of \"%s\" failed: the user name or password is wrong`, mechanism))
		}
	})
}

func trusting(t *testing.T, cluster *programs.Secured) kgo.Opt {
	certificate, err := os.ReadFile(cluster.AuthorityPath)
	require.NoError(t, err)
	authorities := x509.NewCertPool()
	require.True(t, authorities.AppendCertsFromPEM(certificate))
	return kgo.DialTLSConfig(&tls.Config{RootCAs: authorities})
}

func TestLoginOfFranzGo(t *testing.T) {
	cluster := programs.StartSecured(t, nil, "alice")
	for password, want := range map[string]error{programs.Password: nil, "wrong": kerr.SaslAuthenticationFailed} {
		user := scram.Auth{User: "alice", Pass: password}
		for _, mechanism := range []sasl.Mechanism{plain.Auth{User: user.User, Pass: password}.AsMechanism(), user.AsSha256Mechanism(), user.AsSha512Mechanism()} {
			client := cluster.Client(trusting(t, cluster), kgo.SASL(mechanism))
			require.ErrorIs(t, client.Ping(cluster.Context()), want)
			if want == nil {
				require.NoError(t, client.ProduceSync(cluster.Context(), &kgo.Record{Topic: programs.SecuredTopic}).FirstErr())
			}
		}
	}
}
