package suite

import (
	"encoding/binary"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/klamm-io/klamm/compat-tests/ports"
	"github.com/klamm-io/klamm/compat-tests/reference"
)

// A secured cluster is one node that enforces ACLs. Its usual listener admits
// everyone as a super user, and a second one needs SASL.

// The PLAIN users of a secured cluster, and their password. Stranger never gets an ACL.
const (
	Stranger = "stranger"
	Member   = "member"
	Password = "compat-password"
)

func securedSettings() map[string]string {
	return map[string]string{
		"authorizer.class.name":       "org.apache.kafka.metadata.authorizer.StandardAuthorizer",
		"super.users":                 "User:ANONYMOUS",
		"sasl.enabled.mechanisms":     "PLAIN,SCRAM-SHA-256,SCRAM-SHA-512",
		"connections.max.reauth.ms":   "3600000",
		"delegation.token.secret.key": "compat-key",

		"listener.security.protocol.map": "PLAINTEXT:PLAINTEXT,CONTROLLER:PLAINTEXT,SASL_PLAINTEXT:SASL_PLAINTEXT",

		"offsets.topic.num.partitions":                 "1",
		"transaction.state.log.num.partitions":         "1",
		"share.coordinator.state.topic.num.partitions": "1",

		"listener.name.sasl_plaintext.plain.sasl.jaas.config": `org.apache.kafka.common.security.plain.PlainLoginModule required ` +
			`user_` + Stranger + `="` + Password + `" user_` + Member + `="` + Password + `";`,
		"listener.name.sasl_plaintext.scram-sha-256.sasl.jaas.config": "org.apache.kafka.common.security.scram.ScramLoginModule required;",
		"listener.name.sasl_plaintext.scram-sha-512.sasl.jaas.config": "org.apache.kafka.common.security.scram.ScramLoginModule required;",
	}
}

// StartSecuredKlamm starts a secured cluster for the length of a test.
func StartSecuredKlamm(t *testing.T) *Cluster {
	addr, err := ports.FreeAddr()
	require.NoError(t, err)
	settings := securedSettings()
	settings["listeners"] = "PLAINTEXT://127.0.0.1:0,SASL_PLAINTEXT://" + addr
	c := StartKlamm(t, 1, settings)
	c.saslAddr = addr
	return c
}

// StartSecuredKafka is StartSecuredKlamm for the reference Kafka.
func StartSecuredKafka(t *testing.T) *Cluster {
	addr, err := ports.FreeAddr()
	require.NoError(t, err)
	kafka, err := reference.Start(t.Context(), reference.Options{
		Settings: securedSettings(), ExtraListener: "SASL_PLAINTEXT://" + addr, Telemetry: true, DynamicQuorum: true,
	})
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, kafka.Close()) })
	c := connectStarted(t, kafka.Addrs(), nil)
	c.saslAddr = addr
	return c
}

// DialSASL connects to a secured cluster's SASL listener, and does not log in.
func (t *T) DialSASL() *Conn { return t.DialBroker(Broker{ID: t.Home.ID, Addr: t.Cluster.saslAddr}) }

// ExchangeBare sends and reads a frame without a Kafka header, as follows a
// version 0 SaslHandshake. It is not recorded. The error means a closed connection.
func (c *Conn) ExchangeBare(message []byte) ([]byte, error) {
	if _, err := c.socket.Write(append(binary.BigEndian.AppendUint32(nil, uint32(len(message))), message...)); err != nil {
		return nil, err
	}
	return c.readFrame()
}
