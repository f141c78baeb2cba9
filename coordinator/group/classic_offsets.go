package group

import (
	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/klamm-io/klamm/coordinator"
)

func (g *classicGroup) validateCommit(op *coordinator.Op, c committer) (partitionValidator, error) {
	// A transaction's producer need not say which consumer it works for.
	if c.generation < 0 && (g.isEmpty() || c.transactional && c.isAnonymous()) {
		return nil, nil
	}
	m, err := g.currentMember(c.memberID, c.instanceID, c.generation)
	if err != nil || c.transactional {
		return nil, err
	}
	if g.state == stateCompletingRebalance {
		return nil, kerr.RebalanceInProgress // the member does not know its partitions yet
	}
	g.renewSession(op, m)
	return nil, nil
}

func (g *classicGroup) validateFetch(*string, int32) error { return nil }

func (g *classicGroup) validateOffsetDelete() error {
	if !g.isEmpty() && g.protocolType != consumerProtocolType {
		return kerr.NonEmptyGroup
	}
	return nil
}

func (g *classicGroup) isSubscribedTo(topic string) bool {
	if g.topics == nil {
		return g.protocolType == consumerProtocolType
	}
	return g.topics[topic]
}

func (g *classicGroup) retentionStartMs(commitMs int64) (int64, bool) {
	switch {
	case g.protocolType == "" || g.isEmpty() && g.stateSinceMs < 0:
		return commitMs, true
	case g.isEmpty():
		return g.stateSinceMs, true
	}
	return commitMs, g.state == stateStable && g.topics != nil
}

// readTopics finds what the members of a new generation subscribe to.
func (g *classicGroup) readTopics() {
	g.topics = nil
	if g.protocolType != consumerProtocolType {
		return
	}
	topics := map[string]bool{}
	for _, m := range g.members {
		s, ok := readSubscription(m.protocols.metadata(g.protocol), 0)
		if !ok {
			return
		}
		for _, topic := range s.topics {
			topics[topic] = true
		}
	}
	g.topics = topics
}
