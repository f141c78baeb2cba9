package history

// checkReplicas compares each copy of a partition with the final read. Replicas
// compact and trim on their own, so either may lack what may be dropped.
func (c *checker) checkReplicas() {
	for i := range c.copies {
		replica := &c.copies[i]
		if final := c.partition(replica.Partition).finalRead(replica.Committed); final != replica {
			c.compare(final, replica)
		}
	}
}

// compare reports the first difference between two copies.
func (c *checker) compare(a, b *Copy) {
	end := min(a.End, b.End)
	for left, right := a.Entries, b.Entries; len(left) > 0 || len(right) > 0; {
		if len(left) == 0 || len(right) > 0 && right[0].Offset < left[0].Offset {
			a, b, left, right = b, a, right, left
		}
		switch e := left[0]; {
		case e.Offset >= end:
			return
		case len(right) > 0 && right[0].Offset == e.Offset:
			if right[0] != e {
				c.flag(ReplicaDivergence, 0, "%v offset %d is %+v on node %d and %+v on node %d", a.Partition, e.Offset, e, a.Node, right[0], b.Node)
				return
			}
			right = right[1:]
		case !c.mayLack(a.Partition, e):
			c.flag(ReplicaDivergence, 0, "%v offset %d is %+v on node %d and missing on node %d (read_committed: %t)",
				a.Partition, e.Offset, e, a.Node, b.Node, a.Committed)
			return
		}
		left = left[1:]
	}
}

func (c *checker) mayLack(p Partition, e Entry) bool {
	switch {
	case e.Offset < c.trims[p]:
		return true
	case c.sent(e.Value, p):
		return c.mayBeDropped(e.Value)
	default:
		return c.policies[p.Topic] != Retained
	}
}
