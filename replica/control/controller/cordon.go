package controller

import (
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/klamm-io/klamm/protocol"
	"github.com/klamm-io/klamm/replica/metadata"
)

// A broker whose log directories are all cordoned keeps its replicas, and gets no new ones
// (KIP-1066). That is how an operator prepares to take it away.

// noteCordon takes the broker's word, since only it knows its paths.
func (d *decision) noteCordon(h Heartbeat) {
	if d.image.Broker(h.NodeID).IsCordoned != h.IsCordoned && d.image.Level() >= metadata.Level2 {
		d.changeBroker(h.NodeID, func(b *metadata.Broker) { b.IsCordoned = h.IsCordoned })
	}
}

// checkNotCordoned is for registered brokers that a user chose. Those that have the partition
// already may keep it, so that it can still be moved off the others.
func (d *decision) checkNotCordoned(chosen, present []int32) error {
	for _, id := range chosen {
		if !slices.Contains(present, id) && d.image.Broker(id).IsCordoned {
			return protocol.Errorf(kerr.InvalidReplicaAssignment,
				"the assignment names broker %d, whose log directories are all cordoned", id)
		}
	}
	return nil
}
