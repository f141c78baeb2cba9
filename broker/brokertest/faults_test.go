package brokertest_test

import (
	"context"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/kversion"

	"github.com/klamm-io/klamm/broker/brokertest"
)

func TestALostReplyIsAppliedAndADisconnectIsNot(t *testing.T) {
	for _, c := range []struct {
		fault      brokertest.Fault
		idempotent bool
		stored     int64
	}{
		{brokertest.Fault{LoseReply: true}, true, 1},
		{brokertest.Fault{LoseReply: true}, false, 3},
		{brokertest.Fault{Disconnect: true}, false, 1},
		{brokertest.Fault{Error: "NOT_LEADER_OR_FOLLOWER"}, false, 1},
		{brokertest.Fault{Error: "NOT_ENOUGH_REPLICAS"}, true, 1},
	} {
		for _, brokers := range []int{1, 3} {
			inMemory(t, brokers, func(t *testing.T, cluster *brokertest.Cluster) {
				c.fault.API, c.fault.Times = "Produce", 2
				rule := cluster.Inject(t, c.fault)
				var options []kgo.Opt
				if !c.idempotent {
					options = append(options, kgo.DisableIdempotentWrite())
				}
				produce(t, connect(t, cluster, options...), 0, "once")
				require.Equal(t, 2, rule.Fired())
				require.Equal(t, []int64{c.stored, 0}, endOffsets(t, cluster), "%+v on %d", c, brokers)
			})
		}
	}
}

func TestAnErrorHitsOnlyItsPartitionOfAProduce(t *testing.T) {
	for _, versions := range []*kversion.Versions{kversion.V1_0_0(), kversion.Stable()} {
		inMemory(t, 1, func(t *testing.T, c *brokertest.Cluster) {
			client := connect(t, c, kgo.MaxVersions(versions), kgo.ProducerLinger(time.Second))
			c.Inject(t, brokertest.Fault{API: "Produce", Topic: "orders", Partition: new(1), Error: "87"})
			for _, result := range client.ProduceSync(within(t), &kgo.Record{Partition: 0}, &kgo.Record{Partition: 1}) {
				require.Equal(t, result.Record.Partition == 1, result.Err != nil)
			}
			require.Equal(t, []int64{1, 0}, endOffsets(t, c))
		})
	}
}

func TestAnErrorReachesAnIdlePartitionOfAFetchSession(t *testing.T) {
	inMemory(t, 1, func(t *testing.T, c *brokertest.Cluster) {
		producer, consumer := connect(t, c), connect(t, c, kgo.ConsumeTopics("orders"), kgo.FetchMaxWait(time.Second))
		produce(t, producer, 1, "before")
		require.Equal(t, []string{"before"}, poll(t, consumer, 1))
		time.Sleep(5 * time.Second) // its requests now name no partition

		rule := c.Inject(t, brokertest.Fault{API: "Fetch", Topic: "orders", Partition: new(0), Error: "TOPIC_AUTHORIZATION_FAILED", Times: 1})
		failures := consumer.PollFetches(within(t)).Errors()
		require.Len(t, failures, 1)
		require.Zero(t, failures[0].Partition)
		require.ErrorIs(t, failures[0].Err, kerr.TopicAuthorizationFailed)
		require.Equal(t, 1, rule.Fired())

		produce(t, producer, 0, "after")
		require.Equal(t, []string{"after"}, poll(t, consumer, 1))
	})
}

func TestAnErrorReachesAShareSession(t *testing.T) {
	inMemory(t, 1, func(t *testing.T, c *brokertest.Cluster) {
		producer, consumer := connect(t, c), connect(t, c, kgo.ShareGroup("workers"), kgo.ConsumeTopics("orders"), kgo.FetchMaxWait(time.Second))
		time.Sleep(15 * time.Second)
		produce(t, producer, 0, "before")
		require.Equal(t, []string{"before"}, poll(t, consumer, 1))

		rule := c.Inject(t, brokertest.Fault{API: "ShareFetch", Group: "workers", Topic: "orders", Partition: new(1), Error: "TOPIC_AUTHORIZATION_FAILED"})
		failures := consumer.PollFetches(within(t)).Errors()
		require.NotEmpty(t, failures)
		require.EqualValues(t, 1, failures[0].Partition)
		require.ErrorIs(t, failures[0].Err, kerr.TopicAuthorizationFailed)

		rule.Remove()
		produce(t, producer, 1, "after")
		for ctx := within(t); consumer.PollFetches(ctx).NumRecords() == 0; {
			require.NoError(t, ctx.Err())
		}
	})
}

func TestErrorsInMetadata(t *testing.T) {
	inMemory(t, 1, func(t *testing.T, c *brokertest.Cluster) {
		conn := dial(t, c, 1)
		c.Inject(t, brokertest.Fault{API: "Metadata", Topic: "orders", Partition: new(1), Error: "LEADER_NOT_AVAILABLE"})
		c.Inject(t, brokertest.Fault{Topic: "secret", Error: "TOPIC_AUTHORIZATION_FAILED"})

		secret := ask[*kmsg.MetadataResponse](t, conn, &kmsg.MetadataRequest{Version: 12, AllowAutoTopicCreation: true, Topics: []kmsg.MetadataRequestTopic{{Topic: new("secret")}}})
		require.Equal(t, kerr.TopicAuthorizationFailed.Code, secret.Topics[0].ErrorCode)
		require.Len(t, secret.Brokers, 1)

		all := ask[*kmsg.MetadataResponse](t, conn, &kmsg.MetadataRequest{Version: 12})
		require.Len(t, all.Topics, 1, "the refused topic was not created")
		first, second := all.Topics[0].Partitions[0], all.Topics[0].Partitions[1]
		require.Equal(t, []int32{0, 1, 5, -1}, []int32{int32(first.ErrorCode), first.Leader, int32(second.ErrorCode), second.Leader})
	})
}

func TestTheRestOfACommitIsStored(t *testing.T) {
	inMemory(t, 1, func(t *testing.T, c *brokertest.Cluster) {
		admin := kadm.NewClient(connect(t, c))
		c.Inject(t, brokertest.Fault{API: "OffsetCommit", Group: "billing", Topic: "orders", Partition: new(0), Error: "OFFSET_METADATA_TOO_LARGE"})
		var offsets kadm.Offsets
		offsets.AddOffset("orders", 0, 10, -1)
		offsets.AddOffset("orders", 1, 11, -1)
		require.NoError(t, admin.CommitAllOffsets(within(t), "other", offsets))
		committed, err := admin.CommitOffsets(within(t), "billing", offsets)
		require.NoError(t, err)
		require.ErrorIs(t, committed["orders"][0].Err, kerr.OffsetMetadataTooLarge)
		require.NoError(t, committed["orders"][1].Err)

		stored, err := admin.FetchOffsets(within(t), "billing")
		require.NoError(t, err)
		require.Len(t, stored["orders"], 1)
		require.EqualValues(t, 11, stored["orders"][1].At)
	})
}

func TestADelayHoldsOneClientBackUntilItsRuleGoes(t *testing.T) {
	inMemory(t, 1, func(t *testing.T, c *brokertest.Cluster) {
		rule := c.Inject(t, brokertest.Fault{API: "Produce", ClientID: "slow", Delay: 3 * time.Second})
		slow := connect(t, c, kgo.ClientID("slow"), kgo.ProducerLinger(0))
		took := func(client *kgo.Client) time.Duration {
			began := time.Now()
			produce(t, client, 0, "value")
			return time.Since(began).Truncate(time.Second)
		}
		require.Zero(t, took(connect(t, c)))
		require.Equal(t, 3*time.Second, took(slow))
		time.AfterFunc(time.Second, rule.Remove)
		require.Equal(t, time.Second, took(slow))
	})
}

func TestNoRuleHitsReplication(t *testing.T) {
	inMemory(t, 3, func(t *testing.T, c *brokertest.Cluster) {
		rule := c.Inject(t, brokertest.Fault{API: "Fetch", Disconnect: true})
		began := time.Now()
		produce(t, connect(t, c), 0, "a", "b", "c")
		require.Less(t, time.Since(began), time.Second)
		require.Zero(t, rule.Fired())
	})
}

func TestABadFaultFailsTheTestAndSaysWhy(t *testing.T) {
	c := brokertest.Start(t)
	for reason, f := range map[string]brokertest.Fault{
		"exactly one of Error":     {API: "Produce"},
		"needs exactly one":        {Disconnect: true, LoseReply: true},
		"no broker 2":              {Broker: 2, Disconnect: true},
		"did you mean OffsetFetch": {API: "OffsetFech", Disconnect: true},
		"the delay is -1000 ms":    {Delay: -time.Second},
	} {
		require.Contains(t, failureOf(func(t testing.TB) { c.Inject(t, f) }), reason)
	}
}

func TestPretend(t *testing.T) {
	inMemory(t, 3, func(t *testing.T, c *brokertest.Cluster) {
		handshake := func(version int16) *kmsg.ApiVersionsResponse {
			return ask[*kmsg.ApiVersionsResponse](t, dial(t, c, 1), &kmsg.ApiVersionsRequest{Version: version, ClientSoftwareName: "test", ClientSoftwareVersion: "1"})
		}
		features := func() map[string]int16 {
			levels := map[string]int16{}
			for _, f := range handshake(3).FinalizedFeatures {
				levels[f.Name] = f.MaxVersionLevel
			}
			return levels
		}
		for i, name := range []string{"0.11", "1.1", "2.3", "2.8", "3.9", "4.0"} {
			c.Pretend(t, name)
			release := kversion.FromString(map[bool]string{true: "0.11.0", false: name}[i == 0])
			for _, offered := range handshake(0).ApiKeys {
				highest, ok := release.LookupMaxKeyVersion(offered.ApiKey)
				require.True(t, ok && offered.MaxVersion == highest, "%s offers %+v", name, offered)
			}
			client := connect(t, c, kgo.TransactionalID(name), kgo.ConsumerGroup(name), kgo.ConsumeTopics("orders"), kgo.FetchIsolationLevel(kgo.ReadCommitted()))
			require.NoError(t, client.BeginTransaction())
			produce(t, client, 0, name)
			require.NoError(t, client.EndTransaction(within(t), kgo.TryCommit))
			require.Equal(t, name, poll(t, client, i+1)[i])
			client.Close()
		}
		require.Equal(t, map[string]int16{"metadata.version": 25, "kraft.version": 1, "group.version": 1, "transaction.version": 2}, features())

		c.Pretend(t, "2.8")
		require.Empty(t, features())
		_, err := dial(t, c, 1).Do(within(t), &kmsg.MetadataRequest{Version: 12})
		require.Error(t, err)
		require.NotErrorIs(t, err, context.DeadlineExceeded, "the connection is closed")

		c.Pretend(t, "")
		require.Contains(t, features(), "share.version")
	})
}
