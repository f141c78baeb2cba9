package history

import (
	"maps"
	"math"
	"slices"
)

func (c *checker) findLatestByKey() {
	for i := range c.sends {
		s, r := &c.sends[i], Record{c.facts[i].offset, Value(i + 1)}
		if c.policies[s.Partition.Topic] != Compacted {
			continue
		}
		p := c.partition(s.Partition)
		switch effect := c.effect(r.Value); {
		case effect == Succeeded && r.Offset != NoOffset:
			if latest, ok := p.latest[s.Key]; !ok || latest.Offset < r.Offset {
				p.latest[s.Key] = r
			}
		case effect != Failed && s.Tombstone:
			// It may have deleted the key and then been dropped, all unseen.
			if r.Offset == NoOffset {
				r.Offset = math.MaxInt64
			}
			p.doubtfulTombstones[s.Key] = max(p.doubtfulTombstones[s.Key], r.Offset)
		}
	}
}

func (c *checker) trimmed(value Value) bool {
	below, ok := c.trims[c.sends[value-1].Partition]
	return ok && c.facts[value-1].offset < below
}

// mayBeDropped reports whether deletion or compaction may have removed a send.
func (c *checker) mayBeDropped(value Value) bool {
	s := &c.sends[value-1]
	if c.trimmed(value) {
		return true
	}
	if c.policies[s.Partition.Topic] != Compacted {
		return false
	}
	p := c.partition(s.Partition)
	return s.Tombstone || p.latest[s.Key].Value != value || p.doubtfulTombstones[s.Key] > c.facts[value-1].offset
}

// checkCompaction builds a table from each replica of a compacted partition, as
// a reader would, and compares it with the latest write to each key.
func (c *checker) checkCompaction() {
	for _, replica := range c.copies {
		if !replica.Committed || c.policies[replica.Partition.Topic] != Compacted {
			continue
		}
		table := map[string]Record{}
		for _, e := range replica.Entries {
			if c.sent(e.Value, replica.Partition) {
				table[c.sends[e.Value-1].Key] = e.Record
			}
		}
		p := c.partition(replica.Partition)
		for _, key := range slices.Sorted(maps.Keys(p.latest)) {
			latest := p.latest[key]
			switch held, ok := table[key]; {
			case ok && held.Offset >= latest.Offset:
			case ok && !c.sends[held.Value-1].Tombstone:
				c.flag(CompactionError, c.sends[latest.Value-1].began, "on node %d, key %q of %v is back at offset %d; %s at offset %d replaced or deleted that",
					replica.Node, key, replica.Partition, held.Offset, c.describe(latest.Value), latest.Offset)
			case !c.mayBeDropped(latest.Value):
				c.flag(CompactionError, c.sends[latest.Value-1].began, "on node %d, key %q of %v lacks its latest %s at offset %d",
					replica.Node, key, replica.Partition, c.describe(latest.Value), latest.Offset)
			}
		}
	}
}
