package history

import (
	"cmp"
	"slices"
)

// register is one group's offset for one partition. Commits may lower it, so
// it is judged as a register: a reading must show a commit that was not surely
// replaced before the reading began.
type register struct {
	commits  map[int64][]Commit // by offset
	evidence []evidence
}

// evidence says that, from a moment on, a commit is known to have taken effect.
type evidence struct {
	from  Moment
	began Moment
	of    int64
}

// resolve gives a transactional commit the outcome of its transaction.
func (c *checker) resolve(commit Commit) Commit {
	if commit.Txn != 0 {
		t := c.transactions[commit.Txn-1]
		commit.outcome, commit.ended, commit.repeated = c.verdicts[commit.Txn-1], t.ended, false
		if t.outcome == Unknown {
			commit.ended = never
		}
	}
	if commit.outcome == Unknown {
		commit.ended = never
	}
	return commit
}

func (c *checker) checkGroupOffsets() {
	registers := map[groupPartition]*register{}
	registerOf := func(group string, p Partition) *register {
		key := groupPartition{group, p}
		if registers[key] == nil { // it starts as if NoOffset had been committed before the run
			registers[key] = &register{commits: map[int64][]Commit{NoOffset: {{outcome: Succeeded}}}}
		}
		return registers[key]
	}
	for _, commit := range c.commits {
		commit = c.resolve(commit)
		r := registerOf(commit.Group, commit.Partition)
		r.commits[commit.Offset] = append(r.commits[commit.Offset], commit)
		if commit.outcome == Succeeded {
			r.evidence = append(r.evidence, evidence{commit.ended, commit.began, commit.Offset})
		}
	}
	for _, reading := range c.groupOffsets {
		r := registerOf(reading.Group, reading.Partition)
		if sources := r.sources(reading); len(sources) > 0 {
			r.evidence = append(r.evidence, evidence{reading.ended, sources[0].began, reading.Offset})
		}
	}
	for _, r := range registers {
		r.accumulate()
	}
	for _, reading := range c.groupOffsets {
		c.checkReading(registerOf(reading.Group, reading.Partition), reading)
	}
}

// sources returns the commits that a reading may show, earliest first.
func (r *register) sources(reading GroupOffset) []Commit {
	return slices.DeleteFunc(slices.Clone(r.commits[reading.Offset]), func(commit Commit) bool {
		return commit.outcome == Failed || commit.began > reading.ended
	})
}

// accumulate sorts the evidence, and makes each piece name the newest commit so far.
func (r *register) accumulate() {
	slices.SortStableFunc(r.evidence, func(a, b evidence) int { return cmp.Compare(a.from, b.from) })
	for i := 1; i < len(r.evidence); i++ {
		if before := r.evidence[i-1]; before.began > r.evidence[i].began {
			r.evidence[i].began, r.evidence[i].of = before.began, before.of
		}
	}
}

func (c *checker) checkReading(r *register, reading GroupOffset) {
	sources := r.sources(reading)
	if len(sources) == 0 {
		kind := Phantom
		if slices.ContainsFunc(r.commits[reading.Offset], func(commit Commit) bool { return commit.Txn != 0 }) {
			kind = TornTransaction
		}
		c.flag(kind, reading.ended, "group %s has offset %d for %v, which no commit that could have taken effect gave it",
			reading.Group, reading.Offset, reading.Partition)
		return
	}
	known, _ := slices.BinarySearchFunc(r.evidence, reading.Began, func(e evidence, at Moment) int { return cmp.Compare(e.from, at) })
	if known == 0 {
		return
	}
	newest := r.evidence[known-1]
	if !slices.ContainsFunc(sources, func(commit Commit) bool { return commit.repeated || commit.ended >= newest.began }) {
		c.flag(Regression, reading.ended, "group %s has offset %d for %v, after the later commit of %d at %v took effect",
			reading.Group, reading.Offset, reading.Partition, newest.of, newest.began)
	}
}

// checkEndOffsets requires that no leader reports less than any
// did before, and that the final read ends no lower.
func (c *checker) checkEndOffsets() {
	type series struct {
		partition Partition
		stable    bool
	}
	records := map[series][]EndOffset{} // those that were the highest when they came
	for _, reading := range c.endOffsets {
		key := series{reading.Partition, reading.Stable}
		earlier := records[key]
		for i := len(earlier) - 1; i >= 0; i-- {
			if e := earlier[i]; e.ended < reading.Began && e.Offset > reading.Offset {
				c.flag(Regression, reading.ended, "%v ended at %d in leader epoch %d, and then at %d in epoch %d (stable: %t)",
					reading.Partition, e.Offset, e.LeaderEpoch, reading.Offset, reading.LeaderEpoch, reading.Stable)
				break
			}
		}
		if n := len(earlier); n == 0 || earlier[n-1].Offset < reading.Offset {
			records[key] = append(earlier, reading)
		}
		if final := c.partition(reading.Partition).final; final != nil && final.End < reading.Offset {
			c.flag(Regression, reading.ended, "%v ended at %d, and in the final read at %d", reading.Partition, reading.Offset, final.End)
		}
	}
}
