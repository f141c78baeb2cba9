package bench

import (
	"encoding/binary"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/protocol/record"
)

func sampleBatch(header record.Header, records, valueBytes int) record.Batch {
	return produceRequest("", header, records, valueBytes).Topics[0].Partitions[0].Records
}

// BenchmarkStoragePartitions creates partitions and writes an idempotent batch
// to each, then reads all of them after kill -9, and again after a clean stop.
func BenchmarkStoragePartitions(b *testing.B) {
	const perTopic = 1000
	for _, partitions := range []int{10_000, 100_000} {
		b.Run(fmt.Sprint(partitions), func(b *testing.B) {
			dir := b.TempDir()
			phase := func(name string, work func(n *limitedNode, topic string)) *limitedNode {
				n := startLimited(b, dir)
				for topic := range partitions / perTopic {
					work(n, fmt.Sprint("topic", topic))
				}
				n.report(name)
				b.ReportMetric(n.peakMiB(), name+"-peak-MiB")
				return n
			}
			read := func(n *limitedNode, topic string) { n.fetch(topic, perTopic, 0) }
			phase("write", func(n *limitedNode, topic string) {
				n.createTopic(topic, perTopic)
				n.produce(topic, perTopic, sampleBatch(record.Header{ProducerID: 1}, 1, 100))
			}).end(syscall.SIGKILL)
			b.ReportMetric(phase("after-kill", read).end(syscall.SIGTERM).Seconds(), "stop-s")
			phase("after-stop", read).end(syscall.SIGKILL)
		})
	}
}

// BenchmarkStorageRestart times exec to the first record read, by the bytes
// stored before a clean stop and the bytes appended before a later kill -9.
func BenchmarkStorageRestart(b *testing.B) {
	const recordsPerBatch, batchesPerMiB = 256, 4
	batch := sampleBatch(record.NoProducer, recordsPerBatch, 1015)
	for _, c := range []struct{ storedMiB, tailMiB int }{{16, 16}, {2560, 16}, {16, 256}} {
		b.Run(fmt.Sprintf("stored=%dMiB/tail=%dMiB", c.storedMiB, c.tailMiB), func(b *testing.B) {
			dir := b.TempDir()
			n := startLimited(b, dir)
			n.createTopic("log", 1)
			restart := func(name string, writeMiB int, signal syscall.Signal) {
				for range writeMiB * batchesPerMiB {
					n.produce("log", 1, batch)
				}
				n.end(signal)
				n = startLimited(b, dir)
				n.fetch("log", 1, 0)
				n.report(name)
				b.ReportMetric(n.procNumber("io", `rchar: (\d+)`)/(1<<20), name+"-read-MiB")
			}
			restart("after-stop", c.storedMiB, syscall.SIGTERM)
			restart("after-kill", c.tailMiB, syscall.SIGKILL)
		})
	}
}

// BenchmarkStorageCompaction compacts ten million keys, each written twice, with
// a buffer that holds about a third of them.
func BenchmarkStorageCompaction(b *testing.B) {
	const keys, perBatch, bufferMiB = 10_000_000, 1000, 64
	dir := b.TempDir()
	n := startLimited(b, dir, "--override", "log.cleaner.enable=false")
	n.createTopic("keys", 1,
		kmsg.CreateTopicsRequestTopicConfig{Name: "cleanup.policy", Value: new("compact")},
		kmsg.CreateTopicsRequestTopicConfig{Name: "segment.bytes", Value: new("104857600")},
		kmsg.CreateTopicsRequestTopicConfig{Name: "max.compaction.lag.ms", Value: new("1000")})
	timestamp := time.Now().UnixMilli()
	for first := 0; first < 2*keys; first += perBatch {
		builder := record.NewBuilder(record.NoProducer)
		for i := first; i < first+perBatch; i++ {
			builder.Add(timestamp, binary.BigEndian.AppendUint64(nil, uint64(i%keys)), []byte("value"))
		}
		n.produce("keys", 1, builder.Finish())
	}
	n.end(syscall.SIGTERM)

	n = startLimited(b, dir, "--override", fmt.Sprint("log.cleaner.dedupe.buffer.size=", bufferMiB<<20),
		"--override", "log.cleaner.backoff.ms=100", "--override", "log.flush.offset.checkpoint.interval.ms=200")
	idleMiB := n.peakMiB()
	require.Eventually(b, func() bool {
		cleaned, _ := os.ReadFile(filepath.Join(dir, "cleaner-offset-checkpoint"))
		return strings.Contains(string(cleaned), fmt.Sprint("keys 0 ", 2*keys))
	}, 20*time.Minute, 50*time.Millisecond)
	n.report("compact")
	b.ReportMetric(bufferMiB, "buffer-MiB")
	b.ReportMetric(idleMiB, "idle-MiB")
	b.ReportMetric(n.peakMiB(), "peak-MiB")

	kept := 0
	for offset := int64(0); offset < 2*keys; {
		for data := n.fetch("keys", 1, offset)[0].RecordBatches; len(data) > 0; {
			batch, rest, err := record.Next(data)
			require.NoError(b, err)
			require.GreaterOrEqual(b, batch.BaseOffset(), int64(keys))
			data, offset, kept = rest, batch.LastOffset()+1, kept+int(batch.Count())
		}
	}
	require.Equal(b, keys, kept)
}
