package health

import (
	"maps"
	"slices"
)

// Problem is a condition that holds. One of partitions is about a single topic.
type Problem struct {
	Definition
	Topic string
	// IDs are those of the partitions, brokers or controllers. The cluster has none.
	IDs []int32
}

// Count returns how many subjects have the problem.
func (p Problem) Count() int { return max(len(p.IDs), 1) }

// Verdict lists a cluster's problems in the order of Definitions, and then of its topics.
type Verdict []Problem

// Judge finds every condition that holds.
func (c *Cluster) Judge() (verdict Verdict) {
	down := c.down()
	size := len(down)
	for _, b := range c.Brokers {
		if b.IsOffered {
			size++
		}
	}
	for _, d := range Definitions() {
		add := func(topic string, ids []int32) {
			if len(ids) > 0 {
				verdict = append(verdict, Problem{d, topic, ids})
			}
		}
		switch {
		case d.Condition == NoQuorum && c.Quorum.Contact == OutOfContact:
			verdict = append(verdict, Problem{Definition: d})
		case d.Condition == VoterDown && c.Quorum.Contact == InContact:
			add("", c.Quorum.Missing())
		case d.Condition == BrokerDown:
			add("", down)
		case d.Subject == OfBroker:
			add("", c.brokersWith(d.Condition))
		case d.Subject == OfPartition:
			for _, t := range c.Topics {
				add(t.Name, t.partitionsWith(d.Condition, size))
			}
		}
	}
	return verdict
}

// down returns the brokers that hold replicas and are not offered to clients. One
// that has been emptied and stopped is not missed.
func (c *Cluster) down() []int32 {
	holders := map[int32]bool{}
	for _, t := range c.Topics {
		for i := range t.Partitions {
			for _, id := range t.Partitions[i].Replicas {
				holders[id] = true
			}
		}
	}
	for _, b := range c.Brokers {
		if b.IsOffered {
			delete(holders, b.ID)
		}
	}
	return slices.Sorted(maps.Keys(holders))
}

func (c *Cluster) brokersWith(condition Condition) (ids []int32) {
	mostReplicas := 0
	for _, b := range c.Brokers {
		mostReplicas = max(mostReplicas, b.Replicas)
	}
	for _, b := range c.Brokers {
		var holds bool
		switch condition {
		case BrokerCutOff:
			holds = b.Contact == OutOfContact && c.Quorum.Contact == InContact
		case BrokerUnreachable:
			holds = b.IsOffered && b.IsSilent
		case StorageRefusing:
			holds = len(b.Refusals) > 0
		case EmptyBroker:
			holds = b.IsOffered && !b.IsSilent && b.Replicas == 0 && mostReplicas > 1
		}
		if holds {
			ids = append(ids, b.ID)
		}
	}
	return ids
}

func (t Topic) partitionsWith(condition Condition, brokers int) (numbers []int32) {
	for i := range t.Partitions {
		if t.Partitions[i].Has(condition, brokers) {
			numbers = append(numbers, int32(i))
		}
	}
	return numbers
}

// Count returns how many subjects have a condition.
func (v Verdict) Count(condition Condition) (count int) {
	for _, problem := range v {
		if problem.Condition == condition {
			count += problem.Count()
		}
	}
	return count
}

// Status grades the cluster. It is OK only if the facts had no gaps.
func (v Verdict) Status(hasGaps bool) Severity {
	switch {
	case len(v) > 0 && v[0].Severity != Notice:
		return v[0].Severity
	case hasGaps:
		return Unknown
	}
	return OK
}
