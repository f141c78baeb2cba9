package history

import (
	"fmt"
	"runtime/pprof"
	"strings"
	"sync"
	"time"
)

// Log is the record of one run. It is safe for concurrent use. An operation is
// entered before it is sent, as Unknown, so one that never returns needs no more.
type Log struct {
	mu    sync.Mutex
	began time.Time
	last  Moment

	policies     map[string]Policy
	sends        []Send        // by Value, from 1
	transactions []transaction // by TxnID, from 1
	polls        []Poll
	commits      []Commit
	groupOffsets []GroupOffset
	endOffsets   []EndOffset
	acceptances  []Acceptance
	releases     map[sharedRecord]int
	tenures      map[groupPartition][]Tenure
	drained      []Drained
	copies       []Copy
	fences       map[string]Moment   // by client
	trims        map[Partition]int64 // the highest log start ever asked for
	stalls       []Anomaly
	stacks       strings.Builder // at the first stall
	faults       map[string]int
	notes        []note
}

type note struct {
	at   Moment
	text string
}

// NewLog returns an empty log, whose time starts now.
func NewLog() *Log {
	return &Log{
		began: time.Now(), policies: map[string]Policy{}, fences: map[string]Moment{},
		trims: map[Partition]int64{}, faults: map[string]int{},
	}
}

// Now returns a moment after all earlier ones.
func (l *Log) Now() (now Moment) {
	l.update(func(at Moment) { now = at })
	return now
}

func (l *Log) update(change func(now Moment)) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.last = max(l.last+1, Moment(time.Since(l.began)))
	change(l.last)
}

// SetPolicy declares a topic that is not Retained.
func (l *Log) SetPolicy(topic string, policy Policy) {
	l.update(func(Moment) { l.policies[topic] = policy })
}

// BeginSend returns the value that the record must carry.
func (l *Log) BeginSend(s Send) (value Value) {
	l.update(func(now Moment) {
		s.began, s.offset = now, NoOffset
		l.sends = append(l.sends, s)
		value = Value(len(l.sends))
	})
	return value
}

// EndSend records the answer to a send. The offset may be NoOffset.
func (l *Log) EndSend(value Value, outcome Outcome, offset int64) {
	l.update(func(Moment) { l.sends[value-1].outcome, l.sends[value-1].offset = outcome, offset })
}

// BeginTxn starts a transaction, which counts as failed until RequestCommit.
func (l *Log) BeginTxn(client string) (id TxnID) {
	l.update(func(Moment) {
		l.transactions = append(l.transactions, transaction{client: client, outcome: Failed})
		id = TxnID(len(l.transactions))
	})
	return id
}

// RequestCommit must come before the request is sent, and after all the
// transaction's sends have succeeded.
func (l *Log) RequestCommit(id TxnID) {
	l.update(func(now Moment) { l.transactions[id-1].commitRequested, l.transactions[id-1].outcome = now, Unknown })
}

// EndTxn records whether a transaction committed.
func (l *Log) EndTxn(id TxnID, outcome Outcome) {
	l.update(func(now Moment) { l.transactions[id-1].ended, l.transactions[id-1].outcome = now, outcome })
}

// BeginCommit returns the function that records the answer. Repeated means that
// a copy of the request went unanswered, and so may still arrive.
func (l *Log) BeginCommit(c Commit) (end func(outcome Outcome, repeated bool)) {
	var index int
	l.update(func(now Moment) {
		c.began, index = now, len(l.commits)
		l.commits = append(l.commits, c)
	})
	return func(outcome Outcome, repeated bool) {
		l.update(func(now Moment) {
			c := &l.commits[index]
			c.ended, c.outcome, c.repeated = now, outcome, repeated
		})
	}
}

// AddPoll records a poll that has just returned.
func (l *Log) AddPoll(p Poll) {
	l.update(func(now Moment) { p.at = now; l.polls = append(l.polls, p) })
}

// AddGroupOffset records an answer that has just arrived.
func (l *Log) AddGroupOffset(o GroupOffset) {
	l.update(func(now Moment) { o.ended = now; l.groupOffsets = append(l.groupOffsets, o) })
}

// AddEndOffset records an answer that has just arrived.
func (l *Log) AddEndOffset(o EndOffset) {
	l.update(func(now Moment) { o.ended = now; l.endOffsets = append(l.endOffsets, o) })
}

// AddAcceptance records a confirmation that has just arrived.
func (l *Log) AddAcceptance(a Acceptance) {
	l.update(func(now Moment) { a.at = now; l.acceptances = append(l.acceptances, a) })
}

type sharedRecord struct {
	groupPartition
	offset int64
}

// AddRelease records that a member of a share group gave a record back unprocessed.
func (l *Log) AddRelease(group string, p Partition, offset int64) {
	l.update(func(Moment) {
		if l.releases == nil {
			l.releases = map[sharedRecord]int{}
		}
		l.releases[sharedRecord{groupPartition{group, p}, offset}]++
	})
}

// AddDrained records where a group ended.
func (l *Log) AddDrained(d Drained) { l.update(func(Moment) { l.drained = append(l.drained, d) }) }

// AddCopy records what a replica held in the end.
func (l *Log) AddCopy(c Copy) { l.update(func(Moment) { l.copies = append(l.copies, c) }) }

// Fence records that the cluster has confirmed a client's successor. No commit
// that the client requests from now on may succeed.
func (l *Log) Fence(client string) { l.update(func(now Moment) { l.fences[client] = now }) }

// Trim must come before a request to delete the records below an offset.
func (l *Log) Trim(p Partition, below int64) {
	l.update(func(Moment) { l.trims[p] = max(l.trims[p], below) })
}

// Stallf records that a healed cluster did not do something in good time.
func (l *Log) Stallf(format string, args ...any) {
	l.update(func(now Moment) {
		if len(l.stalls) == 0 {
			_ = pprof.Lookup("goroutine").WriteTo(&l.stacks, 1) // a Builder takes everything
		}
		l.stalls = append(l.stalls, Anomaly{Kind: Stall, At: now, Detail: fmt.Sprintf(format, args...)})
	})
}

// Stacks shows what this process's goroutines were doing at the first stall, if there was one.
func (l *Log) Stacks() string {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.stacks.String()
}

// Fault counts a fault that has fired, and puts it in the timeline.
func (l *Log) Fault(kind, format string, args ...any) {
	l.update(func(Moment) { l.faults[kind]++ })
	l.Notef("%s: %s", kind, fmt.Sprintf(format, args...))
}

// Notef adds a line to the timeline.
func (l *Log) Notef(format string, args ...any) {
	l.update(func(now Moment) { l.notes = append(l.notes, note{now, fmt.Sprintf(format, args...)}) })
}

// Timeline returns the last faults and notes, at most limit lines.
func (l *Log) Timeline(limit int) string {
	l.mu.Lock()
	defer l.mu.Unlock()
	var text strings.Builder
	for _, n := range l.notes[max(0, len(l.notes)-limit):] {
		fmt.Fprintf(&text, "%10v %s\n", n.at, n.text)
	}
	return text.String()
}
