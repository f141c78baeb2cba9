package node

import (
	"fmt"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/replica/metadata"
)

// createDefault makes a topic without naming a count, and returns its replication factor.
func (c *cluster) createDefault(name string) int {
	c.t.Helper()
	response := ask[*kmsg.CreateTopicsResponse](c, 1, &kmsg.CreateTopicsRequest{Version: 7, Topics: []kmsg.CreateTopicsRequestTopic{
		{Topic: name, NumPartitions: -1, ReplicationFactor: -1},
	}})
	require.NoError(c.t, kerr.ErrorForCode(response.Topics[0].ErrorCode))
	synctest.Wait()
	created := response.Topics[0]
	at := slices.IndexFunc(created.Configs, func(s kmsg.CreateTopicsResponseTopicConfig) bool { return s.Name == minISRName })
	require.Contains(c.t, c.described(kmsg.ConfigResourceTypeTopic, name, minISRName), *created.Configs[at].Value+" from")
	require.Len(c.t, c.state(name).Replicas, int(created.ReplicationFactor))
	return int(created.ReplicationFactor)
}

// described returns a setting as "VALUE from SOURCE".
func (c *cluster) described(kind kmsg.ConfigResourceType, resource, name string) string {
	c.t.Helper()
	response := ask[*kmsg.DescribeConfigsResponse](c, 1, &kmsg.DescribeConfigsRequest{
		Version: 4, IncludeSynonyms: true,
		Resources: []kmsg.DescribeConfigsRequestResource{{ResourceType: kind, ResourceName: resource, ConfigNames: []string{name}}},
	})
	setting := response.Resources[0].Configs[0]
	require.Equal(c.t, setting.Value, setting.ConfigSynonyms[0].Value)
	return fmt.Sprint(*setting.Value, " from ", setting.Source)
}

func (c *cluster) moveTo(topic string, replicas ...int32) {
	c.t.Helper()
	var request kadm.AlterPartitionAssignmentsReq
	request.Assign(topic, 0, replicas)
	results, err := c.admin.AlterPartitionAssignments(c.context(), request)
	require.NoError(c.t, err)
	require.NoError(c.t, results.Error())
	synctest.Wait()
}

func brokersAndAController(brokers int) []string {
	return append(slices.Repeat([]string{"broker"}, brokers), "controller")
}

func TestDefaultsFitTheNumberOfBrokers(t *testing.T) {
	for name, test := range map[string]struct {
		roles            []string
		replicas, minISR int
	}{
		"one node":                     {[]string{bothRoles}, 1, 1},
		"one broker and three voters":  {[]string{"broker", "controller", "controller", "controller"}, 1, 1},
		"two brokers and a tiebreaker": {[]string{bothRoles, bothRoles, "controller"}, 2, 1},
		"three nodes":                  {[]string{bothRoles, bothRoles, bothRoles}, 3, 2},
		"four brokers":                 {brokersAndAController(4), 3, 2},
	} {
		t.Run(name, func(t *testing.T) {
			withRoles(t, test.roles, nil, func(t *testing.T, c *cluster) {
				began := time.Now()
				require.Equal(t, test.replicas, c.createDefault(orders))
				require.Zero(t, time.Since(began))
				replicas, minISR := fmt.Sprint(test.replicas, " from DEFAULT_CONFIG"), fmt.Sprint(test.minISR, " from DYNAMIC_DEFAULT_BROKER_CONFIG")
				require.Equal(t, minISR, c.described(kmsg.ConfigResourceTypeTopic, orders, minISRName))
				require.Equal(t, minISR, c.described(kmsg.ConfigResourceTypeBroker, "1", minISRName))
				require.Equal(t, minISR, c.described(kmsg.ConfigResourceTypeBroker, "", minISRName))
				require.Equal(t, replicas, c.described(kmsg.ConfigResourceTypeBroker, "1", "default.replication.factor"))
				for _, topic := range internalTopics {
					require.NoError(t, c.nodes[1].internalTopics.Ensure(c.context(), topic))
					require.Len(t, c.state(topic).Replicas, test.replicas, topic)
				}
			})
		})
	}
}

func TestWhatIsSpelledOutIsHonoured(t *testing.T) {
	withRoles(t, brokersAndAController(3), []string{"default.replication.factor=1", "min.insync.replicas=1"}, func(t *testing.T, c *cluster) {
		require.Equal(t, 1, c.createDefault("single"))
		c.createTopic(orders, ledBy(1))
		require.Equal(t, "1 from DYNAMIC_DEFAULT_BROKER_CONFIG", c.described(kmsg.ConfigResourceTypeTopic, orders, minISRName))
		c.kill(2, 3)
		c.awaitISR(1)
		require.NoError(t, c.produceOnce(1, orders, -1, "a", nil))
		require.Empty(t, c.state(orders).ELR)
	})
}

func TestDefaultTopicOutlivesTheReplacementOfEachNode(t *testing.T) {
	withCluster(t, nil, func(t *testing.T, c *cluster) {
		c.createDefault(orders)
		load := c.startLoad()
		for id := range int32(3) {
			c.wipe(id + 1)
			load.runFor(10)
			c.start(id + 1)
			c.awaitISR(1, 2, 3)
		}
		load.finish()
	})
}

func TestDefaultMinimumKeepsEveryAcknowledgedRecordOnTwoReplicas(t *testing.T) {
	withRoles(t, brokersAndAController(3), nil, func(t *testing.T, c *cluster) {
		c.createTopic(orders, ledBy(1))
		c.createTopic("pair", []int32{1, 2})
		c.stop(3)
		require.NoError(t, c.produceOnce(1, orders, -1, "a", nil))
		c.stop(2)
		c.awaitISR(1)
		require.ErrorIs(t, c.produceOnce(1, orders, -1, "b", nil), kerr.NotEnoughReplicas)
		require.Equal(t, []int32{2}, c.state(orders).ELR)
		require.NoError(t, c.produceOnce(1, "pair", -1, "b", nil))
		require.Empty(t, c.state("pair").ELR)

		c.wipe(1)
		c.start(2)
		c.awaitLeader(2)
		require.Equal(t, []string{"a"}, c.entries(c.stored(2)))
	})
}

func TestAddedReplicasRaiseTheDefaultMinimumOnlyOnceTheyAreInSync(t *testing.T) {
	withRoles(t, brokersAndAController(3), nil, func(t *testing.T, c *cluster) {
		c.createTopic(orders, []int32{1})
		c.stop(2)
		c.stop(3)
		c.moveTo(orders, 1, 2, 3)
		require.True(t, c.state(orders).IsReassigning())
		require.NoError(t, c.produceOnce(1, orders, -1, "a", nil))

		c.start(2, 3)
		c.awaitISR(1, 2, 3)
		require.Equal(t, "2 from DYNAMIC_DEFAULT_BROKER_CONFIG", c.described(kmsg.ConfigResourceTypeTopic, orders, minISRName))
		c.stop(2)
		c.stop(3)
		require.ErrorIs(t, c.produceOnce(1, orders, -1, "b", nil), kerr.NotEnoughReplicas)

		c.moveTo(orders, 1)
		require.NoError(t, c.produceOnce(1, orders, -1, "c", nil))
	})
}

func TestTopicMadeWhileANodeIsDownGetsThreeReplicas(t *testing.T) {
	withCluster(t, nil, func(t *testing.T, c *cluster) {
		c.kill(3)
		c.await("it is fenced", func() bool { return c.nodes[1].Image().Broker(3).Fenced })
		require.Equal(t, metadata.FullReplicas, c.createDefault(orders))
		c.produce(orders, "a")
		c.start(3)
		c.awaitISR(1, 2, 3)
	})
}
