package history

import "slices"

// decideTransactions settles unknown outcomes by what read_committed readers saw.
func (c *checker) decideTransactions() {
	c.verdicts = make([]Outcome, len(c.transactions))
	for i, t := range c.transactions {
		c.verdicts[i] = t.outcome
	}
	for i, s := range c.sends {
		if s.Txn == 0 || c.transactions[s.Txn-1].outcome != Unknown {
			continue
		}
		verdict, facts := &c.verdicts[s.Txn-1], c.facts[i]
		wouldShow := c.policies[s.Partition.Topic] == Retained && c.partition(s.Partition).finalCommitted != nil && !c.trimmed(Value(i+1))
		if facts.readCommitted {
			*verdict = Succeeded
		} else if *verdict == Unknown && wouldShow {
			*verdict = Failed
		}
	}
}

// effect tells whether read_committed readers are due to see a send.
func (c *checker) effect(value Value) Outcome {
	s := &c.sends[value-1]
	switch {
	case s.Txn != 0 && c.verdicts[s.Txn-1] != Succeeded:
		return c.verdicts[s.Txn-1]
	case c.facts[value-1].read:
		return Succeeded
	default:
		return s.outcome
	}
}

// checkReadCycles looks for a cycle in which each transaction read a write of
// the next. Cycles in the order of writes are legal: Kafka interleaves them.
func (c *checker) checkReadCycles() {
	sources := make([][]TxnID, len(c.transactions)+1)
	for _, poll := range c.polls {
		for _, r := range poll.Records {
			if poll.Txn != 0 && poll.Committed && c.sent(r.Value, poll.Partition) {
				if writer := c.sends[r.Value-1].Txn; writer != 0 && writer != poll.Txn {
					sources[poll.Txn] = append(sources[poll.Txn], writer)
				}
			}
		}
	}
	var path []TxnID
	onPath, visited := make([]bool, len(sources)), make([]bool, len(sources))
	var visit func(TxnID)
	visit = func(id TxnID) {
		if onPath[id] {
			c.flag(ReadCycle, c.transactions[id-1].commitRequested, "each of the transactions %v read a write of the next", path[slices.Index(path, id):])
		}
		if visited[id] {
			return
		}
		path, onPath[id], visited[id] = append(path, id), true, true
		for _, source := range slices.Compact(sources[id]) {
			visit(source)
		}
		path, onPath[id] = path[:len(path)-1], false
	}
	for id := range sources {
		visit(TxnID(id))
	}
}

func (c *checker) checkZombies() {
	for i, t := range c.transactions {
		if fence, ok := c.fences[t.client]; ok && t.commitRequested > fence && c.verdicts[i] == Succeeded {
			c.flag(ZombieSuccess, t.commitRequested, "%s was fenced at %v and then committed transaction %d", t.client, fence, i+1)
		}
	}
	for _, commit := range c.commits {
		if fence, ok := c.fences[commit.Client]; ok && commit.began > fence && commit.outcome == Succeeded {
			c.flag(ZombieSuccess, commit.began, "%s was fenced at %v and then committed offset %d of %v for group %s",
				commit.Client, fence, commit.Offset, commit.Partition, commit.Group)
		}
	}
}
