package client

import (
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"go.uber.org/zap"

	"github.com/klamm-io/klamm/broker/auth"
	"github.com/klamm-io/klamm/broker/brokertest"
	"github.com/klamm-io/klamm/broker/config"
	"github.com/klamm-io/klamm/broker/launch"
	"github.com/klamm-io/klamm/compat-tests/ports"
)

func TestUsageErrorsNeedNoCluster(t *testing.T) {
	s := shell{T: t, address: "127.0.0.1:0"}
	for command, message := range map[string]string{
		"consume": "TOPIC is missing", "topic copy a": "NEW is missing", "cluster x": "one argument too many", "topic lst": `did you mean "list"?`,
		"consume t --from yesterday": "is not a position", "consume t --follow --until 5": "do not go together", "consume t --last 0": "from 1 up",
		"topic grow t": "give --partitions", "topic create t --replicas 70000": "from 1 up", "topic trim t": "give --until",
		"group seek g": "give --to or --by", "key k": "give --partitions or --topic", "produce t --json --keyed": "do not go together",
		"produce t -H x": "NAME=VALUE", "produce t --compression rar": "choose one of", "produce t --partitioner md5": "murmur2",
		"cluster --sasl-mechanism plain": "--user", "cluster --user a:b --sasl-mechanism gssapi": "choose PLAIN", "cluster --tls-ca client.go": "neither PEM nor",
		"cluster --bootstrap=": "it is empty", "group seek g --to end --topic=": "it is empty", "group seek g --by 0": "other than 0",
	} {
		s.fails(exitUsage, message, strings.Fields(command)...)
	}
}

func TestWrongAddress(t *testing.T) {
	t.Parallel()
	closed, err := ports.FreeAddr()
	require.NoError(t, err)
	shell{T: t, address: closed}.fails(exitUnreachable, "nothing is listening at "+closed, "cluster")

	silent, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	defer silent.Close()
	shell{T: t, address: silent.Addr().String()}.fails(exitUnreachable, "did not answer in time", "cluster", "--timeout=200ms")

	web := httptest.NewUnstartedServer(http.NotFoundHandler())
	web.Config.ReadHeaderTimeout = leastTimeout
	web.Start()
	defer web.Close()
	shell{T: t, address: web.URL}.fails(exitUnreachable, "does not answer as a Kafka broker does", "cluster")

	plain := shell{T: t, address: brokertest.Start(t, brokertest.Setting("auto.create.topics.enable", "false"), brokertest.Topic("orders", 1)).Addrs()[0]}
	plain.fails(exitUnreachable, "does not use TLS", "cluster", "--tls")
	plain.fails(exitUnreachable, "leave out --user", "cluster", "--user", "a:b")
	plain.fails(exitNotFound, `did you mean "orders"?`, "produce", "odrers")
	plain.ok("cluster", "-b", closed+",PLAINTEXT://"+plain.address)

	hidden := startSecured(t, launch.Options{}, map[string]string{"advertised.listeners": "PLAINTEXT://" + closed})
	shell{T: t, address: hidden.Addresses()[0]}.fails(exitUnreachable, "check advertised.listeners", "cluster")
}

func startSecured(t *testing.T, options launch.Options, settings map[string]string) *launch.Cluster {
	options.Listen, options.Ephemeral, options.Logger, options.Settings = "127.0.0.1:0", true, zap.NewNop(), config.FromMap(settings, "the test")
	cluster, err := launch.Start(t.Context(), options)
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, cluster.Close()) })
	return cluster
}

func TestTLSAndSASL(t *testing.T) {
	cluster := startSecured(t, launch.Options{AutoTLS: true, Users: []auth.User{{Name: "app", Password: "se:cret"}}}, nil)
	s, trust := shell{T: t, address: cluster.Addresses()[0]}, "--tls-ca="+cluster.ClientSecurity().AuthorityPath
	s.fails(exitUnreachable, "requires TLS", "cluster")
	s.fails(exitUnreachable, "--tls-ca FILE", "cluster", "--tls")
	s.fails(exitUnreachable, "requires a login", "cluster", trust)
	s.fails(exitUnreachable, "refused the login", "cluster", trust, "--user=app:wrong")
	s.pipe("secret\n").ok("produce", "t", trust, "--user=app:se:cret")
	t.Setenv(passwordVariable, "se:cret\n")
	for _, mechanism := range []string{"plain", "SCRAM-SHA-256", "SCRAM-SHA-512"} {
		require.Equal(t, "secret\n", s.ok("consume", "t", "--follow", "--limit=1", trust, "--user=app", "--sasl-mechanism", mechanism))
	}
}

func TestClientCertificate(t *testing.T) {
	t.Parallel()
	cluster := startSecured(t, launch.Options{AutoTLS: true}, map[string]string{"ssl.client.auth": "required"})
	s, trust := shell{T: t, address: cluster.Addresses()[0]}, "--tls-ca="+cluster.ClientSecurity().AuthorityPath
	s.fails(exitUnreachable, "--tls-cert", "cluster", trust)
	authority, err := auth.OpenLocalAuthority(filepath.Dir(cluster.ClientSecurity().AuthorityPath))
	require.NoError(t, err)
	pem, err := authority.Issue("app", nil)
	require.NoError(t, err)
	file := filepath.Join(t.TempDir(), "app.pem")
	require.NoError(t, os.WriteFile(file, pem, 0o600))
	s.ok("cluster", trust, "--tls-cert", file)
}
