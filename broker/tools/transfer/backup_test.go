package transfer_test

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/broker/brokertest"
	"github.com/klamm-io/klamm/broker/tools/transfer"
)

var withACLs = []brokertest.Option{
	brokertest.Setting("authorizer.class.name", "org.apache.kafka.metadata.authorizer.StandardAuthorizer"),
	brokertest.Setting("allow.everyone.if.no.acl.found", "true"),
	brokertest.Setting("listener.security.protocol.map", "PLAINTEXT:PLAINTEXT,CONTROLLER:PLAINTEXT"),
}

// varied has a log of every shape, and all that goes with logs.
func varied(t *testing.T) *site {
	s := start(t, append(withACLs,
		brokertest.Setting("log.retention.hours", "1000"), brokertest.Setting("log.cleaner.backoff.ms", "100"))...)
	s.create("trimmed", 4, "segment.ms", "123456")
	for partition := range int32(2) {
		put(t, s.client, "trimmed", partition, "a", "b", "c")
	}
	oneBatch := s.connect(kgo.ProducerLinger(time.Second), kgo.ProducerBatchCompression(kgo.ZstdCompression()))
	long := []byte(strings.Repeat("x", 100))
	require.NoError(t, oneBatch.ProduceSync(t.Context(),
		&kgo.Record{Topic: "trimmed", Partition: 2, Value: long}, &kgo.Record{Topic: "trimmed", Partition: 2, Value: long}).FirstErr())
	s.trim("trimmed", 0, 2)
	s.trim("trimmed", 1, 3)
	s.trim("trimmed", 2, 1)

	s.create("compacted", 1, "cleanup.policy", "compact", "internal.segment.bytes", "100", "min.cleanable.dirty.ratio", "0")
	put(t, s.client, "compacted", 0, "a1", "b1", "a2", "c1", "c2", "a3", "d1")
	s.create("paid", 1)
	s.begin("one", "paid", "kept")(kgo.TryCommit)
	s.begin("two", "paid", "dropped")(kgo.TryAbort)
	time.Sleep(time.Second)
	require.Equal(t, []string{"1=b1", "4=c2", "5=a3", "6=d1"}, s.read("compacted", 0))

	s.commit("billing", "trimmed", 2)
	s.commit("ahead", "paid", 1000)
	_, err := s.admin.AlterShareGroupOffsets(t.Context(), "workers", at("compacted", 0, 4))
	require.NoError(t, err)
	_, err = s.admin.CreateACLs(t.Context(), kadm.NewACLs().Topics("secret").Allow("User:reader").AllowHosts("*").
		Operations(kadm.OpRead).ResourcePatternType(kadm.ACLPatternPrefixed))
	require.NoError(t, err)
	_, err = s.admin.AlterClientQuotas(t.Context(), []kadm.AlterClientQuotaEntry{{
		Entity: kadm.ClientQuotaEntity{{Type: "client-id", Name: new("greedy")}},
		Ops:    []kadm.AlterClientQuotaOp{{Key: "producer_byte_rate", Value: 1000}, {Key: "request_percentage", Value: 2.5}},
	}})
	require.NoError(t, err)
	_, err = s.admin.AlterUserSCRAMs(t.Context(), nil,
		[]kadm.UpsertSCRAM{{User: "reader", Mechanism: kadm.ScramSha256, Iterations: 4096, Password: "secret"}})
	require.NoError(t, err)
	return s
}

func requireVaried(t *testing.T, source, target *site, report transfer.Report) {
	for partition := range int32(4) {
		requireSame(t, source, target, "trimmed", partition)
	}
	requireSame(t, source, target, "compacted", 0)
	requireSame(t, source, target, "paid", 0)
	require.Equal(t, []string{"0=kept"}, target.read("paid", 0))
	require.Equal(t, "123456", target.setting("trimmed", "segment.ms"))
	require.Equal(t, "3600000000", target.setting("trimmed", "retention.ms"), "the source's default")
	require.Empty(t, target.setting("trimmed", "klamm.import.source"))

	require.Equal(t, kadm.Offset{At: 2, LeaderEpoch: -1, Metadata: "note"}, bare(target.offset("billing", "trimmed")))
	require.EqualValues(t, 4, target.offset("ahead", "paid").At)
	shares, err := target.admin.DescribeShareGroupOffsets(t.Context(), "workers")
	require.NoError(t, err)
	require.EqualValues(t, 4, shares["workers"].Offsets["compacted"][0].StartOffset)

	acls, err := target.admin.DescribeACLs(t.Context(),
		kadm.NewACLs().AnyResource().Allow().AllowHosts().Operations(kadm.OpAny).ResourcePatternType(kadm.ACLPatternAny))
	require.NoError(t, err)
	require.Equal(t, "secret", acls[0].Described[0].Name)
	quotas, err := target.admin.DescribeClientQuotas(t.Context(), false, nil)
	require.NoError(t, err)
	require.Equal(t, kadm.ClientQuotaValues{{Key: "producer_byte_rate", Value: 1000}, {Key: "request_percentage", Value: 2.5}}, quotas[0].Values)
	require.Equal(t, []int{3, 6, 3, 1, 1}, []int{report.Topics, report.Partitions, report.Groups, report.ACLs, report.Quotas})
	require.Contains(t, strings.Join(report.Notes, "\n"), "must be created anew: reader")

	// The target's first producer has the id that the source's first had, and begins its sequence anew.
	put(t, target.client, "trimmed", 0, "new")
	put(t, target.client, "trimmed", 1, "new")
	require.Equal(t, []string{"2=c", "3=new"}, target.read("trimmed", 0))
	require.Equal(t, []string{"3=new"}, target.read("trimmed", 1))
}

func bare(o kadm.Offset) kadm.Offset {
	return kadm.Offset{At: o.At, LeaderEpoch: o.LeaderEpoch, Metadata: o.Metadata}
}

func TestRestoreKeepsEverything(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		source, target := varied(t), start(t, append(withACLs, brokertest.Brokers(3))...)
		path, _ := source.backup(transfer.BackupOptions{})
		report, err := target.restore(t.Context(), path, transfer.RestoreOptions{Replicas: 3})
		require.NoError(t, err)

		// Every replica has it all, and has it after a crash.
		target.Crash(t, 1, 2, 3)
		target.Restart(t, 1, 2, 3)
		for id := 1; id <= 3; id++ {
			for _, topic := range []string{"trimmed", "compacted"} {
				target.MoveLeader(t, topic, 0, id)
				requireSame(t, source, target, topic, 0)
			}
		}
		requireVaried(t, source, target, report)

		_, err = target.restore(t.Context(), path, transfer.RestoreOptions{})
		require.ErrorContains(t, err, "has records in compacted, paid, trimmed")
	})
}

func TestOpenTransactionIsAbortedByRestore(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		source, target := start(t, brokertest.Topic("paid", 1)), start(t)
		source.begin("slow", "paid", "open")
		source.begin("quick", "paid", "behind it")(kgo.TryCommit)
		path, _ := source.backup(transfer.BackupOptions{})
		_, err := target.restore(t.Context(), path, transfer.RestoreOptions{})
		require.NoError(t, err)
		target.begin("slow", "paid", "later")(kgo.TryCommit)
		require.Equal(t, []string{"1=behind it", "4=later"}, target.read("paid", 0))
	})
}

// ledger commits transactions until it is stopped. Each writes its number to all three
// partitions of a topic, and commits that as its group's offset.
func ledger(s *site, name string, pause time.Duration) (stop func()) {
	ctx, producer := s.t.Context(), s.connect(kgo.TransactionalID(name))
	running, cancel := context.WithCancel(ctx)
	id := must(s.admin.ListTopics(ctx, "ledger"))["ledger"].ID
	transact := func(n int64) error {
		if err := producer.BeginTransaction(); err != nil {
			return err
		}
		for partition := range int32(3) {
			r := &kgo.Record{Topic: "ledger", Partition: partition, Key: []byte(name), Value: strconv.AppendInt(nil, n, 10)}
			if err := producer.ProduceSync(ctx, r).FirstErr(); err != nil {
				return err
			}
		}
		pid, epoch, _ := producer.ProducerID(ctx)
		reply, err := (&kmsg.TxnOffsetCommitRequest{
			TransactionalID: name, Group: name, ProducerID: pid, ProducerEpoch: epoch, Generation: -1,
			Topics: []kmsg.TxnOffsetCommitRequestTopic{{
				Topic: "ledger", TopicID: id, Partitions: []kmsg.TxnOffsetCommitRequestTopicPartition{{Offset: n}},
			}},
		}).RequestWith(ctx, producer)
		if err != nil || reply.Topics[0].Partitions[0].ErrorCode != 0 {
			return fmt.Errorf("committing an offset: %+v: %w", reply, err)
		}
		time.Sleep(pause)
		return producer.EndTransaction(ctx, kgo.TryCommit)
	}
	s.commit(name, "ledger", 0)
	var done sync.WaitGroup
	done.Go(func() {
		for n := int64(1); running.Err() == nil && assert.NoError(s.t, transact(n)); n++ {
		}
	})
	return func() { cancel(); done.Wait() }
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func TestBackupUnderTransactionalLoad(t *testing.T) {
	for name, patience := range map[string]time.Duration{"quiet for all": time.Minute, "producer by producer": 0} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) { testBackupUnderLoad(t, patience) })
		})
	}
}

func testBackupUnderLoad(t *testing.T, patience time.Duration) {
	source := start(t, brokertest.Brokers(3), brokertest.Topic("ledger", 3))
	// One broker's ends are read later than the others', so commits fall in between.
	source.Inject(t, brokertest.Fault{API: "ListOffsets", Broker: 2, Delay: 20 * time.Millisecond})
	producers := []string{"p", "q", "r"}
	var stops []func()
	for i, name := range producers {
		stops = append(stops, ledger(source, name, time.Duration(53+14*i)*time.Millisecond))
	}
	for _, name := range producers { // a first transaction takes as long as its client backs off
		for source.offset(name, "ledger").At < 1 && !t.Failed() {
			time.Sleep(10 * time.Millisecond)
		}
	}
	var paths []string
	for range 4 {
		time.Sleep(111 * time.Millisecond)
		file := must(os.Create(filepath.Join(t.TempDir(), "backup")))
		_, err := transfer.BackupWithin(t.Context(), source.client, file, transfer.BackupOptions{}, patience)
		require.NoError(t, err)
		require.NoError(t, file.Close())
		paths = append(paths, file.Name())
	}
	for _, stop := range stops {
		stop()
	}
	for _, path := range paths {
		target := start(t, brokertest.Restore(path))
		var counts [3]map[string]int64
		for partition := range int32(3) {
			counts[partition] = map[string]int64{}
			for _, r := range target.committed("ledger", partition) {
				counts[partition][string(r.Key)]++
				require.Equal(t, fmt.Sprint(counts[partition][string(r.Key)]), string(r.Value))
			}
			require.Subset(t, source.read("ledger", partition), target.read("ledger", partition))
			require.Equal(t, counts[0], counts[partition], "a transaction is half there")
		}
		require.NotEmpty(t, counts[0])
		for _, name := range producers {
			if offset := target.offset(name, "ledger").At; patience > 0 {
				require.Equal(t, counts[0][name], offset)
			} else {
				require.LessOrEqual(t, offset, counts[0][name])
			}
		}
	}
}

func TestSliceBecomesAFixture(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		source := start(t, brokertest.Topic("orders", 2), brokertest.Topic("order-secrets", 1), brokertest.Topic("other", 1))
		put(t, source.client, "orders", 0, "old")
		put(t, source.client, "orders", 1, "old")
		source.commit("billing", "orders", 0)
		source.commit("elsewhere", "other", 0)
		time.Sleep(time.Minute)
		put(t, source.client, "orders", 0, "new")
		path, report := source.backup(transfer.BackupOptions{Filter: transfer.Filter{
			Topics: []string{"order*"}, Excluded: []string{"*secrets"}, Since: time.Now().Add(-time.Second),
		}})
		require.Equal(t, []int{1, 1}, []int{report.Topics, report.Groups})

		fixture := start(t, brokertest.Restore(path), brokertest.Topic("orders", 1))
		put(t, fixture.client, "orders", 0, "from the test")
		fixture.Reset(t)
		fixture.client = fixture.connect()
		fixture.admin = kadm.NewClient(fixture.client)
		require.Equal(t, []string{"1=new"}, fixture.read("orders", 0))
		require.Equal(t, "1 1 1", fmt.Sprint(fixture.bounds("orders", 1)))
		require.EqualValues(t, 1, fixture.offset("billing", "orders").At)
		require.Equal(t, "-1", fixture.setting("orders", "retention.ms"))
	})
}

func TestOldBackupDoesNotExpireAtOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		source := start(t, brokertest.Topic("brief", 1), brokertest.TopicSetting("brief", "retention.ms", "5000"))
		put(t, source.client, "brief", 0, "a")
		path, _ := source.backup(transfer.BackupOptions{})
		time.Sleep(time.Minute)
		target := start(t, brokertest.Setting("log.retention.check.interval.ms", "100"))
		report, err := target.restore(t.Context(), path, transfer.RestoreOptions{})
		require.NoError(t, err)
		require.Contains(t, report.Notes[0], "older than the retention of brief")
		time.Sleep(time.Second)
		require.Equal(t, []string{"0=a"}, target.read("brief", 0))
	})
}

// The restore is cut off at each of its writes in turn, the closing ones too.
func TestRestoreGoesOnAfterAnyInterruption(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		source := start(t, brokertest.Topic("paid", 1))
		source.begin("slow", "paid", "open")
		put(t, source.client, "paid", 0, "a", "b")
		path, _ := source.backup(transfer.BackupOptions{})
		for writes := 1; writes <= 3; writes++ {
			target := start(t)
			ctx, cancel := context.WithCancel(t.Context())
			patient := target.client
			target.client = target.connect(kgo.WithHooks(&afterWrites{writes, cancel}))
			_, err := target.restore(ctx, path, transfer.RestoreOptions{})
			require.ErrorIs(t, err, context.Canceled)
			target.client = patient
			_, err = target.restore(t.Context(), path, transfer.RestoreOptions{})
			require.NoError(t, err)
			put(t, target.client, "paid", 0, "c")
			require.Equal(t, []string{"1=a", "2=b", "4=c"}, target.read("paid", 0))
		}
	})
}

type afterWrites struct {
	left int
	do   func()
}

func (h *afterWrites) OnBrokerRead(_ kgo.BrokerMetadata, key int16, _ int, _, _ time.Duration, _ error) {
	if key == kmsg.Produce.Int16() {
		if h.left--; h.left == 0 {
			h.do()
		}
	}
}

// The file has offsets above 2³², a setting that Klamm lacks, and more replicas than there are brokers.
func TestVersion1Restores(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		target := start(t, brokertest.Brokers(2))
		report, err := target.restore(t.Context(), "testdata/version1.klamm", transfer.RestoreOptions{})
		require.NoError(t, err)
		require.Contains(t, report.Notes[0], "3 replicas get 2")
		require.Contains(t, report.Notes[1], "Left out confluent.x of orders")
		target.Crash(t, 1, 2)
		target.Restart(t, 1, 2)
		for id := 1; id <= 2; id++ {
			target.MoveLeader(t, "orders", 0, id)
			require.Equal(t, []string{"5000000000=value"}, target.read("orders", 0))
			require.Equal(t, "4999999990 5000000001 5000000001", fmt.Sprint(target.bounds("orders", 0)))
		}
		require.EqualValues(t, 5_000_000_000, target.offset("billing", "orders").At)
	})
}
