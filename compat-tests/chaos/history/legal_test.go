package history

import (
	"testing"

	"github.com/stretchr/testify/require"
)

func TestLegalHistories(t *testing.T) {
	for name, build := range map[string]func(script){
		"gaps in the offsets": func(s script) {
			first, second := s.write(p0, 3), s.write(p0, 9)
			s.poll(p0, first, second)
			s.final(p0, first, second)
		},
		"a send of unknown fate is there or not": func(s script) {
			s.unanswered(Send{Partition: p0}, 0)
			s.final(p0, s.unanswered(Send{Partition: p0}, 0))
		},
		"an acknowledgement without an offset": func(s script) {
			s.final(p0, Record{4, s.write(p0, NoOffset).Value})
		},
		"transactions interleave, in a cycle of writes": func(s script) {
			a, b := s.BeginTxn("a"), s.BeginTxn("b")
			s.final(p0, s.writeIn(a, p0, 0), s.writeIn(b, p0, 1))
			s.final(p1, s.writeIn(b, p1, 0), s.writeIn(a, p1, 1))
			s.commit(a)
			s.commit(b)
		},
		"a transaction reads an earlier one": func(s script) {
			a, b := s.BeginTxn("a"), s.BeginTxn("b")
			r := s.writeIn(a, p0, 0)
			s.RequestCommit(a)
			s.AddPoll(Poll{Client: "b", Txn: b, Partition: p0, Committed: true, Records: []Record{r}})
			s.EndTxn(a, Succeeded)
			s.commit(b)
		},
		"only read_uncommitted sees an aborted record": func(s script) {
			aborted, after := s.writeIn(s.BeginTxn("a"), p0, 0), s.write(p0, 2)
			s.poll(p0, after)
			s.AddPoll(Poll{Client: "other", Partition: p0, Records: []Record{aborted, after}})
			s.holds(1, p0, true, after)
			s.holds(1, p0, false, aborted, after)
		},
		"a commit of unknown fate takes no effect": func(s script) {
			txn := s.process(1, s.write(p0, 0))
			s.holds(1, p1, false, s.writeIn(txn, p1, 0))
			s.holds(1, p1, true)
			s.RequestCommit(txn)
			s.groupAt(NoOffset)
		},
		"a commit of unknown fate takes effect later": func(s script) {
			txn := s.process(1, s.write(p0, 0))
			s.final(p1, s.writeIn(txn, p1, 0))
			s.RequestCommit(txn)
			s.groupAt(NoOffset)
			s.groupAt(1)
			s.drainedAt(1, true)
		},
		"a record is processed again after an abort": func(s script) {
			r := s.write(p0, 0)
			s.process(1, r)
			s.commit(s.process(1, r))
			s.groupAt(1)
			s.drainedAt(1, true)
		},
		"a position jumps both ways on a rebalance or seek": func(s script) {
			first, _, third := s.write(p0, 0), s.write(p0, 1), s.write(p0, 2)
			for _, r := range []Record{first, third, first} {
				s.AddPoll(Poll{Client: "a", Partition: p0, Jumped: true, Records: []Record{r}})
			}
		},
		"a share group delivers again and out of order": func(s script) {
			first, second := s.write(p0, 0), s.write(p0, 1)
			s.AddPoll(Poll{Client: "a", Group: "g", Partition: p0, Shared: true, Records: []Record{second, first, second}})
			s.AddRelease("g", p0, 1)
			s.AddAcceptance(Acceptance{Group: "g", Partition: p0, Offset: 0})
			s.AddAcceptance(Acceptance{Group: "g", Partition: p0, Offset: 1})
			s.drainedAt(2, false)
		},
		"a member acknowledges a record that another has finished meanwhile": func(s script) {
			slow := Acceptance{Group: "g", Partition: p0, Fetched: s.Now()}
			s.AddAcceptance(Acceptance{Group: "g", Partition: p0, Fetched: s.Now()})
			s.AddAcceptance(slow)
		},
		"different producers overtake each other": func(s script) {
			s.acked(Send{Client: "a", Partition: p0}, 1)
			s.acked(Send{Client: "b", Partition: p0}, 0)
		},
		"a member commits a lower offset": func(s script) {
			s.beginCommit(9)(Succeeded, false)
			s.beginCommit(5)(Succeeded, false)
			s.groupAt(5)
		},
		"an unanswered commit arrives late": func(s script) {
			s.beginCommit(3)
			s.beginCommit(5)(Succeeded, true)
			s.beginCommit(9)(Succeeded, false)
			s.groupAt(3)
			s.groupAt(5)
		},
		"a reading overlaps a commit": func(s script) {
			began := s.Now()
			s.beginCommit(5)(Succeeded, false)
			s.AddGroupOffset(GroupOffset{Group: "g", Partition: p0, Offset: NoOffset, Began: began})
		},
		"a commit was under way when its client was fenced": func(s script) {
			txn, end := s.BeginTxn("member"), s.beginCommit(5)
			s.RequestCommit(txn)
			s.Fence("member")
			s.EndTxn(txn, Succeeded)
			end(Succeeded, false)
		},
		"replicas compact at their own pace": func(s script) {
			old, gone, tombstone, latest := s.put("a", 0), s.put("b", 1), s.remove("b", 2), s.put("a", 3)
			s.poll(table, latest)
			s.final(table, old, gone, tombstone, latest)
			s.holds(2, table, true, tombstone, latest)
			s.holds(3, table, true, latest)
		},
		"a tombstone of unknown fate deletes a key and is dropped": func(s script) {
			s.put("a", 0)
			s.unanswered(Send{Partition: table, Key: "a", Tombstone: true}, 1)
			s.final(table)
		},
		"records are deleted on request": func(s script) {
			first, second := s.write(p0, 0), s.write(p0, 1)
			s.Trim(p0, 1)
			s.poll(p0, second)
			s.final(p0, second)
			s.holds(2, p0, false, first, second)
		},
	} {
		t.Run(name, func(t *testing.T) {
			s := newScript()
			build(s)
			require.Empty(t, Check(s.Log).Anomalies)
		})
	}
}
