package client

import (
	"encoding/json"
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/klamm-io/klamm/broker/brokertest"
	"github.com/klamm-io/klamm/broker/health"
	"github.com/klamm-io/klamm/broker/tools"
	"github.com/klamm-io/klamm/broker/tools/doctor"
)

// brief is the default, under which a broker has five seconds to answer.
const brief = "--timeout=30s"

func (s shell) summary(args ...string) (c tools.ClusterSummary, status int) {
	o := s.run(append([]string{"cluster", "--json"}, args...)...)
	require.NoError(s, json.Unmarshal([]byte(o.out), &c), o.err)
	return c, o.status
}

func (s shell) awaitStatus(want health.Severity) {
	s.Helper()
	s.eventually(func(t *assert.CollectT) {
		c, _ := s.summary()
		assert.Equal(t, want, c.Health.Status, c.Health.Conditions)
	})
}

func TestNothingIsGreenWithoutAMajority(t *testing.T) {
	for name, lose := range map[string]func(*testing.T, *brokertest.Cluster){
		"all isolated": func(t *testing.T, c *brokertest.Cluster) { c.Isolate(t, 1, 2, 3) },
		"two killed":   func(t *testing.T, c *brokertest.Cluster) { c.Crash(t, 2, 3) },
	} {
		t.Run(name, func(t *testing.T) {
			s, cluster := newShell(t, brokertest.Brokers(3), brokertest.Topic("orders", 3))
			s.awaitStatus(health.OK)
			lose(t, cluster)
			o := s.run("doctor", brief)
			require.Equal(t, exitFindings, o.status, o.err)
			require.Regexp(t, `^CRITICAL  The cluster is without an active controller.*majority`, o.out)
			require.NotContains(t, o.out, "No problems")

			s.eventually(func(t *assert.CollectT) { // Links outlast a cut by some seconds.
				assert.Regexp(t, `Health +critical\nQuorum +the majority is lost: it takes 2 of the controllers \[1 2 3\], and at most 1`,
					s.run("cluster", brief).out)
			})
			c, status := s.summary(brief)
			require.Equal(t, exitUnreachable, status)
			require.NotZero(t, c.Offline)
			require.NotZero(t, c.UnderReplicated)
			require.Zero(t, c.States[health.StateOK])
			for _, b := range c.Brokers {
				require.NotEqual(t, tools.BrokerUp, b.State)
			}
			o = s.run("topic", "list", brief)
			require.Regexp(t, `orders .* (unknown|no answer)\n`, o.out)
			require.Equal(t, exitUnreachable, o.status)
		})
	}
}

// A Kafka too old for a report or a quorum is judged by what it does tell.
func TestHealthOfAnOldKafka(t *testing.T) {
	s, cluster := newShell(t, brokertest.Topic("orders", 1))
	cluster.Pretend(t, "2.6")
	require.Regexp(t, `Health +ok\nQuorum +a controller is active\n`, s.ok("cluster"))
}

func TestDoctorFindsRisksAndRefusals(t *testing.T) {
	s, cluster := newShell(t, brokertest.Brokers(3))
	summary := func(c health.Condition, args ...string) string { return s.examine(args...)[doctor.Kind(c)].Summary }
	s.ok("topic", "create", "single", "--partitions", "2", "--replicas", "1")
	s.reassign("single", []int32{1}, []int32{1})
	s.eventually(func(t *assert.CollectT) {
		assert.Contains(t, summary(health.EmptyBroker), "2 brokers without any replica")
	})
	require.Contains(t, summary(health.SingleReplica), `"single" has 2 partitions with a single replica`)

	s.ok("topic", "create", "lax", "--partitions", "1", "--replicas", "3", "--setting", "min.insync.replicas=1")
	require.Equal(t, doctor.Warning, s.finding(doctor.Kind(health.MinISROne), "lax").Severity)

	s.ok("topic", "create", "strict", "--partitions", "1", "--replicas", "3", "--setting", "min.insync.replicas=3")
	require.Empty(t, s.examine("strict"))
	cluster.Stop(t, 3)
	o := s.run("doctor")
	require.Equal(t, exitFindings, o.status)
	require.Contains(t, o.out, `CRITICAL  Topic "strict" has 1 partition with too few replicas in sync to take writes`)
	require.Contains(t, o.out, "1 broker down while holding replicas: node 3")
	require.Regexp(t, `strict .* refuses writes\n`, s.ok("topic", "list"))
}

// reassign gives each of a topic's first partitions these replicas.
func (s shell) reassign(topic string, replicas ...[]int32) {
	var request kadm.AlterPartitionAssignmentsReq
	for partition, brokers := range replicas {
		request.Assign(topic, int32(partition), brokers)
	}
	reply, err := kadm.NewClient(s.client()).AlterPartitionAssignments(s.Context(), request)
	require.NoError(s, err)
	require.NoError(s, reply.Error())
}

func TestAMoveIsToldAndIsNoAlarm(t *testing.T) {
	s, cluster := newShell(t, brokertest.Brokers(3))
	s.ok("topic", "create", "orders", "--partitions", "1", "--replicas", "2", "--setting", "min.insync.replicas=2")
	s.reassign("orders", []int32{1, 2})
	s.eventually(func(t *assert.CollectT) { assert.Equal(t, []int32{1, 2}, s.describe("orders").Partitions[0].Replicas) })
	s.fill("orders", 0, 10, 10)
	cluster.Stop(t, 3) // The move cannot end while its target is away.
	s.reassign("orders", []int32{1, 3})

	report := decode[doctor.Report](s, "doctor", "orders", "--watch=0")
	require.Empty(t, report.Findings)
	require.Equal(t, []string{`Topic "orders" has 1 partition being moved to other brokers`}, report.Notes)
	require.Regexp(t, `orders +1 +2 .* moving\n`, s.ok("topic", "list"))
	require.Contains(t, s.ok("topic", "describe", "orders"), "moving, adding 3, removing 2\n")
	require.Contains(t, s.ok("cluster"), "NOTICE    The cluster has 1 partition being moved")
	require.Zero(t, decode[tools.ClusterSummary](s, "cluster").UnderReplicated)

	cluster.Restart(t, 3)
	s.awaitStatus(health.OK)
}

func TestLagThatCannotBeLearnedIsUnknown(t *testing.T) {
	s, cluster := newShell(t, brokertest.Brokers(3))
	s.ok("topic", "create", "orders", "--partitions", "2", "--replicas", "1")
	s.reassign("orders", []int32{1}, []int32{3})
	s.eventually(func(t *assert.CollectT) {
		assert.Regexp(t, `\n0 +1 +1 .*\n1 +3 +3 `, s.ok("topic", "describe", "orders"))
	})
	s.fill("orders", 0, 1000, 1, "-p", "1")
	s.ok("group", "seek", "billing", "--topic", "orders", "--to", "start")
	require.Regexp(t, `billing .* 1,000 +orders`, s.ok("group", "list"))

	leave := s.join("orders", kgo.ConsumerGroup("silent"), kgo.DisableAutoCommit())
	silent := s.awaitGroup("silent", func(g tools.Group) bool { return len(g.Offsets) == 2 })
	require.EqualValues(t, tools.Unknown, silent.Lag, "it has never committed")
	require.Zero(t, silent.Offsets[0].Lag, "an empty partition has nothing to read")
	require.Regexp(t, `Lag +unknown\n`, s.ok("group", "describe", "silent"))
	leave()

	s.fill("orders", 0, 7, 1, "-p", "0")
	cluster.Stop(t, 3)
	billing := s.awaitGroup("billing", func(g tools.Group) bool { return g.KnownLag == 7 })
	require.EqualValues(t, tools.Unknown, billing.Lag)
	require.Regexp(t, `billing .* at least 7 +orders`, s.ok("group", "list"))
}

func TestGroupsWithoutACoordinatorAreNotSaidToBeGone(t *testing.T) {
	s, cluster := newShell(t, brokertest.Brokers(3), brokertest.Topic("orders", 1),
		brokertest.Setting("offsets.topic.replication.factor", "1"), brokertest.Setting("offsets.topic.num.partitions", "1"))
	s.ok("group", "seek", "billing", "--topic", "orders", "--to", "start")
	coordinator := decode[tools.Group](s, "group", "describe", "billing").Coordinator
	s.address = cluster.Addrs()[coordinator%3]
	cluster.Stop(t, int(coordinator))
	s.fails(exitUnreachable, "some groups may be missing", "group", "list")
	s.fails(exitUnreachable, "some groups may be missing", "group", "describe", "billing")
	var report doctor.Report
	require.NoError(t, json.Unmarshal([]byte(s.run("doctor", "--json", "--watch=0").out), &report))
	require.Contains(t, fmt.Sprint(report.Skipped), "some groups may be missing")
}
