package tools

import (
	"fmt"
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/kversion"

	"github.com/klamm-io/klamm/compat-tests/programs"
	"github.com/klamm-io/klamm/protocol/record"
)

const transactionsTool = "kafka-transactions.sh"

func TestTransactionsListDescribeAndTerminate(t *testing.T) {
	cluster := programs.Start(t, 3, nil)
	topic, id := cluster.CreateTopic(1), programs.Name("payments")
	producer := cluster.Client(kgo.TransactionalID(id), kgo.TransactionTimeout(10*time.Minute))
	require.NoError(t, producer.BeginTransaction())
	require.NoError(t, producer.ProduceSync(cluster.Context(), &kgo.Record{Topic: topic, Value: []byte("open")}).FirstErr())
	producerID, _, err := producer.ProducerID(cluster.Context())
	require.NoError(t, err)

	listed := programs.Table(cluster.Tool(transactionsTool, "list"), "TransactionState")
	require.Equal(t, "Ongoing", column(listed, "TransactionalId", "TransactionState")[id])

	described := programs.Table(cluster.Tool(transactionsTool, "describe", "--transactional-id", id), "TransactionState")
	require.Len(t, described, 1)
	require.Subset(t, described[0], map[string]string{
		"ProducerId": fmt.Sprint(producerID), "TransactionState": "Ongoing", "TransactionTimeoutMs": "600000", "TopicPartitions": topic + "-0",
	})

	producers := programs.Table(cluster.Tool(transactionsTool, "describe-producers", "--topic", topic, "--partition", "0"), "ProducerId")
	require.Equal(t, map[string]string{fmt.Sprint(producerID): "0"}, column(producers, "ProducerId", "CurrentTransactionStartOffset"))

	cluster.Tool(transactionsTool, "forceTerminateTransaction", "--transactionalId", id)
	require.Error(t, producer.EndTransaction(cluster.Context(), kgo.TryCommit))
	awaitOnlyLaterRecordVisible(t, cluster, topic)
}

// A transaction hangs when a partition has its records and the coordinator does
// not know of them, which only a broker that skips verification allows.
func TestTransactionsFindAndAbortAHangingOne(t *testing.T) {
	cluster := programs.Start(t, 1, map[string]string{"transaction.partition.verification.enable": "false"})
	topic := cluster.CreateTopic(1)
	producerID := produceWithoutTellingTheCoordinator(t, cluster, topic)
	findHanging := func() []map[string]string {
		return programs.Table(cluster.Tool(transactionsTool, "find-hanging", "--topic", topic), "StartOffset")
	}

	hanging := findHanging()
	require.Len(t, hanging, 1)
	require.Subset(t, hanging[0], map[string]string{"Topic": topic, "Partition": "0", "ProducerId": strconv.FormatInt(producerID, 10), "StartOffset": "0"})

	cluster.Tool(transactionsTool, "abort", "--topic", topic, "--partition", "0", "--start-offset", "0")
	require.Empty(t, findHanging())
	awaitOnlyLaterRecordVisible(t, cluster, topic)
}

func produceWithoutTellingTheCoordinator(t *testing.T, cluster *programs.Cluster, topic string) (producerID int64) {
	id := programs.Name("lost")
	// From version 12, Produce adds its partition to the transaction.
	versions := kversion.Stable()
	versions.SetMaxKeyVersion(int16(kmsg.Produce), 11)
	client := cluster.Client(kgo.TransactionalID(id), kgo.MaxVersions(versions))
	producerID, epoch, err := client.ProducerID(cluster.Context())
	require.NoError(t, err)

	batch := record.NewBuilder(record.Header{ProducerID: producerID, ProducerEpoch: epoch, Transactional: true})
	batch.Add(firstTimestamp.UnixMilli(), nil, []byte("hanging"))
	req := kmsg.NewPtrProduceRequest()
	req.TransactionID, req.Acks, req.TimeoutMillis = &id, -1, 30000
	req.Topics = []kmsg.ProduceRequestTopic{{Topic: topic, Partitions: []kmsg.ProduceRequestTopicPartition{{Records: batch.Finish()}}}}
	topics, err := cluster.Admin.ListTopics(cluster.Context(), topic)
	require.NoError(t, err)
	resp, err := req.RequestWith(cluster.Context(), client.Broker(int(topics[topic].Partitions[0].Leader)))
	require.NoError(t, err)
	require.NoError(t, kerr.ErrorForCode(resp.Topics[0].Partitions[0].ErrorCode))
	return producerID
}

// awaitOnlyLaterRecordVisible shows that the topic's transaction was aborted and holds up no reader.
func awaitOnlyLaterRecordVisible(t *testing.T, cluster *programs.Cluster, topic string) {
	cluster.Produce([]*kgo.Record{{Topic: topic, Value: []byte("later")}})
	require.Equal(t, []string{"later"}, programs.Values(cluster.AwaitRecords(topic, 1)))
}
