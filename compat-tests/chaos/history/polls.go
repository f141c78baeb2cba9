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

// givenTo returns, by offset, a poll in which a group got each record. A release undoes one delivery.
func (c *checker) givenTo(d Drained, polls []*Poll) map[int64]*Poll {
	given, deliveries := map[int64]*Poll{}, map[int64]int{}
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
			if deliveries[r.Offset]++; deliveries[r.Offset] > c.releases[sharedRecord{groupPartition{d.Group, d.Partition}, r.Offset}] {
				given[r.Offset] = poll
			}
		}
	}
	return given
}

// checkAcceptances requires that a share group does not take a finished record
// up again. That takes both a fetch sent after the first confirmation and a
// second confirmation. A deposed leader can hand out finished records, but
// confirms none. And a member whose lock ran out is told of success if another
// member has finished its record and all before it.
func (c *checker) checkAcceptances() {
	finished := map[Acceptance]Moment{}
	for _, a := range c.acceptances {
		record := Acceptance{Group: a.Group, Partition: a.Partition, Offset: a.Offset}
		if first, ok := finished[record]; !ok {
			finished[record] = a.at
		} else if a.Fetched > first {
			c.flag(Redelivery, a.at, "group %s finished %v offset %d at %v, and again after a fetch at %v", a.Group, a.Partition, a.Offset, first, a.Fetched)
		}
	}
}
