package group

import (
	"maps"
	"slices"
	"time"

	"go.uber.org/zap"

	"github.com/klamm-io/klamm/coordinator"
	"github.com/klamm-io/klamm/protocol"
	"github.com/klamm-io/klamm/replica/metadata"
)

const (
	// shortCoverageDelay lets a rebalance that the members are about to ask for come first.
	shortCoverageDelay = 5 * time.Second
	// longCoverageDelay is more than the five minutes for which clients keep metadata.
	longCoverageDelay = 6 * time.Minute
)

// exhaustiveAssignors are the clients' own, which give every partition to somebody.
// A custom one may leave partitions out on purpose.
var exhaustiveAssignors = []string{"range", "roundrobin", "sticky", "cooperative-sticky", "RoundRobinAssigner"}

// coverageWatch notices partitions that a stable classic group subscribes to and that
// nobody was given, and has the group rebalance.
//
// That is the leader's job, which it does by comparing metadata with what it saw
// when it assigned. But the next process of a static leader inherits the assignment and
// not that memory, and some clients never look again, even for a topic that was
// missing. In those two cases the wait is short. Otherwise the leader gets the time
// to notice by itself, since it would assign from its old metadata until then.
//
// None of this is in the log.
type coverageWatch struct {
	isInherited bool   // the leader's process may not be the one that assigned
	imageIndex  uint64 // at which checked was last found current
	checked     coverageInputs
	// tried is what the last rebalance was started for. It is not repeated, since
	// the leader may be barred from the topic.
	tried coverageInputs
}

type coverageInputs struct {
	generation   int32
	leader       string
	metadataHash int64
}

// watchCoverage costs nothing unless the group or the metadata has changed.
func (g *classicGroup) watchCoverage(op *coordinator.Op) {
	image, w := op.Image(), &g.coverage
	isSameAssignment := w.checked.generation == g.generation && w.checked.leader == g.leader
	if g.state != stateStable || isSameAssignment && w.imageIndex == image.Index() ||
		!slices.Contains(exhaustiveAssignors, g.protocol) {
		return
	}
	topics := existingTopics(image, slices.Collect(maps.Keys(g.topics)))
	inputs := coverageInputs{g.generation, g.leader, hashTopics(topics)}
	if w.imageIndex = image.Index(); inputs == w.checked {
		return
	}
	w.checked = inputs
	op.Cancel(timerKey{g, coverageTimer, ""})
	lacksPartition, lacksTopic := g.coverageGaps(topics)
	if !lacksPartition || w.tried.leader == inputs.leader && w.tried.metadataHash == inputs.metadataHash {
		return
	}
	delay := longCoverageDelay
	if w.isInherited || lacksTopic {
		delay = shortCoverageDelay
	}
	g.schedule(op, coverageTimer, "", delay, func(op *coordinator.Op) error {
		if g.state != stateStable || g.generation != inputs.generation {
			return nil
		}
		w.tried = inputs
		g.shard.options.Logger.Info("rebalancing a group whose assignment leaves partitions out",
			zap.String("group", g.id))
		return g.rebalance(op)
	})
}

// coverageGaps finds none in assignments that it cannot read.
func (g *classicGroup) coverageGaps(topics []*metadata.Topic) (lacksPartition, lacksTopic bool) {
	assigned := map[protocol.TopicPartition]bool{}
	for _, m := range g.members {
		partitions, _, ok := readAssignment(m.assignment)
		if !ok {
			return false, false
		}
		for _, tp := range partitions {
			assigned[tp] = true
		}
	}
	for _, topic := range topics {
		missing := 0
		for index := range topic.Partitions {
			if !assigned[protocol.TopicPartition{Topic: topic.Name, Partition: int32(index)}] {
				missing++
			}
		}
		lacksPartition, lacksTopic = lacksPartition || missing > 0, lacksTopic || missing == len(topic.Partitions)
	}
	return lacksPartition, lacksTopic
}
