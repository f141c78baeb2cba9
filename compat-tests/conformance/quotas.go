package conformance

import (
	"fmt"
	"hash/crc32"
	"slices"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/compat-tests/conformance/suite"
)

func init() {
	add("quotas",
		suite.Wire("of every kind are set together", everyKindOfQuotaIsKept, kmsg.AlterClientQuotas, kmsg.DescribeClientQuotas),
		suite.Wire("of an address are kept", addressQuotasAreKept, kmsg.AlterClientQuotas, kmsg.DescribeClientQuotas),
		suite.Wire("must suit their entity", quotasMustSuitTheirEntity, kmsg.AlterClientQuotas),
		suite.Wire("refuse mutations over the rate", mutationsAreRefused).Alone(),
		suite.Wire("slow old mutations down", oldMutationsAreSlowed).Alone(),
		suite.Wire("throttle request time", requestTimeIsThrottled).Alone(),
	)
	add("configs",
		suite.Wire("limits on connections can be changed", connectionLimitsAreDynamic).Alone(),
		suite.Wire("a setting without effect can be changed", ignoredSettingsAreDynamic),
	)
}

type quotaOp = kmsg.AlterClientQuotasRequestEntryOp

// setQuota returns once the quota shows, and removes it at the end of the case.
func setQuota(t *suite.T, kind, name string, ops ...quotaOp) []kmsg.DescribeClientQuotasResponseEntryValue {
	entity := quotaEntity{{Type: kind, Name: &name}}
	describe := describeQuotas(true, kmsg.DescribeClientQuotasRequestComponent{EntityType: kind, Match: &name})
	suite.OK(t, alterQuota(entity, ops...))
	t.Cleanup(func() {
		removals := slices.Clone(ops)
		for i := range removals {
			removals[i].Remove = true
		}
		suite.OK(t, alterQuota(entity, removals...))
		t.Await("the quota is gone", func() bool { return len(suite.OK(t, describe).Entries) == 0 })
	})
	t.Await("the quota shows", func() bool { return len(suite.OK(t, describe).Entries) == 1 })
	return suite.OK(t, describe).Entries[0].Values
}

func everyKindOfQuotaIsKept(t *suite.T) {
	require.ElementsMatch(t, []kmsg.DescribeClientQuotasResponseEntryValue{
		{Key: "producer_byte_rate", Value: 1e6}, {Key: "request_percentage", Value: 12.5}, {Key: "controller_mutation_rate", Value: 0.25},
	}, setQuota(t, "user", t.Name("u"), quotaOp{Key: "producer_byte_rate", Value: 1e6},
		quotaOp{Key: "request_percentage", Value: 12.5}, quotaOp{Key: "controller_mutation_rate", Value: 0.25}))
}

// unusedAddress is from the range for documentation, and differs between the cases that run together.
func unusedAddress(t *suite.T) string {
	sum := crc32.ChecksumIEEE([]byte(t.Name("a")))
	return fmt.Sprintf("2001:db8:0:0:0:0:%x:%x", sum>>16, sum&0xffff)
}

func addressQuotasAreKept(t *suite.T) {
	t.Varies(`\.Entity\[`) // the address
	require.Equal(t, []kmsg.DescribeClientQuotasResponseEntryValue{{Key: "connection_creation_rate", Value: 20}},
		setQuota(t, "ip", unusedAddress(t), quotaOp{Key: "connection_creation_rate", Value: 20}))
}

func quotasMustSuitTheirEntity(t *suite.T) {
	user, address := quotaEntity{{Type: "user", Name: new(t.Name("u"))}}, quotaEntity{{Type: "ip", Name: new("192.0.2.1")}}
	connections := quotaOp{Key: "connection_creation_rate", Value: 5}
	for _, req := range []*kmsg.AlterClientQuotasRequest{
		alterQuota(user, connections),
		alterQuota(slices.Concat(user, address), connections),
		alterQuota(address, quotaOp{Key: "request_percentage", Value: 5}),
		alterQuota(address, quotaOp{Key: connections.Key, Value: 1.5}),
		alterQuota(address, quotaOp{Key: connections.Key, Value: 1 << 31}),
		alterQuota(quotaEntity{{Type: "ip", Name: new("[1::2::3]")}}, connections),
		alterQuota(user, quotaOp{Key: "request_percentage"}),
		alterQuota(user, quotaOp{Key: "controller_mutation_rate", Value: -1}),
	} {
		suite.Fails(t, req, kerr.InvalidRequest)
	}
}

// The meter outlives the quota, so each run has a client id of its own.
func dialWithQuota(t *suite.T, op quotaOp) *suite.Conn {
	t.Varies(`\.ThrottleMillis$`)
	c := t.Dial()
	c.ClientID = t.Name("c")
	setQuota(t, "client-id", c.ClientID, op)
	return c
}

func mutationsAreRefused(t *suite.T) {
	topic := t.Topic(1)
	c := dialWithQuota(t, quotaOp{Key: "controller_mutation_rate", Value: 0.001})
	require.Zero(t, suite.OK(c, suite.CreatePartitions(topic.Name, 2)).ThrottleMillis)
	t.AwaitTopic(topic.Name, 2)

	refused := suite.Fails(c, suite.CreateTopic(t.Name("t"), 1, 1), kerr.ThrottlingQuotaExceeded)
	require.InDelta(t, 950_000, refused.ThrottleMillis, 40_000) // 1,000 s for a partition, less a burst of 11
	again := func() *suite.Conn {                               // Kafka reads no more from a connection that it has throttled
		fresh := t.Dial()
		fresh.ClientID = c.ClientID
		return fresh
	}
	suite.Fails(again(), suite.CreatePartitions(topic.Name, 3), kerr.ThrottlingQuotaExceeded)
	suite.Fails(again(), suite.DeleteTopics(topic.Name), kerr.ThrottlingQuotaExceeded)
	suite.Fails(again(), suite.CreateTopic(topic.Name, 1, 1), kerr.TopicAlreadyExists)
}

func oldMutationsAreSlowed(t *suite.T) {
	topic := t.Topic(1)
	c := dialWithQuota(t, quotaOp{Key: "controller_mutation_rate", Value: 0.001})
	require.InDelta(t, 950_000, suite.SendAt(c, 2, suite.CreatePartitions(topic.Name, 2)).OK().ThrottleMillis, 40_000)
}

func requestTimeIsThrottled(t *suite.T) {
	c, topic := dialWithQuota(t, quotaOp{Key: "request_percentage", Value: 0.00001}), t.Topic(1)
	t.Await("the client is throttled", func() bool { return suite.OK(c, suite.Metadata(topic.Name)).ThrottleMillis == 1000 })
}

func connectionLimitsAreDynamic(t *suite.T) {
	for _, name := range []string{"max.connections", "max.connections.per.ip", "max.connection.creation.rate"} {
		value := func() string {
			return *suite.OK(t, suite.DescribeConfigs(brokerResource, homeName(t), name)).Resources[0].Configs[0].Value
		}
		t.Cleanup(func() {
			suite.OK(t, suite.IncrementalAlterConfigs(brokerResource, homeName(t), opDelete, name))
			t.Await("the limit is gone", func() bool { return value() != "100000" })
		})
		suite.OK(t, suite.IncrementalAlterConfigs(brokerResource, homeName(t), opSet, name+"=100000"))
		t.Await("the limit shows", func() bool { return value() == "100000" })
	}
}

func ignoredSettingsAreDynamic(t *suite.T) {
	for _, setting := range []string{"metric.reporters=org.apache.kafka.common.metrics.JmxReporter", "sasl.login.refresh.buffer.seconds=60"} {
		trial := suite.IncrementalAlterConfigs(brokerResource, homeName(t), opSet, setting)
		trial.ValidateOnly = true
		suite.OK(t, trial)
	}
	suite.Fails(t, suite.IncrementalAlterConfigs(brokerResource, homeName(t), opSet, "queued.max.requests=5"), kerr.InvalidRequest)
}
