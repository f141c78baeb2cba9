package workload

import (
	"bytes"
	"fmt"
	"strconv"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/klamm-io/klamm/compat-tests/chaos/history"
)

const tableKeys = 12

// payload is a value's number and some padding that follows from it.
func payload(value history.Value) []byte {
	return append(fmt.Append(nil, int64(value), " "), bytes.Repeat([]byte{'a' + byte(value%26)}, int(value*37%120))...)
}

// valueOf returns zero unless the record is exactly as it was sent.
func valueOf(r *kgo.Record) history.Value {
	content := r.Value
	if content == nil && len(r.Headers) == 1 { // a tombstone
		content = r.Headers[0].Value
	}
	digits, _, _ := bytes.Cut(content, []byte(" "))
	number, err := strconv.ParseUint(string(digits), 10, 48)
	if err != nil || !bytes.Equal(content, payload(history.Value(number))) {
		return 0
	}
	return history.Value(number)
}

func partitionOf(r *kgo.Record) history.Partition {
	return history.Partition{Topic: r.Topic, Number: r.Partition}
}

// newSend picks a partition of a topic and, if that is compacted, a key.
func (w *worker) newSend(t *topic) history.Send {
	s := history.Send{Partition: t.partition(w.random.Int32N(t.partitions.Load()))}
	if t == w.table {
		// Higher keys are rarer, so that they outlast many passes of the cleaner.
		s.Key, s.Tombstone = fmt.Sprint("key", w.random.IntN(1+w.random.IntN(tableKeys))), w.oneIn(4)
	}
	return s
}

// send records and produces one record. The client calls done with the result.
func (r *Run) send(c *client, s history.Send, done func(offset int64, err error)) {
	s.Client = c.name
	value := r.log.BeginSend(s)
	record := &kgo.Record{Topic: s.Partition.Topic, Partition: s.Partition.Number, Key: []byte(s.Key), Value: payload(value)}
	if s.Tombstone {
		record.Headers, record.Value = []kgo.RecordHeader{{Key: "value", Value: record.Value}}, nil
	}
	c.Produce(c.life, record, func(record *kgo.Record, err error) {
		if err == nil { // any error may have followed an attempt that was appended
			r.log.EndSend(value, history.Succeeded, record.Offset)
		}
		done(record.Offset, err)
	})
}

// sendAll returns when every record has its answer, with the first error.
func (r *Run) sendAll(c *client, txn history.TxnID, sends ...history.Send) (first error) {
	results := make(chan error, len(sends))
	for _, s := range sends {
		s.Txn = txn
		r.send(c, s, func(_ int64, err error) { results <- err })
	}
	for range sends {
		if err := <-results; first == nil {
			first = err
		}
	}
	return first
}

// addPolls records each partition's part of a poll. Steady holds the partitions
// in which the consumer has not jumped since its last poll; nil means all.
func (r *Run) addPolls(template history.Poll, fetches kgo.Fetches, steady map[history.Partition]bool) {
	fetches.EachPartition(func(p kgo.FetchTopicPartition) {
		if len(p.Records) == 0 {
			return
		}
		poll := template
		poll.Partition = history.Partition{Topic: p.Topic, Number: p.Partition}
		if steady != nil {
			poll.Jumped, steady[poll.Partition] = !steady[poll.Partition], true
		}
		for _, record := range p.Records {
			poll.Records = append(poll.Records, history.Record{Offset: record.Offset, Value: valueOf(record)})
		}
		r.log.AddPoll(poll)
	})
}
