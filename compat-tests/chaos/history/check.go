package history

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
)

// Check judges a finished run. It changes nothing, and the same log always
// gives the same report. Checks that need a final read pass over a partition
// that has none, so a caller that fails to make one must record a stall.
func Check(l *Log) Report {
	l.mu.Lock()
	defer l.mu.Unlock()
	c := &checker{
		Log: l, report: Report{Found: map[Kind]int{}, Faults: maps.Clone(l.faults)},
		facts: make([]sendFacts, len(l.sends)), partitions: map[Partition]*partitionFacts{},
	}
	c.placeRecords()
	c.decideTransactions()
	c.findLatestByKey()

	c.checkDurability()
	c.checkSendOrder()
	c.checkReadCycles()
	c.checkZombies()
	c.checkPollOrder()
	c.checkGroupCoverage()
	c.checkAcceptances()
	c.checkGroupOffsets()
	c.checkTenures()
	c.checkEndOffsets()
	c.checkCompaction()
	c.checkReplicas()
	for _, stall := range l.stalls {
		c.flag(Stall, stall.At, "%s", stall.Detail)
	}
	c.count()
	return c.report
}

// checker holds a log and what follows from it.
type checker struct {
	*Log
	report     Report
	facts      []sendFacts // beside Log.sends
	verdicts   []Outcome   // beside Log.transactions: whether each took effect
	partitions map[Partition]*partitionFacts
}

type sendFacts struct {
	offset        int64 // where it was first acknowledged or read
	read          bool
	readCommitted bool
	// inFinal and inFinalCommitted tell which final reads have it.
	inFinal, inFinalCommitted bool
}

type partitionFacts struct {
	values      map[int64]Value
	placed      []Record // every send with a known offset, by offset
	highestRead int64
	// final and finalCommitted are nil without such a final read.
	final, finalCommitted *Copy
	latest                map[string]Record // by key, among the sends that took effect
	doubtfulTombstones    map[string]int64  // by key, the highest offset that one may have
}

func (c *checker) partition(p Partition) *partitionFacts {
	facts := c.partitions[p]
	if facts == nil {
		facts = &partitionFacts{
			values: map[int64]Value{}, highestRead: NoOffset, latest: map[string]Record{}, doubtfulTombstones: map[string]int64{},
		}
		c.partitions[p] = facts
	}
	return facts
}

func (p *partitionFacts) finalRead(committed bool) *Copy {
	if committed {
		return p.finalCommitted
	}
	return p.final
}

// between returns the placed records with from <= offset < to.
func (p *partitionFacts) between(from, to int64) []Record {
	search := func(offset int64) int {
		index, _ := slices.BinarySearchFunc(p.placed, offset, func(r Record, offset int64) int { return cmp.Compare(r.Offset, offset) })
		return index
	}
	return p.placed[search(from):search(max(from, to))]
}

func (c *checker) flag(kind Kind, at Moment, format string, args ...any) {
	if c.report.Found[kind]++; c.report.Found[kind] <= examplesPerKind {
		c.report.Anomalies = append(c.report.Anomalies, Anomaly{Kind: kind, At: at, Detail: fmt.Sprintf(format, args...)})
	}
}

// sent reports whether a value was sent to a partition.
func (c *checker) sent(value Value, p Partition) bool {
	return value >= 1 && int(value) <= len(c.sends) && c.sends[value-1].Partition == p
}

func (c *checker) describe(value Value) string {
	s := &c.sends[value-1]
	if s.Txn != 0 {
		return fmt.Sprintf("value %d (sent by %s at %v in transaction %d)", value, s.Client, s.began, s.Txn)
	}
	return fmt.Sprintf("value %d (sent by %s at %v)", value, s.Client, s.began)
}

func (c *checker) count() {
	r := &c.report
	for _, s := range c.sends {
		switch s.outcome {
		case Succeeded:
			r.Acknowledged++
		case Unknown:
			r.UnknownSends++
		}
	}
	for _, t := range c.transactions {
		switch t.outcome {
		case Succeeded:
			r.Committed++
		case Failed:
			r.Aborted++
		case Unknown:
			r.UnknownTxns++
		}
	}
	for _, p := range c.polls {
		r.Polled += len(p.Records)
	}
	for _, commit := range c.commits {
		if commit.outcome == Succeeded {
			r.OffsetCommits++
		}
	}
	r.Acceptances, r.OffsetReadings = len(c.acceptances), len(c.groupOffsets)+len(c.endOffsets)
	r.Fenced, r.CopiesJudged = len(c.fences), len(c.copies)
}
