package control

import (
	"context"
	"net"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/klamm-io/klamm/protocol/network"
	"github.com/klamm-io/klamm/protocol/wait"
	"github.com/klamm-io/klamm/replica/control/controller"
	"github.com/klamm-io/klamm/replica/metadata"
)

const (
	firstProbeDelay = 5 * time.Millisecond
	maxProbeDelay   = 500 * time.Millisecond
	probeTimeout    = time.Second
)

// watchBrokers fences, ahead of its timeout, a broker that has no link to this
// controller and whose port refuses connections. It works from state and not
// from events, so it also catches the predecessor of this controller. A wrong
// guess costs a change of leaders and no data.
func (ac *activeController) watchBrokers(ctx context.Context) {
	var probes sync.WaitGroup
	defer probes.Wait()
	isProbing, finished := map[int32]bool{}, make(chan int32)
	for {
		linksChanged := ac.leadership.Node().Changed()
		s, imageChanged := ac.machine.state.watch()
		for _, broker := range s.image.Brokers() {
			if isProbing[broker.ID] || !ac.isMissing(broker) {
				continue
			}
			isProbing[broker.ID] = true
			probes.Go(func() {
				ac.probe(ctx, broker.ID)
				select {
				case finished <- broker.ID:
				case <-ctx.Done():
				}
			})
		}
		select {
		case <-linksChanged:
		case <-imageChanged:
		case id := <-finished:
			delete(isProbing, id)
		case <-ctx.Done():
			return
		}
	}
}

func (ac *activeController) isMissing(b *metadata.Broker) bool {
	node := ac.leadership.Node()
	return b != nil && !b.Fenced && b.ID != ac.options.NodeID && node.Links(b.ID) == 0 && !node.IsWindingDown()
}

// probe returns when the broker is back or has been fenced.
func (ac *activeController) probe(ctx context.Context, id int32) {
	for delay := firstProbeDelay; ; delay = min(2*delay, maxProbeDelay) {
		linksChanged := ac.leadership.Node().Changed()
		broker := ac.machine.state.get().image.Broker(id)
		if !ac.isMissing(broker) {
			return
		}
		if ac.refusesConnections(ctx, broker) {
			_ = ac.fence(ctx, broker) // if this fails, the broker is still missing next time
		}
		if wait.For(ctx, linksChanged, delay); ctx.Err() != nil {
			return
		}
	}
}

func (ac *activeController) refusesConnections(ctx context.Context, b *metadata.Broker) bool {
	if _, isVoter := ac.leadership.Node().Voters()[b.ID]; isVoter {
		return ac.leadership.Node().IsGone(b.ID)
	}
	if len(b.Endpoints) == 0 {
		return false
	}
	endpoint, ok := b.Endpoint(ac.options.InterBrokerListener)
	if !ok {
		endpoint = b.Endpoints[0]
	}
	ctx, cancel := context.WithTimeout(ctx, probeTimeout)
	defer cancel()
	conn, err := ac.options.Probe(ctx, net.JoinHostPort(endpoint.Host, strconv.Itoa(int(endpoint.Port))))
	if err == nil {
		conn.Close()
	}
	return network.IsRefused(err)
}

// hasReplaced reports whether a process that registers with other directories
// has evidently taken the earlier one's place: it has the same addresses, and
// the only link. It may have come up too quickly for a probe to be refused.
func (ac *activeController) hasReplaced(from int32, r controller.Registration, earlier *metadata.Broker) bool {
	if earlier == nil || earlier.Incarnation == r.Incarnation || r.Predates(earlier) ||
		slices.Equal(earlier.Directories, r.Directories) {
		return false
	}
	if from == ac.options.NodeID {
		return true
	}
	return slices.Equal(earlier.Endpoints, r.Endpoints) && ac.leadership.Node().Links(from) == 1
}

func (ac *activeController) fence(ctx context.Context, b *metadata.Broker) error {
	fence := func(image *metadata.Image, now time.Time) ([]metadata.Record, []byte, error) {
		return ac.controller.SuspectDead(image, now, b.ID, b.Epoch), nil, nil
	}
	_, _, err := ac.decide(ctx, noRequest, fence)
	return err
}
