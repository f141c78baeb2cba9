package long

import (
	"fmt"
	"maps"
	"os"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/klamm-io/klamm/compat-tests/programs"
)

const verifiedPartitions = 6

// event has the fields of every kind of line that the verifiable tools print.
type event struct {
	Name string
	place
	Value       string
	Sent, Acked int
	Success     bool
	Partitions  []struct {
		Partition int32
		Offsets   []int64
	}
	Offsets []place
}

type place struct {
	Partition int32
	Offset    int64
}

func named(t *testing.T, p *programs.Process, name string) []event {
	return slices.DeleteFunc(reports[event](t, p), func(e event) bool { return e.Name != name })
}

// valuesByPlace returns the records that the processes report in events with this name.
func valuesByPlace(t *testing.T, name string, processes ...*programs.Process) map[place]string {
	values := map[place]string{}
	for _, p := range processes {
		for _, e := range named(t, p, name) {
			if earlier, seen := values[e.place]; seen {
				require.Equal(t, earlier, e.Value, "two records at %v", e.place)
			}
			values[e.place] = e.Value
		}
	}
	return values
}

func storedValues(cluster *programs.Cluster, topic string) map[place]string {
	values := map[place]string{}
	for _, record := range cluster.Read(topic) {
		values[place{record.Partition, record.Offset}] = string(record.Value)
	}
	return values
}

func TestVerifiableProducerAndConsumers(t *testing.T) {
	programs.Begin(t)
	for _, protocol := range []string{"classic", "consumer"} {
		t.Run(protocol, func(t *testing.T) { verifyAcrossKills(t, protocol) })
	}
}

// verifyAcrossKills kills each broker in turn under a producer and a group of two. The log must
// then hold exactly what the producer reports as acknowledged, and the consumers report the same.
func verifyAcrossKills(t *testing.T, protocol string) {
	cluster := programs.StartKillable(t)
	topic, group := cluster.CreateTopic(verifiedPartitions), programs.Name(protocol)
	var members []*programs.Process
	for range 2 {
		members = append(members, programs.Launch(t, cluster.ToolCommand("kafka-verifiable-consumer.sh",
			"--topic", topic, "--group-id", group, "--group-protocol", protocol, "--verbose")))
	}
	retrying := programs.PropertiesFile(t, map[string]string{"retries": "1000", "enable.idempotence": "true"}) // The tool's own default is none.
	producer := programs.Launch(t, cluster.ToolCommand("kafka-verifiable-producer.sh",
		"--topic", topic, "--throughput", "100", "--repeating-keys", "60", "--command-config", retrying))

	awaitDivided(t, members)
	for node := range cluster.Addrs {
		awaitCommitsBeyondTheEnd(t, cluster.Cluster, topic, members)
		cluster.Without(node, func() { awaitCommitsBeyondTheEnd(t, cluster.Cluster, topic, members) })
	}
	awaitDivided(t, members)
	require.Empty(t, named(t, producer, "producer_send_error"))
	producer.Stop(os.Interrupt)
	cluster.AwaitCommitted(group, topic, cluster.Ends(topic))
	for _, member := range members {
		member.Stop(os.Interrupt)
		require.Len(t, named(t, member, "shutdown_complete"), 1)
	}

	stored, totals := storedValues(cluster.Cluster, topic), named(t, producer, "tool_data")
	require.Len(t, totals, 1)
	require.Len(t, stored, totals[0].Acked)
	require.Equal(t, stored, valuesByPlace(t, "producer_send_success", producer))
	require.Equal(t, stored, valuesByPlace(t, "record_data", members...))
	t.Logf("%d sent, %d acknowledged, %d deliveries", totals[0].Sent, totals[0].Acked,
		len(named(t, members[0], "record_data"))+len(named(t, members[1], "record_data")))
}

// awaitDivided waits until the members report equal shares that make up the topic.
func awaitDivided(t *testing.T, members []*programs.Process) {
	members[0].Await(func() error {
		all := map[int32]bool{}
		for _, member := range members {
			owned := ownedPartitions(reports[event](t, member))
			if len(owned) != verifiedPartitions/len(members) {
				return fmt.Errorf("a member has %v", owned)
			}
			maps.Copy(all, owned)
		}
		if len(all) != verifiedPartitions {
			return fmt.Errorf("together the members have %v", all)
		}
		return nil
	})
}

func ownedPartitions(events []event) map[int32]bool {
	owned := map[int32]bool{}
	for _, e := range events {
		for _, p := range e.Partitions {
			switch e.Name {
			case "partitions_assigned":
				owned[p.Partition] = true
			case "partitions_revoked":
				delete(owned, p.Partition)
			}
		}
	}
	return owned
}

// awaitCommitsBeyondTheEnd waits until each partition has a record that was written after this call, consumed and committed.
func awaitCommitsBeyondTheEnd(t *testing.T, cluster *programs.Cluster, topic string, members []*programs.Process) {
	ends := cluster.Ends(topic)
	members[0].Await(func() error {
		passed := map[int32]bool{}
		for _, member := range members {
			for _, e := range named(t, member, "offsets_committed") {
				for _, at := range e.Offsets {
					if e.Success && at.Offset > ends[at.Partition] {
						passed[at.Partition] = true
					}
				}
			}
		}
		if len(passed) < verifiedPartitions {
			return fmt.Errorf("only %v are committed beyond %v", passed, ends)
		}
		return nil
	})
}

func TestVerifiableShareConsumer(t *testing.T) {
	cluster := programs.Start(t, 3, nil)
	topic := cluster.CreateTopic(3)
	fill(cluster, topic, 3, 100, "task")
	stored := storedValues(cluster, topic)
	consumer := programs.Launch(t, cluster.ToolCommand("kafka-verifiable-share-consumer.sh", "--topic", topic, "--group-id", programs.Name("workers"),
		"--offset-reset-strategy", "earliest", "--acknowledgement-mode", "sync", "--verbose"))
	consumer.Await(func() error {
		open := maps.Clone(stored)
		for _, e := range named(t, consumer, "offsets_acknowledged") {
			for _, p := range e.Partitions {
				for _, offset := range p.Offsets {
					if e.Success {
						delete(open, place{p.Partition, offset})
					}
				}
			}
		}
		if len(open) > 0 {
			return fmt.Errorf("%d records are not acknowledged", len(open))
		}
		return nil
	})
	require.Equal(t, stored, valuesByPlace(t, "record_data", consumer))
}
