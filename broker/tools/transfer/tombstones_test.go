package transfer_test

import (
	"context"
	"fmt"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/klamm-io/klamm/broker/brokertest"
	"github.com/klamm-io/klamm/broker/tools/transfer"
	"github.com/klamm-io/klamm/protocol/imported"
)

const tombstonesLast = 20 * time.Second

// compacting has the topic "table", with a segment for each batch and the key a.
func compacting(t *testing.T) *site {
	s := start(t, brokertest.Setting("log.cleaner.backoff.ms", "500"))
	s.create("table", 1, "cleanup.policy", "compact", "internal.segment.bytes", "100", "min.cleanable.dirty.ratio", "0",
		"delete.retention.ms", fmt.Sprint(tombstonesLast.Milliseconds()))
	put(t, s.client, "table", 0, "a1")
	return s
}

func (s *site) deleteKey(key string) {
	require.NoError(s.t, s.client.ProduceSync(s.t.Context(), &kgo.Record{Topic: "table", Key: []byte(key)}).FirstErr())
	put(s.t, s.client, "table", 0, "y1", "z1")
}

func (s *site) set(topic, name, value string) {
	must(s.admin.AlterTopicConfigs(s.t.Context(), []kadm.AlterConfig{{Name: name, Value: &value}}, topic))
	settle()
}

// requireCopiedAnew checks that the import keeps refusing until its advice is taken.
func requireCopiedAnew(t *testing.T, source, target *site) {
	for range 2 {
		_, err := target.importFrom(source, transfer.ImportOptions{})
		require.ErrorContains(t, err, "may have missed tombstones")
	}
	require.ErrorContains(t, target.follow(source)(), "may have missed tombstones")
	must(target.admin.DeleteTopics(t.Context(), "table"))
	_, err := target.importFrom(source, transfer.ImportOptions{})
	require.NoError(t, err)
	requireSame(t, source, target, "table", 0)
	require.Empty(t, target.setting("table", imported.LeaseSetting))
}

func TestImportThatMissedATombstoneFails(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		source, target := compacting(t), start(t)
		require.ErrorIs(t, target.follow(source)(), context.Canceled)
		source.deleteKey("a")
		time.Sleep(2 * tombstonesLast)
		require.Equal(t, []string{"2=y1", "3=z1"}, source.read("table", 0))
		source.set("table", "delete.retention.ms", "86400000") // too late
		requireCopiedAnew(t, source, target)
	})
}

func TestImportThatMissedAnAbortFails(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		source, target := compacting(t), start(t)
		producer := source.connect(kgo.TransactionalID("payer"))
		require.NoError(t, producer.BeginTransaction())
		put(t, producer, "table", 0, "never")
		require.ErrorIs(t, target.follow(source)(), context.Canceled)
		require.NoError(t, producer.EndTransaction(t.Context(), kgo.TryAbort))
		require.NoError(t, producer.BeginTransaction())
		put(t, producer, "table", 0, "paid")
		require.NoError(t, producer.EndTransaction(t.Context(), kgo.TryCommit))
		time.Sleep(2 * tombstonesLast)
		requireCopiedAnew(t, source, target)
	})
}

func TestImportGoesOnAfterAHarmlessPause(t *testing.T) {
	for name, pause := range map[string]func(source, target *site){
		"long, with nothing removed": func(source, _ *site) {
			put(source.t, source.client, "table", 0, "b1", "c1")
			time.Sleep(2 * tombstonesLast)
		},
		"short, after following for long": func(source, target *site) {
			stop := target.follow(source)
			time.Sleep(2 * tombstonesLast)
			require.ErrorIs(source.t, stop(), context.Canceled)
			put(source.t, source.client, "table", 0, "a2")
			source.deleteKey("a")
			time.Sleep(tombstonesLast / 4)
			require.Equal(source.t, []string{"2=", "3=y1", "4=z1"}, source.read("table", 0))
		},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				source, target := compacting(t), start(t, brokertest.Setting("log.cleaner.backoff.ms", "500"))
				require.ErrorIs(t, target.follow(source)(), context.Canceled)
				pause(source, target)
				_, err := target.importFrom(source, transfer.ImportOptions{})
				require.NoError(t, err)
				require.Subset(t, target.read("table", 0), source.read("table", 0))
			})
		})
	}
}

func TestBackupThatMissedATombstoneSaysSo(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		source, hasStalled := compacting(t), false
		_, report := source.backup(transfer.BackupOptions{Progress: func(p transfer.Progress) {
			if p.Done > 0 && !hasStalled {
				hasStalled = true
				source.deleteKey("a")
				time.Sleep(2 * tombstonesLast)
			}
		}})
		require.Contains(t, fmt.Sprint(report.Notes), "Topic table took longer to copy than its delete.retention.ms")
		_, report = source.backup(transfer.BackupOptions{})
		require.Empty(t, report.Notes, "gaps alone are no doubt")
	})
}

func TestFollowStopsCompactingWhenTheSourceDoes(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		source, target := compacting(t), start(t, brokertest.Setting("log.cleaner.backoff.ms", "500"))
		stop := target.follow(source)
		source.set("table", "cleanup.policy", "delete")
		time.Sleep(10 * time.Second)
		put(t, source.client, "table", 0, "a2", "a3", "a4")
		time.Sleep(5 * time.Second)
		require.ErrorIs(t, stop(), context.Canceled)
		require.Equal(t, "delete", target.setting("table", "cleanup.policy"))
		requireSame(t, source, target, "table", 0)
	})
}
