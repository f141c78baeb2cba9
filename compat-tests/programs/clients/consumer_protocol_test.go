package clients

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/klamm-io/klamm/compat-tests/programs"
)

const newProtocol = "set.group.protocol=consumer"

var newProtocolClients = []client{java4, confluent}

// handovers follows one group while its members change. In the end, each record
// must have been read exactly once.
type handovers struct {
	lifecycle
	members []*programs.Process
	written []string
}

func newHandovers(t *testing.T, c client) *handovers {
	cluster := programs.Start(t, 3, programs.QuickHeartbeats)
	c.codecs = c.codecs[:1]
	return &handovers{lifecycle: lifecycle{t: t, client: c, cluster: cluster, topic: cluster.CreateTopic(partitions), group: programs.Name("group")}}
}

func (h *handovers) start(options ...string) *programs.Process {
	h.members = append(h.members, h.consume(h.t, h.cluster, h.topic, h.group, options...))
	return h.members[len(h.members)-1]
}

// expectShared writes to each partition, and waits until the members have read equal shares.
func (h *handovers) expectShared(members ...*programs.Process) {
	var before []int
	for _, m := range members {
		before = append(before, len(m.Lines()))
	}
	h.written = append(h.written, h.addToEachPartition()...)
	for i, m := range members {
		m.AwaitLines(before[i] + partitions/len(members))
	}
}

func (h *handovers) finish(last *programs.Process) {
	require.NoError(h.t, last.Finish())
	var read []string
	for _, m := range h.members {
		read = append(read, m.Lines()...)
	}
	require.ElementsMatch(h.t, h.written, read)
	h.cluster.AwaitCommitted(h.group, h.topic, h.cluster.Ends(h.topic))
}

func TestConsumerProtocol(t *testing.T) {
	each(t, newProtocolClients, func(t *testing.T, c client) {
		h := newHandovers(t, c)
		first := h.start(newProtocol)
		h.expectShared(first)
		static := []string{newProtocol, "set.group.instance.id=second", "set.group.remote.assignor=range"}
		second := h.start(static...)
		h.cluster.AwaitConsumers(h.group, 2)
		h.expectShared(first, second)

		require.NoError(t, second.Finish())
		second = h.start(static...)
		h.expectShared(first, second)

		require.NoError(t, first.Finish())
		h.cluster.AwaitConsumers(h.group, 1)
		h.expectShared(second)
		h.finish(second)
	})
}

// TestConsumerProtocolMigration takes a group to the new protocol and back while it reads.
func TestConsumerProtocolMigration(t *testing.T) {
	// One classic member is cooperative and the other eager.
	strategies := map[string]string{java4.name: "org.apache.kafka.clients.consumer.CooperativeStickyAssignor", confluent.name: "range"}
	each(t, newProtocolClients, func(t *testing.T, c client) {
		h := newHandovers(t, c)
		classic := h.start("set.heartbeat.interval.ms=200", "set.partition.assignment.strategy="+strategies[c.name])
		h.expectShared(classic)
		modern := h.start(newProtocol)
		h.cluster.AwaitConsumers(h.group, 2)
		h.expectShared(classic, modern)

		require.NoError(t, modern.Finish())
		h.cluster.AwaitMembers(h.group, 1)
		h.expectShared(classic)
		h.finish(classic)
	})
}

func TestConsumerProtocolPatterns(t *testing.T) {
	each(t, newProtocolClients, func(t *testing.T, c client) {
		h, prefix := newHandovers(t, c), programs.Name("logs")
		mode := map[string]string{java4.name: "match4", confluent.name: "consume"}[c.name]
		member := programs.Launch(t, c.driver(h.cluster, mode, "topic=^"+prefix+"-.*", "group="+h.group, "isolation=read_uncommitted", newProtocol))
		h.addToEachPartition() // of a topic that does not match
		h.cluster.AwaitConsumers(h.group, 1)
		var want []string
		for _, suffix := range []string{"-a", "-b"} {
			h.topic = prefix + suffix
			_, err := h.cluster.Admin.CreateTopic(h.cluster.Context(), partitions, -1, nil, h.topic)
			require.NoError(t, err)
			h.cluster.AwaitTopic(h.topic, partitions)
			want = slices.Concat(want, h.addToEachPartition())
			member.AwaitLines(len(want))
		}
		require.NoError(t, member.Finish())
		require.ElementsMatch(t, want, member.Lines())
	})
}
