package transfer_test

import (
	"context"
	"fmt"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/klamm-io/klamm/broker/brokertest"
	"github.com/klamm-io/klamm/broker/tools/transfer"
)

func TestImportKeepsEverything(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		source, target := varied(t), start(t, withACLs...)
		report, err := target.importFrom(source, transfer.ImportOptions{})
		require.NoError(t, err)
		requireVaried(t, source, target, report)
	})
}

func TestFollowThroughCrashesOnBothSides(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		source := start(t, brokertest.Brokers(3), brokertest.Topic("orders", 3))
		target := start(t, brokertest.Brokers(3))
		stop := target.follow(source)
		for id := 1; id <= 3; id++ {
			for _, crashing := range []*site{source, target} {
				crashing.Crash(t, id)
				for partition := range int32(3) {
					put(t, source.client, "orders", partition, fmt.Sprint(id), "more")
				}
				source.begin("payer", "orders", "paid")(id != 2)
				time.Sleep(time.Second)
				crashing.Restart(t, id)
			}
		}
		source.create("late", 1)
		must(source.admin.UpdatePartitions(t.Context(), 4, "orders"))
		settle()
		put(t, source.connect(), "orders", 3, "grown")
		put(t, source.client, "late", 0, "created")
		source.trim("orders", 1, 5)
		time.Sleep(20 * time.Second)
		for partition := range int32(4) {
			requireSame(t, source, target, "orders", partition)
		}
		requireSame(t, source, target, "late", 0)

		_, err := target.importFrom(source, transfer.ImportOptions{})
		require.NoError(t, err)
		time.Sleep(10 * time.Second)
		require.NoError(t, stop(), "it ends by itself after the cut-over")
	})
}

func TestTopicTakesNoOtherWritesUntilTheCutOver(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		source, target := start(t, brokertest.Topic("orders", 1)), start(t)
		put(t, source.client, "orders", 0, "a")
		require.ErrorIs(t, target.follow(source)(), context.Canceled)

		early := &kgo.Record{Topic: "orders", Value: []byte("early")}
		require.ErrorIs(t, target.connect().ProduceSync(t.Context(), early).FirstErr(), kerr.PolicyViolation)
		producer := target.connect(kgo.TransactionalID("early"))
		require.NoError(t, producer.BeginTransaction())
		require.ErrorIs(t, producer.ProduceSync(t.Context(), early).FirstErr(), kerr.PolicyViolation)
		require.NoError(t, producer.EndTransaction(t.Context(), kgo.TryAbort))
		time.Sleep(time.Second)
		require.Equal(t, "CompleteAbort", must(target.admin.ListTransactions(t.Context(), nil, nil))["early"].State)

		put(t, source.client, "orders", 0, "b")
		_, err := target.importFrom(source, transfer.ImportOptions{})
		require.NoError(t, err)
		put(t, target.client, "orders", 0, "c")
		require.Equal(t, []string{"0=a", "1=b", "2=c"}, target.read("orders", 0))
	})
}

func TestSourceTrimmedDuringAnInterruption(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		source, target := start(t, brokertest.Topic("orders", 1)), start(t)
		end := source.begin("payer", "orders", "its marker is never seen")
		require.ErrorIs(t, target.follow(source)(), context.Canceled)
		end(kgo.TryCommit)
		put(t, source.client, "orders", 0, "gone", "kept")
		source.trim("orders", 0, 3)
		_, err := target.importFrom(source, transfer.ImportOptions{})
		require.NoError(t, err)
		require.Equal(t, []string{"3=kept"}, target.read("orders", 0))
	})
}

func TestCutOverWaitsForTheSourceToRest(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		source, target := start(t, brokertest.Topic("orders", 1)), start(t)
		late := time.AfterFunc(500*time.Millisecond, func() {
			source.client.Produce(t.Context(), &kgo.Record{Topic: "orders", Value: []byte("late")}, nil)
		})
		defer late.Stop()
		_, err := target.importFrom(source, transfer.ImportOptions{})
		require.ErrorIs(t, err, transfer.ErrSourceInUse)
		require.ErrorContains(t, err, "records keep arriving in orders")

		consumer := source.connect(kgo.ConsumerGroup("billing"), kgo.ConsumeTopics("orders"))
		require.NoError(t, consumer.CommitRecords(t.Context(), consumer.PollFetches(t.Context()).Records()...))
		_, err = target.importFrom(source, transfer.ImportOptions{})
		require.ErrorContains(t, err, "have members: billing")

		_, err = target.importFrom(source, transfer.ImportOptions{AllowsLive: true})
		require.NoError(t, err)
		require.EqualValues(t, 1, target.offset("billing", "orders").At)
		consumer.Close()
	})
}

func TestImportRefusals(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		source := start(t, brokertest.Topic("a", 1), brokertest.Topic("used", 1), brokertest.Topic("wide", 1))
		target := start(t, append(withACLs, brokertest.Topic("used", 1), brokertest.Topic("wide", 2))...)
		put(t, target.client, "used", 0, "mine")
		refuses := func(into, from *site, message string, topics ...string) {
			t.Helper()
			_, err := into.importFrom(from, transfer.ImportOptions{Filter: transfer.Filter{Topics: topics}})
			require.ErrorContains(t, err, message)
		}
		refuses(source, source, "the same cluster")
		refuses(target, source, `matches "typo"`, "a", "typo")
		refuses(target, source, "has records in used", "a", "used")
		refuses(target, source, "2 partitions on the target", "a", "wide")
		require.False(t, must(target.admin.ListTopics(t.Context())).Has("a"), "a refusal changes nothing")

		must(target.admin.CreateACLs(t.Context(), kadm.NewACLs().Clusters().Allow("User:root").AllowHosts("*").
			Operations(kadm.OpAlter).ResourcePatternType(kadm.ACLPatternLiteral)))
		refuses(target, source, "lacks ALTER", "a")
		refuses(target, start(t, brokertest.Topic("a", 1)), "partly filled from another source", "a")
	})
}

func TestSourceThatLosesCopiedRecordsIsNoticed(t *testing.T) {
	for name, replacements := range map[string][]string{"shorter": nil, "rewritten": {"x", "y"}} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				source := start(t, brokertest.Brokers(3), brokertest.Setting("min.insync.replicas", "1"))
				target := start(t)
				_, err := source.admin.CreateTopic(t.Context(), 1, 2,
					map[string]*string{"unclean.leader.election.enable": new("true")}, "orders")
				require.NoError(t, err)
				settle()
				replicas := must(source.admin.ListTopics(t.Context()))["orders"].Partitions[0].Replicas
				leader, follower := int(replicas[0]), int(replicas[1])
				put(t, source.client, "orders", 0, "a")
				source.Stop(t, follower)
				settle()
				put(t, source.client, "orders", 0, "lost")
				require.ErrorIs(t, target.follow(source)(), context.Canceled)

				source.Isolate(t, leader)
				source.Stop(t, leader)
				source.Restart(t, follower)
				time.Sleep(30 * time.Second)
				put(t, source.connect(), "orders", 0, replacements...)
				_, err = target.importFrom(source, transfer.ImportOptions{})
				require.ErrorContains(t, err, "has lost records of orders-0")
			})
		})
	}
}

func TestFollowThatSleptThroughTheCutOverLeavesTheTopicsOpen(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		source, target := start(t, brokertest.Topic("empty", 1)), start(t)
		failed, woken, ended := make(chan struct{}), make(chan struct{}), make(chan error)
		options := transfer.ImportOptions{Note: func(string) {
			close(failed)
			<-woken
		}}
		from := source.connect(kgo.RetryTimeout(time.Second))
		go func() { ended <- transfer.Follow(t.Context(), from, target.client, options) }()
		time.Sleep(time.Second)
		source.Crash(t, 1)
		<-failed
		source.Restart(t, 1)
		must(target.importFrom(source, transfer.ImportOptions{}))
		close(woken)
		require.NoError(t, <-ended)
		put(t, target.client, "empty", 0, "taken")
	})
}

func TestCutOverWaitsForAnOpenTransaction(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		source, target := start(t, brokertest.Topic("orders", 1)), start(t)
		end := source.begin("payer", "orders", "slow")
		_, err := target.importFrom(source, transfer.ImportOptions{})
		require.ErrorIs(t, err, transfer.ErrSourceInUse)
		require.ErrorContains(t, err, "a transaction is open in orders")
		end(kgo.TryCommit)
		must(target.importFrom(source, transfer.ImportOptions{}))
		require.Equal(t, []string{"0=slow"}, target.read("orders", 0))
	})
}
