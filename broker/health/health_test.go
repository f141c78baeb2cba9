package health

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kmsg"
)

func ids(numbers ...int32) []int32 { return numbers }

// healthy has three brokers, each with a replica of the one partition.
func healthy() *Cluster {
	c := &Cluster{
		Quorum: Quorum{Contact: InContact, Leader: 1, Voters: ids(1, 2, 3), InReach: ids(1, 2, 3)},
		Topics: []Topic{{"orders", []Partition{{Leader: 1, Replicas: ids(1, 2, 3), ISR: ids(1, 2, 3), MinISR: 2}}}},
	}
	for _, id := range ids(1, 2, 3) {
		c.Brokers = append(c.Brokers, Broker{ID: id, IsOffered: true, Contact: InContact, Replicas: 1})
	}
	return c
}

func TestJudge(t *testing.T) {
	full := &Report{NodeID: 2, Replicas: 1, Refusals: []string{"full"}, Unwritable: Partitions{"orders": {0}}}
	stalledAt := func(node int32) *Report {
		return &Report{NodeID: node, Replicas: 1, Stalled: Partitions{"orders": {0, 7, -1}, "gone": {0}}}
	}
	seen := map[Condition]bool{}
	for _, test := range []struct {
		name     string
		change   func(*Cluster, *Partition)
		problems string
		status   Severity
		state    State
	}{
		{"nothing", func(*Cluster, *Partition) {}, "", OK, StateOK},
		{"no quorum", func(c *Cluster, p *Partition) {
			c.Quorum.Contact, c.Quorum.InReach, c.Brokers[0].Contact, p.IsUnconfirmed = OutOfContact, ids(1), OutOfContact, true
		}, "no_quorum[]", Critical, StateUnknown},
		{"cut off", func(c *Cluster, _ *Partition) { c.Brokers[2].Contact, c.Quorum.InReach = OutOfContact, ids(1, 2) },
			"broker_cut_off[3]voter_down[3]", Critical, StateOK},
		{"silent", func(c *Cluster, p *Partition) { c.Brokers[0].IsSilent, p.IsUnheard = true, true },
			"broker_unreachable[1]", Critical, StateNoAnswer},
		{"offline", func(_ *Cluster, p *Partition) { p.Leader, p.ISR = NoNode, nil }, "offline_partitions[0]", Critical, StateOffline},
		{"down", func(c *Cluster, p *Partition) { c.Brokers, p.ISR = c.Brokers[:2], ids(1, 2) },
			"broker_down[3]under_replicated[0]", Warning, StateUnderReplicated},
		{"emptied and stopped", func(c *Cluster, _ *Partition) { c.Brokers = append(c.Brokers, Broker{ID: 4}) }, "", OK, StateOK},
		{"too few", func(_ *Cluster, p *Partition) { p.ISR, p.IsStalled = ids(1), true },
			"under_min_isr[0]under_replicated[0]", Critical, StateRefusing},
		{"a minimum above the replicas is capped", func(_ *Cluster, p *Partition) { p.MinISR = 5 }, "", OK, StateOK},
		{"full and in sync", func(c *Cluster, _ *Partition) { c.Hear(full) }, "writes_refused[0]storage_refusing[2]", Critical, StateRefusing},
		{"full and replaced", func(c *Cluster, p *Partition) { p.ISR = ids(1, 3); c.Hear(full) },
			"storage_refusing[2]under_replicated[0]", Warning, StateUnderReplicated},
		{"stalled", func(c *Cluster, _ *Partition) { c.Hear(stalledAt(1)) }, "writes_stalled[0]", Critical, StateStalled},
		{"stalled at a deposed leader", func(c *Cluster, _ *Partition) { c.Hear(stalledAt(2)) }, "", OK, StateOK},
		{"one replica", func(_ *Cluster, p *Partition) { p.Replicas, p.ISR, p.MinISR = ids(1), ids(1), 1 }, "single_replica[0]", Warning, StateOK},
		{"one replica on the only broker", func(c *Cluster, p *Partition) {
			c.Brokers, p.Replicas, p.ISR, p.MinISR = c.Brokers[:1], ids(1), ids(1), 1
		}, "", OK, StateOK},
		{"a minimum of one", func(_ *Cluster, p *Partition) { p.MinISR = 1 }, "min_isr_one[0]", Warning, StateOK},
		{"empty", func(c *Cluster, _ *Partition) { c.Brokers[0].Replicas, c.Brokers[2].Replicas = 2, 0 }, "empty_broker[3]", Warning, StateOK},
		{"empty with nothing to spread", func(c *Cluster, _ *Partition) { c.Brokers[2].Replicas = 0 }, "", OK, StateOK},
		{"moving", func(_ *Cluster, p *Partition) { p.ISR, p.Adding, p.Removing = ids(1, 2), ids(3), ids(2) }, "moving[0]", OK, StateMoving},
		{"a move hides no loss", func(_ *Cluster, p *Partition) { p.ISR, p.Adding = ids(1, 3), ids(3) },
			"under_replicated[0]moving[0]", Warning, StateUnderReplicated},
	} {
		c := healthy()
		p := &c.Topics[0].Partitions[0]
		test.change(c, p)
		verdict, problems := c.Judge(), ""
		for _, problem := range verdict {
			problems += fmt.Sprintf("%s%v", problem.Condition, problem.IDs)
			seen[problem.Condition] = true
		}
		require.Equal(t, test.problems, problems, test.name)
		require.Equal(t, test.status, verdict.Status(false), test.name)
		require.Equal(t, test.state, p.State(), test.name)
		require.NotEqual(t, OK, verdict.Status(true), "%s, with gaps", test.name)
	}
	require.Len(t, seen, len(Definitions()))
}

func TestReportTravelsWithoutHiddenTopics(t *testing.T) {
	require.True(t, AsksForReport(ReportRequest()))
	require.False(t, AsksForReport(kmsg.NewPtrDescribeClusterRequest()))
	response := kmsg.NewPtrDescribeClusterResponse()
	require.Nil(t, ReportIn(response))

	report := &Report{NodeID: 2, Stalled: Partitions{"open": {1}, "secret": {0}}, Unwritable: Partitions{"secret": {0}}}
	report.KeepTopics(func(topic string) bool { return topic == "open" })
	report.AddTo(response)
	require.Equal(t, &Report{NodeID: 2, Stalled: Partitions{"open": {1}}}, ReportIn(response))

	response.UnknownTags.Set(tagReport, []byte(`{"node": "x"`))
	require.Nil(t, ReportIn(response))
}
