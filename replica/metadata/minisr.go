package metadata

// DefaultMinISR stands for a min.insync.replicas that nobody has set.
const DefaultMinISR = -1

// FullReplicas is how many replicas a topic gets by default, in a cluster that
// has as many brokers. It is the fewest that can lose one and still write to two.
const FullReplicas = 3

// DefaultReplicas returns the replication factor that fits the registered
// brokers. Those that are down count, so that an outage leaves no weak topics behind.
func (m *Image) DefaultReplicas() int { return max(1, min(FullReplicas, len(m.brokers))) }

// MinISRFor resolves DefaultMinISR for a partition with that many replicas.
func MinISRFor(replicas int) int {
	if replicas >= FullReplicas {
		return 2
	}
	return 1
}

// MinISR returns how many replicas must be in sync under a value of
// min.insync.replicas. Leaders and the controller both go by it.
//
// The default leaves out the replicas that a reassignment is adding, or moving a
// partition with one replica would stop its writes until the copy had caught up.
func (p *Partition) MinISR(setting int) int {
	if setting == DefaultMinISR {
		return MinISRFor(len(p.Replicas) - len(p.Adding))
	}
	return min(setting, len(p.Replicas))
}
