package history

import (
	"cmp"
	"slices"
)

// placeRecords gives each send its offset, from acknowledgements and reads.
func (c *checker) placeRecords() {
	for i := range c.sends {
		s := &c.sends[i]
		if c.facts[i].offset = NoOffset; s.outcome == Succeeded && s.offset != NoOffset {
			c.place(s.Partition, Record{s.offset, Value(i + 1)}, s.began)
		}
	}
	for _, poll := range c.polls {
		for _, r := range poll.Records {
			c.observe(poll.Partition, r, poll.Committed, poll.Client, poll.at)
		}
	}
	for i := range c.copies {
		c.observeCopy(&c.copies[i])
	}
	for _, p := range c.partitions {
		slices.SortStableFunc(p.placed, func(a, b Record) int { return cmp.Compare(a.Offset, b.Offset) })
	}
}

func (c *checker) place(partition Partition, r Record, at Moment) {
	p, facts := c.partition(partition), &c.facts[r.Value-1]
	if facts.offset == r.Offset {
		return
	}
	other, taken := p.values[r.Offset]
	if !taken {
		p.values[r.Offset] = r.Value
	} else if other != r.Value {
		c.flag(InconsistentOffset, at, "%v offset %d holds both %s and %s", partition, r.Offset, c.describe(other), c.describe(r.Value))
	}
	if facts.offset == NoOffset {
		facts.offset = r.Offset
		p.placed = append(p.placed, r)
	} else if other != r.Value {
		c.flag(Duplicate, at, "%v has %s at offsets %d and %d", partition, c.describe(r.Value), facts.offset, r.Offset)
	}
}

// observe takes in one read of one record. A zero moment is the end of the run.
func (c *checker) observe(partition Partition, r Record, committed bool, reader string, at Moment) {
	p := c.partition(partition)
	p.highestRead = max(p.highestRead, r.Offset)
	if !c.sent(r.Value, partition) {
		c.flag(Phantom, at, "%s read value %d from %v offset %d, where it was never sent", reader, r.Value, partition, r.Offset)
		return
	}
	c.place(partition, r, at)
	s, facts := &c.sends[r.Value-1], &c.facts[r.Value-1]
	switch {
	case s.outcome == Failed && !facts.read:
		c.flag(AbortedRead, at, "%s read the refused %s from %v offset %d", reader, c.describe(r.Value), partition, r.Offset)
	case !committed || s.Txn == 0 || facts.readCommitted:
	case c.transactions[s.Txn-1].outcome == Failed:
		c.flag(AbortedRead, at, "%s read the aborted %s from %v offset %d", reader, c.describe(r.Value), partition, r.Offset)
	case at != 0 && at < c.transactions[s.Txn-1].commitRequested:
		c.flag(PrematureRead, at, "%s read %s from %v offset %d, whose commit was requested at %v",
			reader, c.describe(r.Value), partition, r.Offset, c.transactions[s.Txn-1].commitRequested)
	}
	facts.read, facts.readCommitted = true, facts.readCommitted || committed
}

// observeCopy takes in a final read. Other copies are only compared with that.
func (c *checker) observeCopy(replica *Copy) {
	p := c.partition(replica.Partition)
	switch {
	case p.finalRead(replica.Committed) != nil:
		return
	case replica.Committed:
		p.finalCommitted = replica
	default:
		p.final = replica
	}
	if c.policies[replica.Partition.Topic] == Internal {
		return
	}
	for _, e := range replica.Entries {
		if e.Marker {
			continue
		}
		c.observe(replica.Partition, e.Record, replica.Committed, "the final read", 0)
		if c.sent(e.Value, replica.Partition) {
			facts := &c.facts[e.Value-1]
			facts.inFinal, facts.inFinalCommitted = facts.inFinal || !replica.Committed, facts.inFinalCommitted || replica.Committed
		}
	}
}

// checkDurability requires every record that was acknowledged or read to be in
// the final reads, unless its topic was allowed to drop it.
func (c *checker) checkDurability() {
	survivor := make([]Value, len(c.transactions))
	for i, s := range c.sends {
		if s.Txn != 0 && c.facts[i].readCommitted {
			survivor[s.Txn-1] = Value(i + 1)
		}
	}
	for i := range c.sends {
		s, facts, value := &c.sends[i], &c.facts[i], Value(i+1)
		if s.outcome != Succeeded && !facts.read || c.mayBeDropped(value) {
			continue
		}
		p := c.partition(s.Partition)
		hidden := p.finalCommitted != nil && !facts.inFinalCommitted && c.effect(value) == Succeeded
		if hidden && s.Txn != 0 && survivor[s.Txn-1] != 0 && survivor[s.Txn-1] != value {
			c.flag(TornTransaction, s.began, "%s took effect, but not %s at %v offset %d",
				c.describe(survivor[s.Txn-1]), c.describe(value), s.Partition, facts.offset)
		}
		switch gone := p.final != nil && !facts.inFinal; {
		case !gone && !hidden:
		case c.policies[s.Partition.Topic] == Compacted: // checkCompaction reports it
		case facts.offset < p.highestRead && (!facts.read || !gone && !facts.readCommitted):
			c.flag(LostWrite, s.began, "%s belongs at %v offset %d, and readers went past without it", c.describe(value), s.Partition, facts.offset)
		default:
			c.flag(UnseenWrite, s.began, "%s was at %v offset %d, and the final read lacks it", c.describe(value), s.Partition, facts.offset)
		}
	}
}

func (c *checker) checkSendOrder() {
	type stream struct {
		client    string
		partition Partition
	}
	previous := map[stream]Value{}
	for i := range c.sends {
		s, offset := &c.sends[i], c.facts[i].offset
		if offset == NoOffset {
			continue
		}
		key := stream{s.Client, s.Partition}
		if before := previous[key]; before != 0 && c.facts[before-1].offset > offset {
			c.flag(SendReordering, s.began, "%v has %s at offset %d, before the earlier %s at %d",
				s.Partition, c.describe(Value(i+1)), offset, c.describe(before), c.facts[before-1].offset)
		}
		previous[key] = Value(i + 1)
	}
}
