package history

import (
	"maps"
	"slices"
)

var (
	p0    = Partition{"plain", 0}
	p1    = Partition{"plain", 1}
	table = Partition{"table", 0}
)

// script builds a history by hand. Each call happens after the one before.
type script struct{ *Log }

func newScript() script {
	s := script{NewLog()}
	s.SetPolicy(table.Topic, Compacted)
	return s
}

func (s script) kinds() []Kind { return slices.Sorted(maps.Keys(Check(s.Log).Found)) }

// acked is a send that is acknowledged at an offset. Its client is its own unless given.
func (s script) acked(send Send, offset int64) Record {
	r := s.unanswered(send, offset)
	s.EndSend(r.Value, Succeeded, offset)
	return r
}

// unanswered is a send of unknown fate, and the record that it would be at an offset.
func (s script) unanswered(send Send, offset int64) Record {
	if send.Client == "" {
		send.Client = s.Now().String() + string(rune('a'+len(s.sends)))
	}
	return Record{offset, s.BeginSend(send)}
}

func (s script) write(p Partition, offset int64) Record { return s.acked(Send{Partition: p}, offset) }

func (s script) writeIn(txn TxnID, p Partition, offset int64) Record {
	return s.acked(Send{Partition: p, Txn: txn}, offset)
}

func (s script) put(key string, offset int64) Record {
	return s.acked(Send{Partition: table, Key: key}, offset)
}

func (s script) remove(key string, offset int64) Record {
	return s.acked(Send{Partition: table, Key: key, Tombstone: true}, offset)
}

func (s script) commit(txn TxnID) {
	s.RequestCommit(txn)
	s.EndTxn(txn, Succeeded)
}

func (s script) poll(p Partition, records ...Record) {
	s.AddPoll(Poll{Client: "reader", Partition: p, Committed: true, Records: records})
}

// process is a transaction of an exactly-once group that has not ended yet.
func (s script) process(offset int64, records ...Record) TxnID {
	txn := s.BeginTxn("pipeline")
	s.AddPoll(Poll{Client: "pipeline", Group: "g", Txn: txn, Partition: p0, Committed: true, Jumped: true, Records: records})
	s.BeginCommit(Commit{Client: "pipeline", Group: "g", Partition: p0, Offset: offset, Txn: txn})
	return txn
}

func (s script) drainedAt(offset int64, exactlyOnce bool) {
	s.AddDrained(Drained{Group: "g", Partition: p0, Offset: offset, ExactlyOnce: exactlyOnce, Began: s.Now()})
}

func (s script) beginCommit(offset int64) func(Outcome, bool) {
	return s.BeginCommit(Commit{Client: "member", Group: "g", Partition: p0, Offset: offset})
}

func (s script) groupAt(offset int64) {
	s.AddGroupOffset(GroupOffset{Group: "g", Partition: p0, Offset: offset, Began: s.Now()})
}

func (s script) endAt(epoch int32, offset int64) {
	s.AddEndOffset(EndOffset{Partition: p0, LeaderEpoch: epoch, Offset: offset, Began: s.Now()})
}

func (s script) holds(node int32, p Partition, committed bool, records ...Record) {
	replica := Copy{Partition: p, Node: node, Committed: committed, End: 100}
	for _, r := range records {
		replica.Entries = append(replica.Entries, Entry{Record: r})
	}
	s.AddCopy(replica)
}

// final is a final read that is the same at both isolation levels.
func (s script) final(p Partition, records ...Record) {
	s.holds(1, p, true, records...)
	s.holds(1, p, false, records...)
}
