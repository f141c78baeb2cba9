package tools

import (
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/klamm-io/klamm/broker"
	"github.com/klamm-io/klamm/compat-tests/programs"
	"github.com/klamm-io/klamm/protocol"
)

func TestDumpLogDecodesTheTransactionLog(t *testing.T) {
	programs.Begin(t)
	dir := t.TempDir()
	b, err := broker.Start(t.Context(), broker.Config{
		Listen: "127.0.0.1:0", DataDir: dir, Topics: []broker.Topic{{Name: "orders"}},
		Settings: map[string]string{"transaction.state.log.num.partitions": "1"},
	})
	require.NoError(t, err)
	defer func() { require.NoError(t, b.Close()) }()
	producer, err := kgo.NewClient(kgo.SeedBrokers(b.Addrs()...), kgo.TransactionalID("billing"))
	require.NoError(t, err)
	defer producer.Close()
	require.NoError(t, producer.BeginTransaction())
	require.NoError(t, producer.ProduceSync(t.Context(), &kgo.Record{Topic: "orders"}).FirstErr())
	require.NoError(t, producer.EndTransaction(t.Context(), kgo.TryCommit))

	output, _ := dumpLog(t, filepath.Join(dir, protocol.TransactionStateTopic+"-0"), []string{".log"}, "--transaction-log-decoder")
	require.Contains(t, output, `"transactionalId":"billing"`)
	require.Regexp(t, `(?s)"Empty".*"Ongoing".*"PrepareCommit".*"CompleteCommit"`, output)
	require.Contains(t, output, `"transactionPartitions":[{"topic":"orders","partitionIds":[0]}]`)
	require.Contains(t, output, `"clientTransactionVersion":2`)
}
