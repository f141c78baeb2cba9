package programs

import (
	"flag"
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/klamm-io/klamm/compat-tests/chaos"
	"github.com/klamm-io/klamm/compat-tests/reference"
)

var onKafka = flag.Bool("kafka", false, "run the tests that kill brokers on three nodes of the reference Kafka")

// Killable is three brokers in processes of their own. Topics have three replicas, and need two in sync.
type Killable struct {
	*Cluster
	kill, restart func(node int)
}

// StartKillable calls Begin and starts Klamm, or with -kafka the reference Kafka. TestMain must call chaos.Main.
func StartKillable(t *testing.T) *Killable {
	Begin(t)
	settings := map[string]string{
		"default.replication.factor": "3", "min.insync.replicas": "2", "group.streams.num.standby.replicas": "1",
		"group.streams.min.session.timeout.ms": "10000", "group.streams.session.timeout.ms": "10000",
		"group.streams.min.heartbeat.interval.ms": "1000", "group.streams.heartbeat.interval.ms": "1000",
		"group.streams.topology.description.plugin.class": "org.apache.kafka.server.streams.InMemoryTopologyDescriptionPlugin",
	}
	if !*onKafka {
		c := chaos.Start(t, chaos.Options{Nodes: 3, Settings: settings})
		return &Killable{Connect(t, c.Addrs()), func(i int) { c.Nodes[i].Kill() }, func(i int) { c.Nodes[i].Start() }}
	}
	c, err := reference.Start(t.Context(), reference.Options{Nodes: 3, Settings: settings})
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, c.Close()) })
	return &Killable{Connect(t, c.Addrs()), func(i int) { c.Nodes[i].Kill() }, func(i int) { require.NoError(t, c.Nodes[i].Start()) }}
}

// Without kills the broker with this index in Addrs, calls meanwhile, starts the
// broker again, and waits until every replica is in sync.
func (k *Killable) Without(node int, meanwhile func()) {
	k.kill(node)
	meanwhile()
	k.restart(node)
	Eventually(k.t, func() error {
		topics, err := k.Admin.ListTopicsWithInternal(k.Context())
		for _, topic := range topics {
			for _, partition := range topic.Partitions {
				if len(partition.ISR) < len(partition.Replicas) {
					return fmt.Errorf("%s-%d has %v in sync", topic.Topic, partition.Partition, partition.ISR)
				}
			}
		}
		return err
	})
}
