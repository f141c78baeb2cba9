package api

import (
	"context"

	"github.com/klamm-io/klamm/replica"
	"github.com/klamm-io/klamm/replica/metadata"
)

// claims are the answers in one response that only a current leader may give.
// See replica.Claim.
type claims struct {
	made     []replica.Claim
	withdraw []func(error)
}

// add takes the partition's state from an image that was loaded before the answer was found.
func (c *claims) add(partition *replica.Partition, state *metadata.Partition, withdraw func(error)) {
	c.made = append(c.made, replica.Claim{Partition: partition, LeaderEpoch: state.LeaderEpoch})
	c.withdraw = append(c.withdraw, withdraw)
}

// confirm withdraws each answer that cannot be confirmed, giving the error to send instead.
func (c *claims) confirm(ctx context.Context, replicas *replica.Manager) {
	for at, err := range replicas.Confirm(ctx, c.made...) {
		if err != nil {
			c.withdraw[at](err)
		}
	}
}
