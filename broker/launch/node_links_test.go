package launch

import (
	"context"
	"io"
	"net"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/sasl/plain"
	"go.uber.org/zap"
	"go.uber.org/zap/zaptest/observer"

	"github.com/klamm-io/klamm/broker/auth"
	"github.com/klamm-io/klamm/broker/config"
	"github.com/klamm-io/klamm/protocol/network"
	"github.com/klamm-io/klamm/storage/vfs"
)

func TestAnOpenLinkBetweenNodesMustBeSpelledOut(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const withACLs = "authorizer.class.name=" + config.StandardAuthorizer
		const listeners = "listeners=PLAINTEXT://n1:9092,CONTROLLER://n1:9093"
		memory := network.NewMemory()
		core, warnings := observer.New(zap.WarnLevel)
		start := func(options Options, settings ...string) (*Cluster, error) {
			options.FS, options.Network, options.Logger = vfs.NewMem(), memory.Host("n1"), zap.New(core)
			for _, setting := range settings {
				name, value, _ := strings.Cut(setting, "=")
				options.Settings = append(options.Settings, config.Entry{Name: name, Value: value, Origin: "the test"})
			}
			return Start(t.Context(), options)
		}
		_, err := start(Options{Listen: "n1:9092"}, withACLs)
		require.ErrorContains(t, err, "the listener PLAINTEXT links nodes and lets anyone in")
		_, err = start(Options{}, withACLs, "listeners=PLAINTEXT://localhost:9092,CONTROLLER://n1:9093")
		require.ErrorContains(t, err, "the listener CONTROLLER links nodes and lets anyone in")
		_, err = start(Options{Users: []auth.User{{Name: "a", Password: "b"}}}, listeners)
		require.ErrorContains(t, err, "gives the controller listener CONTROLLER no protocol")

		cluster, err := start(Options{}, withACLs, listeners)
		require.NoError(t, err)
		defer func() { require.NoError(t, cluster.Close()) }()
		require.Equal(t, 1, warnings.FilterMessageSnippet("ask for no login").Len())

		stranger, err := memory.Host("stranger").Dial(t.Context(), "n1:9093")
		require.NoError(t, err)
		defer stranger.Close()
		began := time.Now()
		greeting, _ := io.ReadAll(stranger)
		require.Empty(t, greeting)
		require.Zero(t, time.Since(began), "it is turned away, not waited for")
	})
}

func TestNoClientCanTakeTheNameOfTheNodesOfOneProcess(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		host := network.NewMemory().Host("localhost")
		cluster, err := Start(t.Context(), Options{
			FS: vfs.NewMem(), Network: host, Logger: zap.NewNop(), Listen: "localhost:9092", Brokers: 2,
			Users:    []auth.User{{Name: nodeUserName, Password: "guessed"}},
			Settings: []config.Entry{{Name: "authorizer.class.name", Value: config.StandardAuthorizer, Origin: "the test"}},
		})
		require.NoError(t, err)
		defer func() { require.NoError(t, cluster.Close()) }()
		client, err := kgo.NewClient(kgo.SeedBrokers("localhost:9092"),
			kgo.Dialer(func(ctx context.Context, _, address string) (net.Conn, error) { return host.Dial(ctx, address) }),
			kgo.SASL(plain.Auth{User: nodeUserName, Pass: "guessed"}.AsMechanism()))
		require.NoError(t, err)
		defer client.Close()
		response, err := kmsg.NewPtrListPartitionReassignmentsRequest().RequestWith(t.Context(), client)
		require.NoError(t, err)
		require.ErrorIs(t, kerr.ErrorForCode(response.ErrorCode), kerr.ClusterAuthorizationFailed)
	})
}
