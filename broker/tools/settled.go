package tools

import (
	"context"
	"fmt"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/klamm-io/klamm/broker/health"
)

// Unsettled says why it is not yet safe to stop another node, or returns nothing. Every voter must be
// in reach, every broker must answer, and every replica must be in sync, except those still being added.
func Unsettled(ctx context.Context, client *kgo.Client) (string, error) {
	l, err := lookAt(ctx, client)
	if err != nil {
		return "", err
	}
	if l.quorum.Contact == health.OutOfContact {
		return "the cluster has no active controller", nil
	}
	if away := brokersWithout(l.quorum.Voters, l.quorum.InReach); len(away) > 0 {
		return "out of reach: controller " + FormatNumbers(away), nil
	}
	for _, b := range l.facts.Brokers {
		if state := stateOf(b); state != BrokerUp {
			return fmt.Sprintf("broker %d: %s", b.ID, state), nil
		}
	}
	behind := 0
	for _, t := range l.facts.Topics {
		for _, p := range t.Partitions {
			if p.Leader == noLeader || len(p.OutOfSync()) > 0 {
				behind++
			}
		}
	}
	if behind > 0 {
		return "not in sync: " + Plural(behind, "partition"), nil
	}
	return "", nil
}
