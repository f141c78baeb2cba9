package launch_test

import (
	"fmt"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/zap"

	"github.com/klamm-io/klamm/broker/config"
	"github.com/klamm-io/klamm/broker/launch"
	"github.com/klamm-io/klamm/broker/node"
	"github.com/klamm-io/klamm/protocol/network"
	"github.com/klamm-io/klamm/storage/vfs"
)

// startOnHost runs a node on the machine nID, with settings separated by spaces.
func startOnHost(t *testing.T, memory *network.Memory, id int, settings string) (*launch.Cluster, error) {
	options := launch.Options{FS: vfs.NewMem(), Network: memory.Host(fmt.Sprint("n", id)), Logger: zap.NewNop()}
	for setting := range strings.FieldsSeq(fmt.Sprintf("node.id=%d %s", id, settings)) {
		name, value, _ := strings.Cut(setting, "=")
		options.Settings = append(options.Settings, config.Entry{Name: name, Value: value})
	}
	cluster, err := launch.Start(t.Context(), options)
	if err == nil {
		t.Cleanup(func() { assert.NoError(t, cluster.Close()) })
	}
	return cluster, err
}

const brokerThatAsksN1 = "process.roles=broker listeners=PLAINTEXT://n9:9092 controller.quorum.bootstrap.servers=gone:9093,n1:9093"

func TestABrokerWaitsForALoneController(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		memory := network.NewMemory()
		_, err := startOnHost(t, memory, 9, brokerThatAsksN1)
		require.ErrorContains(t, err, "no controller in controller.quorum.bootstrap.servers answered within 1m0s (gone:9093: ")

		time.AfterFunc(10*time.Second, func() {
			_, err := startOnHost(t, memory, 1, "process.roles=controller listeners=CONTROLLER://:9093 controller.quorum.bootstrap.servers=localhost:9093")
			assert.NoError(t, err)
		})
		broker, err := startOnHost(t, memory, 9, brokerThatAsksN1)
		require.NoError(t, err)
		require.NoError(t, broker.DeclareTopic(t.Context(), node.Topic{Name: "t"}))

		_, err = startOnHost(t, memory, 9, brokerThatAsksN1+" node.id=1 listeners=PLAINTEXT://n9:9094")
		require.EqualError(t, err, "the controller at n1:9093 is node 1 too; give this broker its own node.id")
	})
}

func TestABrokerOutlivesTheControllerThatItAsked(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		memory := network.NewMemory()
		controllers := make([]*launch.Cluster, 3)
		var starting sync.WaitGroup
		for i := range controllers {
			starting.Go(func() {
				var err error
				controllers[i], err = startOnHost(t, memory, i+1,
					"process.roles=controller listeners=CONTROLLER://:9093 controller.quorum.voters=1@n1:9093,2@n2:9093,3@n3:9093")
				assert.NoError(t, err)
			})
		}
		starting.Wait()
		broker, err := startOnHost(t, memory, 9, brokerThatAsksN1)
		require.NoError(t, err)
		require.NoError(t, controllers[0].Close())
		require.NoError(t, broker.DeclareTopic(t.Context(), node.Topic{Name: "t"}))
	})
}

func TestBrokersOfOneProcessCanListenOnEveryInterface(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		cluster, err := launch.Start(t.Context(), launch.Options{
			Listen: ":9092", Brokers: 3, FS: vfs.NewMem(), Network: network.NewMemory().Host("localhost"), Logger: zap.NewNop(),
		})
		require.NoError(t, err)
		assert.Equal(t, []string{"localhost:9092", "localhost:9093", "localhost:9094"}, cluster.Addresses())
		require.NoError(t, cluster.Close())
	})
}
