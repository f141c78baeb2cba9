package history

// due reports whether a reader that passes a record's offset must be given it.
func (c *checker) due(r Record, committed bool) bool {
	return !c.mayBeDropped(r.Value) && (!committed || c.effect(r.Value) == Succeeded)
}

// checkPollOrder follows each consumer through each partition. A gap in the
// offsets is a skip only if a record is known to be there.
func (c *checker) checkPollOrder() {
	type stream struct {
		client    string
		partition Partition
	}
	positions := map[stream]int64{}
	for _, poll := range c.polls {
		if poll.Shared || len(poll.Records) == 0 {
			continue
		}
		key := stream{poll.Client, poll.Partition}
		position := positions[key]
		if poll.Jumped {
			position = poll.Records[0].Offset
		}
		for _, r := range poll.Records {
			if r.Offset < position {
				c.flag(PollRewind, poll.at, "%s read %v offset %d after offset %d", poll.Client, poll.Partition, r.Offset, position-1)
			}
			for _, passed := range c.partition(poll.Partition).between(position, r.Offset) {
				if c.due(passed, poll.Committed) {
					c.flag(PollSkip, poll.at, "%s went on to %v offset %d without %s at offset %d",
						poll.Client, poll.Partition, r.Offset, c.describe(passed.Value), passed.Offset)
					break
				}
			}
			position = r.Offset + 1
		}
		positions[key] = position
	}
}

type groupPartition struct {
	group     string
	partition Partition
}

// checkGroupCoverage requires that, however its members jumped, a group was
// given every record that it claims to be done with. For an exactly-once group
// only committed transactions count, and each record must be in just one.
func (c *checker) checkGroupCoverage() {
	polls := map[groupPartition][]*Poll{}
	for i := range c.polls {
		if poll := &c.polls[i]; poll.Group != "" {
			key := groupPartition{poll.Group, poll.Partition}
			polls[key] = append(polls[key], poll)
		}
	}
	for _, d := range c.drained {
		given := c.givenTo(d, polls[groupPartition{d.Group, d.Partition}])
		for _, r := range c.partition(d.Partition).between(0, d.Offset) {
			if given[r.Offset] == nil && c.due(r, true) {
				c.flag(PollSkip, c.sends[r.Value-1].began, "group %s reached %v offset %d without %s at offset %d",
					d.Group, d.Partition, d.Offset, c.describe(r.Value), r.Offset)
			}
		}
	}
}

// givenTo returns, by offset, a poll in which a group got each record.
func (c *checker) givenTo(d Drained, polls []*Poll) map[int64]*Poll {
	given := map[int64]*Poll{}
	for _, poll := range polls {
		if d.ExactlyOnce && (poll.Txn == 0 || c.verdicts[poll.Txn-1] != Succeeded) {
			continue
		}
		for _, r := range poll.Records {
			if first := given[r.Offset]; d.ExactlyOnce && first != nil {
				c.flag(PollRewind, poll.at, "group %s processed %v offset %d in transaction %d of %s, and again in %d of %s",
					d.Group, d.Partition, r.Offset, first.Txn, first.Client, poll.Txn, poll.Client)
			}
			// A record of unknown fate can still arrive, and be processed, after the group was asked.
			if d.ExactlyOnce && r.Offset >= d.Offset && c.transactions[poll.Txn-1].commitRequested < d.Began {
				c.flag(TornTransaction, poll.at, "transaction %d processed %v offset %d, but group %s ended at %d",
					poll.Txn, d.Partition, r.Offset, d.Group, d.Offset)
			}
			given[r.Offset] = poll
		}
	}
	return given
}

// checkAcceptances requires that a share group finishes a record once. A mere
// delivery proves nothing, since a deposed leader can hand out finished
// records, but that leader can confirm none.
func (c *checker) checkAcceptances() {
	confirmed := map[Acceptance]Moment{}
	for _, a := range c.acceptances {
		at := a.at
		a.at = 0
		if first, ok := confirmed[a]; ok {
			c.flag(Redelivery, at, "group %s finished %v offset %d, which it had finished at %v", a.Group, a.Partition, a.Offset, first)
		}
		confirmed[a] = at
	}
}
