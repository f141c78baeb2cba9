package tools

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/protocol/partitioner"
	"github.com/klamm-io/klamm/protocol/wait"
)

const (
	// MaxRecordBytes is the size of the largest record that a Writer sends.
	MaxRecordBytes = 96 << 20

	batchBytes      = 1_000_000
	leastBatchBytes = 512
	bufferedBytes   = 32 << 20
	// overheadBytes is room enough for a batch's header and a record's own fields.
	overheadBytes = 256
	// stickyBytes of keyless records go to one partition before the next gets its turn.
	stickyBytes = 16 << 10
)

// Codecs returns the names of the compression codecs, in the order of their numbers on the wire.
func Codecs() []string { return []string{"none", "gzip", "snappy", "lz4", "zstd"} }

// WriterOptions say how a Writer places and packs records. The zero value is murmur2, uncompressed.
type WriterOptions struct {
	Partitioner partitioner.Partitioner
	Codec       string
}

// Writer sends records to a topic in order, idempotently and with acks=all. It stops
// at the first record that is refused, or when nothing is acknowledged for too long.
// Its methods are for one goroutine.
type Writer struct {
	topic      kmsg.MetadataResponseTopic
	options    WriterOptions
	batchBytes int
	// producer takes what fits a batch. large takes bigger records one at a time,
	// so that the broker, which measures them compressed, decides if they fit.
	producer, large *kgo.Client
	sticky          int32
	stuckBytes      int

	ctx           context.Context
	fail          context.CancelCauseFunc
	sent, written atomic.Int64
	watchdog      sync.WaitGroup
}

// NewWriter returns a Writer with connections of its own, which lives until Close or the end of ctx.
func NewWriter(ctx context.Context, client *kgo.Client, topic string, options WriterOptions) (*Writer, error) {
	codec := slices.Index(Codecs(), cmp.Or(options.Codec, "none"))
	if codec < 0 {
		return nil, fmt.Errorf("there is no codec %q", options.Codec)
	}
	metadata, err := topicMetadata(ctx, client, topic)
	if err != nil {
		return nil, err
	}
	w := &Writer{topic: metadata, options: options, batchBytes: batchBytes, sticky: rand.Int32N(int32(max(1, len(metadata.Partitions))))}
	w.options.Partitioner = cmp.Or(options.Partitioner, partitioner.Murmur2)
	settings, _ := TopicSettings(ctx, client, topic) // A user who may only write gets the usual limit.
	if limit, err := strconv.Atoi(SettingValue(settings[topic], "max.message.bytes")); err == nil {
		w.batchBytes = max(leastBatchBytes, min(limit, batchBytes))
	}
	codecs := []kgo.CompressionCodec{kgo.NoCompression(), kgo.GzipCompression(), kgo.SnappyCompression(), kgo.Lz4Compression(), kgo.ZstdCompression()}
	newProducer := func(batchBytes int) (*kgo.Client, error) {
		return kgo.NewClient(slices.Concat(client.Opts(), []kgo.Opt{
			kgo.RecordPartitioner(kgo.ManualPartitioner()), kgo.ProducerBatchCompression(codecs[codec]),
			kgo.ProducerBatchMaxBytes(int32(batchBytes)), kgo.MaxBufferedBytes(max(bufferedBytes, batchBytes)),
			kgo.StopProducerOnDataLossDetected(), // Otherwise it writes on past records that the broker has lost.
		})...)
	}
	if w.producer, err = newProducer(w.batchBytes); err != nil {
		return nil, err
	}
	if w.large, err = newProducer(MaxRecordBytes + overheadBytes); err != nil {
		w.producer.Close()
		return nil, err
	}
	w.ctx, w.fail = context.WithCancelCause(ctx)
	w.watchdog.Go(func() { w.watch(patience(client)) })
	return w, nil
}

// watch stands in for the client's delivery timeout, which counts from a record's
// timestamp and so would expire every old record at once.
func (w *Writer) watch(patience time.Duration) {
	const looks = 10
	for last, idle := int64(0), 0; wait.Sleep(w.ctx, patience/looks) == nil; {
		idle++
		if written := w.written.Load(); written != last || written == w.sent.Load() {
			last, idle = written, 0
		}
		if idle > looks {
			w.fail(fmt.Errorf("no record was acknowledged for %v, and those in flight may or may not be stored; klamm doctor shows partitions that lack a leader or replicas: %w",
				patience, context.DeadlineExceeded))
		}
	}
}

// Write queues a record, and takes it over. An error may be that of an earlier record.
func (w *Writer) Write(record *kgo.Record) error {
	if err := context.Cause(w.ctx); err != nil {
		return err
	}
	size := len(record.Key) + len(record.Value)
	for _, h := range record.Headers {
		size += len(h.Key) + len(h.Value) + 10
	}
	if err := w.place(record, size); err != nil {
		return err
	}
	if size+overheadBytes <= w.batchBytes {
		w.sent.Add(1)
		w.producer.Produce(w.ctx, record, w.acknowledged)
		return nil
	}
	if err := w.Flush(); err != nil {
		return err
	}
	return w.writeLarge(record, size)
}

// writeLarge waits for the broker's answer. A refusal leaves the Writer usable, as nothing was sent after it.
func (w *Writer) writeLarge(record *kgo.Record, size int) (err error) {
	answer := make(chan error, 1)
	w.sent.Add(1)
	w.large.Produce(w.ctx, record, func(_ *kgo.Record, err error) { answer <- err })
	select {
	case err = <-answer:
	case <-w.ctx.Done():
		return context.Cause(w.ctx)
	}
	if errors.Is(err, kerr.MessageTooLarge) || errors.Is(err, kerr.RecordListTooLarge) {
		w.sent.Add(-1)
		return refused(kerr.MessageTooLarge, fmt.Sprintf("a record of %s is more than topic %q takes; compress it, or raise the topic's max.message.bytes", FormatBytes(int64(size)), record.Topic))
	}
	w.acknowledged(record, err)
	return context.Cause(w.ctx)
}

func (w *Writer) place(record *kgo.Record, size int) error {
	record.Topic = text(w.topic.Topic)
	count := int32(len(w.topic.Partitions))
	switch {
	case record.Partition != AnyPartition:
		return checkPartition(w.topic, record.Partition)
	case w.options.Partitioner.Hashes(record.Key):
		record.Partition = w.options.Partitioner.Partition(record.Key, count)
	default:
		for range count {
			if w.stuckBytes < stickyBytes && w.topic.Partitions[w.sticky].Leader != noLeader {
				break
			}
			w.sticky, w.stuckBytes = (w.sticky+1)%count, 0
		}
		record.Partition, w.stuckBytes = w.sticky, w.stuckBytes+size+1
	}
	return nil
}

func (w *Writer) acknowledged(record *kgo.Record, err error) {
	if err != nil {
		w.fail(fmt.Errorf("write to partition %d of %q: %w", record.Partition, record.Topic, err))
		return
	}
	w.written.Add(1)
}

// Flush waits until every record is acknowledged.
func (w *Writer) Flush() error {
	err := w.producer.Flush(w.ctx)
	return cmp.Or(context.Cause(w.ctx), err)
}

// Stopped is closed when the Writer has failed. Flush then says why.
func (w *Writer) Stopped() <-chan struct{} { return w.ctx.Done() }

// Written returns how many records were acknowledged.
func (w *Writer) Written() int64 { return w.written.Load() }

// Close drops what was not flushed.
func (w *Writer) Close() {
	w.fail(kgo.ErrClientClosed)
	w.producer.Close()
	w.large.Close()
	w.watchdog.Wait()
}
