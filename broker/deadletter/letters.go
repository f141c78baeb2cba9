package deadletter

import (
	"errors"
	"slices"
	"strconv"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/klamm-io/klamm/coordinator/delivery"
	"github.com/klamm-io/klamm/protocol/record"
)

const (
	// fullBatchBytes closes a batch even if its topic takes more. One letter may be larger.
	fullBatchBytes = 1 << 20
	readBytes      = 64 << 10
	// framingBytes is more than the lengths and deltas of a record with six headers.
	framingBytes = 64
)

// messages are the values of the header __dlq.errors.message. Programs match on them, so they are Kafka's.
var messages = map[delivery.Cause]string{
	delivery.Rejected:             "Offset rejected by client.",
	delivery.DeliveryLimitReached: "Offset delivery count exceeded the threshold.",
}

// letters builds one batch, with a letter for each offset of the runs in turn until it is full.
type letters struct {
	delivery.DeadRecords // Runs holds what is left
	sourceName           string
	nowMs                int64
	limitBytes           int

	batch    *record.Builder
	end      int64 // the offset after the last that has a letter
	isFull   bool
	tooLarge int // records that were not copied for their size
}

func newLetters(dead delivery.DeadRecords, sourceName string, nowMs int64, limitBytes int) *letters {
	dead.Runs = slices.Clone(dead.Runs)
	return &letters{
		DeadRecords: dead, sourceName: sourceName, nowMs: nowMs, limitBytes: limitBytes,
		batch: record.NewBuilder(record.NoProducer),
	}
}

func (l *letters) isDone() bool { return l.isFull || len(l.Runs) == 0 }

// isDueBy reports whether the next letter is for an offset up to last.
func (l *letters) isDueBy(last int64) bool { return !l.isDone() && l.Runs[0].First <= last }

// fill adds at least one letter. One whose record the log no longer has gets only headers.
func (l *letters) fill(copiesRecords bool) error {
	for !l.isDone() {
		if !copiesRecords {
			l.add(nil, nil)
		} else if err := l.copyChunk(); errors.Is(err, kerr.OffsetOutOfRange) {
			l.add(nil, nil)
		} else if err != nil {
			return err
		}
	}
	return nil
}

// copyChunk reads the log once, from the next letter's offset.
func (l *letters) copyChunk() error {
	chunk, err := l.Log.Read(l.Runs[0].First, readBytes, false)
	if err != nil {
		return err
	}
	data, err := chunk.Region.AppendTo(nil)
	chunk.Region.Release()
	if err != nil {
		return err
	}
	if len(data) == 0 { // a new leader's high watermark has yet to catch up
		return kerr.OffsetNotAvailable
	}
	_, err = record.VisitBatches(data, l.copyBatch)
	return err
}

func (l *letters) copyBatch(batch record.Batch) error {
	if l.isDueBy(batch.LastOffset()) && !batch.IsControl() {
		err := batch.Each(func(r *record.Record) error {
			if l.addMissingUpTo(r.Offset - 1); l.isDueBy(r.Offset) {
				l.add(r.Key, r.Value)
			}
			return nil
		})
		if err != nil {
			return err
		}
	}
	l.addMissingUpTo(batch.LastOffset())
	return nil
}

func (l *letters) addMissingUpTo(last int64) {
	for l.isDueBy(last) {
		l.add(nil, nil)
	}
}

// add writes the next letter, unless it must wait for the next batch.
func (l *letters) add(key, value []byte) {
	run := &l.Runs[0]
	headers := l.headers(run)
	size := framingBytes
	for _, header := range headers {
		size += len(header.Key) + len(header.Value)
	}
	copiedBytes := len(key) + len(value)
	isTooLarge := copiedBytes > 0 && record.HeaderSize+size+copiedBytes > l.limitBytes
	if !isTooLarge {
		size += copiedBytes
	}
	if l.isFull = l.batch.Count() > 0 && l.batch.Size()+size > min(l.limitBytes, fullBatchBytes); l.isFull {
		return
	}
	if isTooLarge {
		key, value = nil, nil
		l.tooLarge++
	}
	l.batch.Add(l.nowMs, key, value, headers...)
	run.First++
	if l.end = run.First; run.First > run.Last {
		l.Runs = l.Runs[1:]
	}
}

func (l *letters) headers(run *delivery.DeadRun) []record.Field {
	header := func(name, value string) record.Field {
		return record.Field{Key: []byte("__dlq.errors." + name), Value: []byte(value)}
	}
	return []record.Field{
		header("topic", l.sourceName),
		header("partition", strconv.Itoa(int(l.Source.Partition))),
		header("offset", strconv.FormatInt(run.First, 10)),
		header("group", l.Group),
		header("delivery.count", strconv.Itoa(int(run.DeliveryCount))),
		header("message", messages[run.Cause]),
	}
}
