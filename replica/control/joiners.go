package control

import (
	"context"
	"time"

	"github.com/klamm-io/klamm/replica/control/quorum"
	"github.com/klamm-io/klamm/replica/metadata"
)

// joinPatience is how long into its term a controller waits for brokers to join.
const joinPatience = 5 * time.Second

// awaitJoiners holds the creation of topics back while a new cluster assembles.
// Its first broker serves a moment before the others have registered, and a topic
// made in that moment would keep a single replica.
func (ac *activeController) awaitJoiners(ctx context.Context) {
	ctx, cancel := context.WithDeadline(ctx, ac.since.Add(joinPatience))
	defer cancel()
	for ctx.Err() == nil {
		linksChanged := ac.leadership.Node().Changed()
		s, imageChanged := ac.machine.state.watch()
		if !isAssembling(s.image, ac.leadership.Node().Peers()) {
			return
		}
		select {
		case <-linksChanged:
		case <-imageChanged:
		case <-ctx.Done():
		}
	}
}

// isAssembling reports whether a new broker has connected and is about to serve.
func isAssembling(image *metadata.Image, peers []quorum.Peer) bool {
	for _, peer := range peers {
		broker := image.Broker(peer.NodeID)
		if peer.IsBroker && (broker == nil || broker.Fenced && !broker.ShuttingDown) &&
			image.Load(peer.NodeID).Replicas == 0 {
			return true
		}
	}
	return false
}
