package history

import (
	"testing"

	"github.com/stretchr/testify/require"
)

// Each history must give exactly the kinds listed.
func TestAnomalies(t *testing.T) {
	for _, test := range []struct {
		name  string
		want  []Kind
		build func(script)
	}{
		{"an acknowledged write is passed over", []Kind{LostWrite}, func(s script) {
			s.write(p0, 0)
			s.final(p0, s.write(p0, 1))
		}},
		{"a committed transaction is passed over", []Kind{LostWrite}, func(s script) {
			txn := s.BeginTxn("a")
			r, after := s.writeIn(txn, p0, 0), s.write(p0, 2)
			s.commit(txn)
			s.holds(1, p0, false, r, after)
			s.holds(1, p0, true, after)
		}},
		{"the tail of the log is gone", []Kind{UnseenWrite}, func(s script) {
			s.final(p0, s.write(p0, 0))
			s.write(p0, 1)
		}},
		{"a record that was read is gone", []Kind{UnseenWrite}, func(s script) {
			s.poll(p0, s.unanswered(Send{Partition: p0}, 0))
			s.final(p0, s.write(p0, 1))
		}},
		{"more is deleted than was asked", []Kind{LostWrite}, func(s script) {
			s.write(p0, 0)
			s.write(p0, 1)
			s.Trim(p0, 1)
			s.final(p0, s.write(p0, 2))
		}},
		{"two acknowledgements share an offset", []Kind{InconsistentOffset}, func(s script) {
			s.write(p0, 0)
			s.write(p0, 0)
		}},
		{"a read contradicts an acknowledgement", []Kind{InconsistentOffset}, func(s script) {
			s.write(p0, 0)
			s.poll(p0, s.unanswered(Send{Partition: p0}, 0))
		}},
		{"a retry is stored again", []Kind{Duplicate}, func(s script) {
			r := s.write(p0, 1)
			s.final(p0, Record{0, r.Value}, r)
		}},
		{"a value was never sent", []Kind{Phantom}, func(s script) { s.poll(p0, Record{0, 7}) }},
		{"a record is damaged", []Kind{Phantom}, func(s script) { s.final(p0, Record{0, 0}) }},
		{"a value comes from a deleted topic", []Kind{Phantom}, func(s script) {
			s.poll(Partition{"topic#2", 0}, s.write(Partition{"topic#1", 0}, 0))
		}},
		{"a group has an offset that nobody committed", []Kind{Phantom}, func(s script) { s.groupAt(5) }},
		{"a refused commit takes effect", []Kind{Phantom}, func(s script) {
			s.beginCommit(5)(Failed, false)
			s.groupAt(5)
		}},
		{"an aborted record is read", []Kind{AbortedRead}, func(s script) { s.poll(p0, s.writeIn(s.BeginTxn("a"), p0, 0)) }},
		{"a refused write is read", []Kind{AbortedRead}, func(s script) {
			r := s.unanswered(Send{Partition: p0}, 0)
			s.EndSend(r.Value, Failed, NoOffset)
			s.poll(p0, r)
		}},
		{"a record is read before its commit is requested", []Kind{PrematureRead}, func(s script) {
			txn := s.BeginTxn("a")
			s.poll(p0, s.writeIn(txn, p0, 0))
			s.commit(txn)
		}},
		{"a commit of unknown fate reaches one partition of two", []Kind{TornTransaction, UnseenWrite}, func(s script) {
			txn := s.BeginTxn("a")
			s.final(p0, s.writeIn(txn, p0, 0))
			s.holds(1, p1, false, s.writeIn(txn, p1, 0))
			s.holds(1, p1, true)
			s.RequestCommit(txn)
		}},
		{"offsets take effect without their records", []Kind{TornTransaction}, func(s script) {
			txn := s.process(1, s.write(p0, 0))
			s.holds(1, p1, false, s.writeIn(txn, p1, 0))
			s.holds(1, p1, true)
			s.RequestCommit(txn)
			s.groupAt(1)
		}},
		{"records take effect without their offsets", []Kind{TornTransaction}, func(s script) {
			txn := s.process(1, s.write(p0, 0))
			s.final(p1, s.writeIn(txn, p1, 0))
			s.RequestCommit(txn)
			s.drainedAt(0, true)
		}},
		{"transactions read each other", []Kind{PrematureRead, ReadCycle}, func(s script) {
			a, b := s.BeginTxn("a"), s.BeginTxn("b")
			s.AddPoll(Poll{Client: "a", Txn: a, Partition: p0, Committed: true, Records: []Record{s.writeIn(b, p0, 0)}})
			s.AddPoll(Poll{Client: "b", Txn: b, Partition: p1, Committed: true, Records: []Record{s.writeIn(a, p1, 0)}})
			s.commit(a)
			s.commit(b)
		}},
		{"one poll skips", []Kind{PollSkip}, func(s script) {
			first, _, third := s.write(p0, 0), s.write(p0, 1), s.write(p0, 2)
			s.poll(p0, first, third)
		}},
		{"the first poll skips", []Kind{PollSkip}, func(s script) {
			s.write(p0, 0)
			s.poll(p0, s.write(p0, 1))
		}},
		{"a consumer skips between polls", []Kind{PollSkip}, func(s script) {
			s.poll(p0, s.write(p0, 0))
			s.write(p0, 1)
			s.poll(p0, s.write(p0, 2))
		}},
		{"a group skips between members", []Kind{PollSkip}, func(s script) {
			s.write(p0, 0)
			s.AddPoll(Poll{Client: "b", Group: "g", Partition: p0, Committed: true, Jumped: true, Records: []Record{s.write(p0, 1)}})
			s.drainedAt(2, false)
		}},
		{"a share group never delivers a record", []Kind{PollSkip}, func(s script) {
			s.write(p0, 0)
			s.AddPoll(Poll{Client: "a", Group: "g", Partition: p0, Committed: true, Shared: true, Records: []Record{s.write(p0, 1)}})
			s.drainedAt(2, false)
		}},
		{"a share group never delivers a released record again", []Kind{PollSkip}, func(s script) {
			s.AddPoll(Poll{Client: "a", Group: "g", Partition: p0, Committed: true, Shared: true, Records: []Record{s.write(p0, 0)}})
			s.AddRelease("g", p0, 0)
			s.drainedAt(1, false)
		}},
		{"only an aborted transaction processes a record", []Kind{PollSkip}, func(s script) {
			s.process(1, s.write(p0, 0))
			s.commit(s.process(2, s.write(p0, 1)))
			s.drainedAt(2, true)
		}},
		{"one poll rewinds", []Kind{PollRewind}, func(s script) {
			r := s.write(p0, 0)
			s.poll(p0, r, r)
		}},
		{"a consumer rewinds between polls", []Kind{PollRewind}, func(s script) {
			first, second := s.write(p0, 0), s.write(p0, 1)
			s.poll(p0, first, second)
			s.poll(p0, second)
		}},
		{"two committed transactions process a record", []Kind{PollRewind}, func(s script) {
			r := s.write(p0, 0)
			s.commit(s.process(1, r))
			s.commit(s.process(1, r))
			s.drainedAt(1, true)
		}},
		{"a producer's sends change places", []Kind{SendReordering}, func(s script) {
			s.acked(Send{Client: "a", Partition: p0}, 1)
			s.acked(Send{Client: "a", Partition: p0}, 0)
		}},
		{"an acknowledged commit is forgotten", []Kind{Regression}, func(s script) {
			s.beginCommit(5)(Succeeded, false)
			s.beginCommit(9)(Succeeded, false)
			s.groupAt(5)
		}},
		{"a group's only commit is forgotten", []Kind{Regression}, func(s script) {
			s.beginCommit(5)(Succeeded, false)
			s.groupAt(NoOffset)
		}},
		{"a commit that was seen is forgotten", []Kind{Regression}, func(s script) {
			s.beginCommit(5)(Succeeded, false)
			s.beginCommit(9)
			s.groupAt(9)
			s.groupAt(5)
		}},
		{"a committed transaction's offset is forgotten", []Kind{Regression}, func(s script) {
			s.commit(s.process(1, s.write(p0, 0)))
			s.groupAt(NoOffset)
		}},
		{"a new leader reports a lower end", []Kind{Regression}, func(s script) {
			s.endAt(1, 9)
			s.endAt(2, 8)
		}},
		{"a deposed leader reports an old end", []Kind{Regression}, func(s script) {
			s.endAt(2, 9)
			s.endAt(1, 8)
		}},
		{"the final read ends below a reported end", []Kind{Regression}, func(s script) {
			s.endAt(1, 101)
			s.final(p0)
		}},
		{"a fenced producer commits", []Kind{ZombieSuccess}, func(s script) {
			txn := s.BeginTxn("a")
			s.Fence("a")
			s.commit(txn)
		}},
		{"a fenced producer's commit takes effect unanswered", []Kind{ZombieSuccess}, func(s script) {
			txn := s.BeginTxn("a")
			s.final(p0, s.writeIn(txn, p0, 0))
			s.Fence("a")
			s.RequestCommit(txn)
		}},
		{"a fenced member commits", []Kind{ZombieSuccess}, func(s script) {
			s.Fence("member")
			s.beginCommit(5)(Succeeded, false)
		}},
		{"a key's latest value is compacted away", []Kind{CompactionError}, func(s script) {
			s.put("a", 0)
			s.final(table, s.put("b", 1))
		}},
		{"a key falls back to an older value", []Kind{CompactionError}, func(s script) {
			s.final(table, s.put("a", 0))
			s.put("a", 1)
		}},
		{"an aborted record supersedes a key", []Kind{CompactionError}, func(s script) {
			s.put("a", 0)
			s.acked(Send{Partition: table, Key: "a", Txn: s.BeginTxn("a")}, 1)
			s.final(table)
		}},
		{"a deleted key is back on a follower", []Kind{CompactionError}, func(s script) {
			old := s.put("a", 0)
			s.remove("a", 1)
			s.final(table)
			s.holds(2, table, true, old)
		}},
		{"replicas hold different values", []Kind{ReplicaDivergence}, func(s script) {
			s.final(p0, s.write(p0, 0))
			s.holds(2, p0, false, s.unanswered(Send{Partition: p0}, 0))
		}},
		{"a follower lacks a record", []Kind{ReplicaDivergence}, func(s script) {
			first, second := s.write(p0, 0), s.write(p0, 1)
			s.final(p0, first, second)
			s.holds(2, p0, false, second)
		}},
		{"a follower shows an aborted record", []Kind{ReplicaDivergence}, func(s script) {
			r := s.writeIn(s.BeginTxn("a"), p0, 0)
			s.holds(1, p0, true)
			s.holds(2, p0, true, r)
		}},
		{"replicas of an internal topic differ", []Kind{ReplicaDivergence}, func(s script) {
			s.SetPolicy(p0.Topic, Internal)
			s.AddCopy(Copy{Partition: p0, Node: 1, End: 1, Entries: []Entry{{Digest: 1}}})
			s.AddCopy(Copy{Partition: p0, Node: 2, End: 1, Entries: []Entry{{Digest: 2}}})
		}},
		{"a share group takes a finished record up again", []Kind{Redelivery}, func(s script) {
			s.AddAcceptance(Acceptance{Group: "g", Partition: p0, Offset: 3})
			s.AddAcceptance(Acceptance{Group: "g", Partition: p0, Offset: 3, Fetched: s.Now()})
		}},
		{"something is stuck", []Kind{Stall}, func(s script) { s.Stallf("the last stable offset") }},
	} {
		t.Run(test.name, func(t *testing.T) {
			s := newScript()
			test.build(s)
			require.Equal(t, test.want, s.kinds(), "%v", Check(s.Log).Anomalies)
		})
	}
}

func TestARunCountsOnlyWithWritesAndFaults(t *testing.T) {
	s := newScript()
	require.ErrorContains(t, Check(s.Log).Err(), "no write was acknowledged")
	s.write(p0, 0)
	require.ErrorContains(t, Check(s.Log).Err(), "no fault fired")
	s.Fault("kill", "node %d", 2)
	require.NoError(t, Check(s.Log).Err())
	require.Contains(t, s.Timeline(1), "kill: node 2")
}

func TestAReportShowsAFewOfEachKindAndCountsAll(t *testing.T) {
	s := newScript()
	for offset := range int64(20) {
		s.write(p0, offset)
	}
	s.final(p0)
	report := Check(s.Log)
	require.Len(t, report.Anomalies, examplesPerKind)
	require.ErrorContains(t, report.Err(), "unseen write: 15 more")
	require.Equal(t, report, Check(s.Log))
}
