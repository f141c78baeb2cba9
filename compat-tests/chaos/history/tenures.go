package history

import (
	"cmp"
	"maps"
	"slices"
)

// Tenure is a time in which a member of a streams group surely owned an active task. It began when
// the member was given the task. Until is when it sent a commit for that task, which the group took.
type Tenure struct {
	Client      string
	Group       string
	Task        Partition // the one that the task reads
	From, Until Moment
}

// AddTenure records a tenure, or that one which began at the same moment has lasted longer.
func (l *Log) AddTenure(t Tenure) {
	l.update(func(Moment) {
		if l.tenures == nil {
			l.tenures = map[groupPartition][]Tenure{}
		}
		key := groupPartition{t.Group, t.Task}
		if known := l.tenures[key]; len(known) > 0 && known[len(known)-1].From == t.From {
			known[len(known)-1] = t
		} else {
			l.tenures[key] = append(known, t)
		}
	})
}

func (c *checker) checkTenures() {
	for _, key := range slices.SortedFunc(maps.Keys(c.tenures), func(a, b groupPartition) int {
		return cmp.Compare(c.tenures[a][0].Until, c.tenures[b][0].Until)
	}) {
		for i, later := range c.tenures[key] {
			for _, earlier := range c.tenures[key][:i] {
				if earlier.Client != later.Client && earlier.From < later.Until && later.From < earlier.Until {
					c.flag(TwoOwners, max(earlier.From, later.From), "in group %s, the task of %v was %s's from %v to %v, and %s's from %v to %v",
						later.Group, later.Task, earlier.Client, earlier.From, earlier.Until, later.Client, later.From, later.Until)
				}
			}
		}
	}
}
