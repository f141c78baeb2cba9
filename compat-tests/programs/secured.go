package programs

import (
	"testing"

	"github.com/stretchr/testify/require"
	"go.uber.org/zap"

	"github.com/klamm-io/klamm/broker/auth"
	"github.com/klamm-io/klamm/broker/config"
	"github.com/klamm-io/klamm/broker/launch"
	"github.com/klamm-io/klamm/broker/logging"
	"github.com/klamm-io/klamm/broker/node"
)

// Every user of a secured cluster has this password, and the cluster has this topic.
const (
	Password     = "right-password"
	SecuredTopic = "orders"
)

// Secured is a Klamm as --tls auto and --user make it. Its Admin cannot log in.
type Secured struct {
	*Cluster
	// AuthorityPath is the certificate that clients must trust.
	AuthorityPath string
	log           output
}

// StartSecured is Start for one broker that needs TLS and a login.
func StartSecured(t *testing.T, settings map[string]string, users ...string) *Secured {
	return startSecured(t, launch.Options{Settings: config.FromMap(settings, "the test")}, users)
}

// StartWithOAuth is StartSecured for a broker that also takes an issuer's tokens.
func StartWithOAuth(t *testing.T, openIssuer func(dir string) (map[string]string, error), users ...string) *Secured {
	return startSecured(t, launch.Options{AutoOAuth: openIssuer}, users)
}

func startSecured(t *testing.T, options launch.Options, users []string) *Secured {
	Begin(t)
	if !Embedded() {
		t.Skip("needs a cluster of its own")
	}
	s := &Secured{}
	options.Listen, options.Ephemeral, options.AutoTLS = "127.0.0.1:0", true, true
	options.Topics, options.Logger = []node.Topic{{Name: SecuredTopic}}, logging.New(&s.log, logging.Text, zap.DebugLevel)
	for _, name := range users {
		options.Users = append(options.Users, auth.User{Name: name, Password: Password})
	}
	started, err := launch.Start(t.Context(), options)
	require.NoError(t, err)
	t.Cleanup(func() {
		if require.NoError(t, started.Close()); t.Failed() {
			t.Log(s.log.tail())
		}
	})
	s.Cluster, s.AuthorityPath = Connect(t, started.Addresses()), started.ClientSecurity().AuthorityPath
	return s
}

// Log returns what the broker has logged.
func (s *Secured) Log() string { return s.log.String() }
