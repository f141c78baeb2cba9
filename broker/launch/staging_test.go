package launch

import (
	"context"
	"math/rand/v2"
	"net"
	"os"
	"path/filepath"
	"runtime"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"
	"go.uber.org/zap"

	"github.com/klamm-io/klamm/broker/config"
	"github.com/klamm-io/klamm/broker/node"
	"github.com/klamm-io/klamm/protocol"
	"github.com/klamm-io/klamm/protocol/network"
	"github.com/klamm-io/klamm/storage/vfs"
)

func startStaged(t *testing.T, options Options) *Cluster {
	options.Logger, options.Topics = zap.NewNop(), []node.Topic{{Name: "orders"}}
	c, err := Start(t.Context(), options)
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, c.Close()) })
	return c
}

func writeOne(t *testing.T, c *Cluster) (offset int64) {
	client, err := kgo.NewClient(kgo.SeedBrokers(c.Addresses()...))
	require.NoError(t, err)
	defer client.Close()
	record, err := client.ProduceSync(t.Context(), &kgo.Record{Topic: "orders"}).First()
	require.NoError(t, err)
	return record.Offset
}

// awaitReady asks again, since on a busy machine one answer may come too late.
func awaitReady(t *testing.T, c *Cluster) {
	require.EventuallyWithT(t, func(collect *assert.CollectT) { assert.NoError(collect, c.Ready(t.Context())) }, time.Minute, 10*time.Millisecond)
}

func TestOnlyAStopMarksTheLogsClean(t *testing.T) {
	dir := t.TempDir()
	c := startStaged(t, Options{Listen: "127.0.0.1:0", DataDir: dir})
	marker := filepath.Join(dir, ".kafka_cleanshutdown")

	require.Zero(t, writeOne(t, c))
	require.NoError(t, c.Stop(t.Context()))
	require.FileExists(t, marker)
	require.EqualError(t, c.Ready(t.Context()), "no broker is running")
	require.NoError(t, c.Restart(t.Context()))

	require.EqualValues(t, 1, writeOne(t, c))
	require.NoError(t, c.Crash(t.Context()))
	require.NoFileExists(t, marker)
	require.NoError(t, c.Restart(t.Context()))
	awaitReady(t, c)
	require.EqualValues(t, 2, writeOne(t, c))
}

func TestAStoppedBrokerRefusesConnectionsAndKeepsItsPort(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("only Linux can hold a port")
	}
	openFiles := func() int {
		entries, err := os.ReadDir("/proc/self/fd")
		require.NoError(t, err)
		return len(entries)
	}
	require.NoError(t, startStaged(t, Options{Listen: "127.0.0.1:0", Ephemeral: true}).Close()) // the runtime keeps its poller
	before := openFiles()
	c := startStaged(t, Options{Listen: "localhost:0", Ephemeral: true})
	address := c.Addresses()[0]
	writeOne(t, c)
	require.NoError(t, c.Crash(t.Context()))

	_, port, _ := net.SplitHostPort(address)
	_, err := net.Dial("tcp", net.JoinHostPort("127.0.0.1", port))
	require.True(t, network.IsRefused(err), "%v", err)
	// A dialer that names its own port binds it without asking to share it.
	own, _ := net.ResolveTCPAddr("tcp", net.JoinHostPort("127.0.0.1", port))
	_, err = (&net.Dialer{LocalAddr: own}).Dial("tcp", own.String())
	require.ErrorContains(t, err, "address already in use")

	require.NoError(t, c.Restart(t.Context()))
	require.Equal(t, address, c.Nodes()[0].Addresses()[0])
	require.NoError(t, c.Close())
	require.Eventually(t, func() bool { return openFiles() <= before }, time.Minute, 10*time.Millisecond)
	require.ErrorIs(t, c.Restart(t.Context()), errClosed)
}

func TestFaultsAreOnOnlyOnLoopbackUnlessAskedFor(t *testing.T) {
	for _, c := range []struct {
		listeners string
		brokers   int
		asked     *bool
		isOn      bool
	}{
		{"PLAINTEXT://localhost:9092", 1, nil, true},
		{"PLAINTEXT://127.0.0.1:9092", 3, nil, true},
		{"PLAINTEXT://localhost:9092", 1, new(false), false},
		{"PLAINTEXT://:9092", 1, nil, false},
		{"PLAINTEXT://:9092", 1, new(true), true},
		{"PLAINTEXT://localhost:9092,OTHER://machine:9094", 1, nil, false},
	} {
		cluster := startStaged(t, Options{
			Network: network.NewMemory().Host("machine"), FS: vfs.NewMem(), Brokers: c.brokers, Faults: c.asked,
			Settings: config.FromMap(map[string]string{"listeners": c.listeners, "listener.security.protocol.map": "PLAINTEXT:PLAINTEXT,OTHER:PLAINTEXT,CONTROLLER:PLAINTEXT"}, "the test"),
		})
		require.Equal(t, c.isOn, cluster.Faults() != nil, "%+v", c)
	}
}

func TestResetPreparesAgainAndIsNotReadyMeanwhile(t *testing.T) {
	var readiness []error
	c := startStaged(t, Options{Listen: "127.0.0.1:0", Ephemeral: true, Prepare: func(ctx context.Context, c *Cluster) error {
		require.NotNil(t, c.Nodes()[0].Image().Topic("orders"))
		readiness = append(readiness, c.Ready(ctx))
		return nil
	}})
	require.NoError(t, c.Reset(t.Context()))
	require.Len(t, readiness, 2)
	require.EqualError(t, readiness[1], "the cluster is being reset")
	awaitReady(t, c)
}

func TestResetRecoversFromAnyStepsAtOnce(t *testing.T) {
	for seed := range uint64(8) {
		synctest.Test(t, func(t *testing.T) {
			c := startStaged(t, Options{Network: network.NewMemory().Host("localhost"), FS: vfs.NewMem(), Brokers: 3})
			steps := []func(context.Context, ...int32) error{
				c.Stop, c.Crash, c.Restart, c.Restart, c.Isolate, c.Heal, c.Heal,
				func(ctx context.Context, _ ...int32) error { return c.Ready(ctx) },
				func(ctx context.Context, _ ...int32) error { return c.Reset(ctx) },
				func(ctx context.Context, ids ...int32) error {
					_, err := c.MoveLeader(ctx, protocol.TopicPartition{Topic: "orders"}, &ids[0])
					return err
				},
			}
			var callers sync.WaitGroup
			wander := func() {
				for caller := range uint64(3) {
					random := rand.New(rand.NewPCG(seed, caller))
					callers.Go(func() {
						for range 8 {
							_ = steps[random.IntN(len(steps))](t.Context(), 1+random.Int32N(3)) // many are refused
							time.Sleep(time.Duration(random.IntN(3000)) * time.Millisecond)
						}
					})
				}
			}
			wander()
			callers.Wait()
			require.NoError(t, c.Reset(t.Context()), "seed %d", seed)
			require.NoError(t, c.Ready(t.Context()), "seed %d", seed)
			require.Len(t, c.Nodes(), 3)

			wander()
			time.Sleep(3 * time.Second)
			require.NoError(t, c.Close())
			callers.Wait()
			require.Empty(t, c.Nodes())
		})
	}
}
