package tools

import (
	"cmp"
	"container/heap"
	"context"

	"github.com/twmb/franz-go/pkg/kgo"
)

// readMerged visits the spans' records by timestamp, as far as each partition's own
// order allows. So a key that has lived in two partitions comes in the order written.
func readMerged(ctx context.Context, client *kgo.Client, what Range, spans []Span, visit func(*kgo.Record) error) error {
	m := &merger{visit: visit, waiting: map[int32][]*kgo.Record{}}
	r := newReader(client, what, spans, m.hold)
	r.merger = m
	return r.run(ctx)
}

// merger holds one fetch of each partition. A nil merger holds nothing.
type merger struct {
	visit   func(*kgo.Record) error
	waiting map[int32][]*kgo.Record
	// heads is a heap of each partition's first waiting record.
	heads []*kgo.Record
}

func (m *merger) hold(record *kgo.Record) error {
	if !m.holds(record.Partition) {
		heap.Push(m, record)
	}
	m.waiting[record.Partition] = append(m.waiting[record.Partition], record)
	return nil
}

func (m *merger) holds(partition int32) bool { return m != nil && len(m.waiting[partition]) > 0 }

// release visits records until an unfinished partition has none waiting, since its next could be the oldest.
func (m *merger) release(cursors []*cursor) error {
	if m == nil {
		return nil
	}
	unfinished := map[int32]bool{}
	for _, c := range cursors {
		if unfinished[c.Partition] = c.From < c.Until; unfinished[c.Partition] && !m.holds(c.Partition) {
			return nil
		}
	}
	for len(m.heads) > 0 {
		partition := m.heads[0].Partition
		if err := m.visit(heap.Pop(m).(*kgo.Record)); err != nil {
			return err
		}
		if rest := m.waiting[partition][1:]; len(rest) > 0 {
			m.waiting[partition] = rest
			heap.Push(m, rest[0])
			continue
		}
		if delete(m.waiting, partition); unfinished[partition] {
			break
		}
	}
	return nil
}

func (m *merger) Len() int      { return len(m.heads) }
func (m *merger) Swap(i, j int) { m.heads[i], m.heads[j] = m.heads[j], m.heads[i] }
func (m *merger) Push(head any) { m.heads = append(m.heads, head.(*kgo.Record)) }

func (m *merger) Less(i, j int) bool {
	a, b := m.heads[i], m.heads[j]
	return cmp.Or(a.Timestamp.Compare(b.Timestamp), cmp.Compare(a.Offset, b.Offset), cmp.Compare(a.Partition, b.Partition)) < 0
}

func (m *merger) Pop() any {
	last := len(m.heads) - 1
	head := m.heads[last]
	m.heads[last], m.heads = nil, m.heads[:last]
	return head
}
