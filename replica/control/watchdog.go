package control

import (
	"context"
	"net"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/klamm-io/klamm/protocol"
	"github.com/klamm-io/klamm/protocol/network"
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
func (l *leader) watchBrokers(ctx context.Context) {
	var probes sync.WaitGroup
	defer probes.Wait()
	isProbing, finished := map[int32]bool{}, make(chan int32)
	for {
		linksChanged := l.leadership.Node().Changed()
		s, imageChanged := l.machine.state.watch()
		for _, broker := range s.image.Brokers() {
			if isProbing[broker.ID] || !l.isMissing(broker) {
				continue
			}
			isProbing[broker.ID] = true
			probes.Go(func() {
				l.probe(ctx, broker.ID)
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

func (l *leader) isMissing(b *metadata.Broker) bool {
	node := l.leadership.Node()
	return b != nil && !b.Fenced && b.ID != l.options.NodeID && node.Links(b.ID) == 0 && !node.IsWindingDown()
}

// probe returns when the broker is back or has been fenced.
func (l *leader) probe(ctx context.Context, id int32) {
	for delay := firstProbeDelay; ; delay = min(2*delay, maxProbeDelay) {
		linksChanged := l.leadership.Node().Changed()
		broker := l.machine.state.get().image.Broker(id)
		if !l.isMissing(broker) {
			return
		}
		if l.refusesConnections(ctx, broker) {
			_ = l.fence(ctx, broker) // if this fails, the broker is still missing next time
		}
		if !sleep(ctx, delay, linksChanged) {
			return
		}
	}
}

func (l *leader) refusesConnections(ctx context.Context, b *metadata.Broker) bool {
	if _, isVoter := l.options.Voters[b.ID]; isVoter {
		return l.leadership.Node().IsGone(b.ID)
	}
	if len(b.Endpoints) == 0 {
		return false
	}
	endpoint, ok := b.Endpoint(l.options.InterBrokerListener)
	if !ok {
		endpoint = b.Endpoints[0]
	}
	ctx, cancel := context.WithTimeout(ctx, probeTimeout)
	defer cancel()
	conn, err := l.options.Probe(ctx, net.JoinHostPort(endpoint.Host, strconv.Itoa(int(endpoint.Port))))
	if err == nil {
		conn.Close()
	}
	return network.IsRefused(err)
}

// hasSucceeded reports whether a process that registers with other directories
// has evidently taken the earlier one's place: it has the same addresses, and
// the only link. It may have come up too quickly for a probe to be refused.
func (l *leader) hasSucceeded(from int32, g controller.Registration, earlier *metadata.Broker) bool {
	if earlier == nil || earlier.Incarnation == g.Incarnation || g.Predates(earlier) || slices.Equal(earlier.Directories, g.Directories) {
		return false
	}
	if from == l.options.NodeID {
		return true
	}
	return slices.Equal(earlier.Endpoints, g.Endpoints) && l.leadership.Node().Links(from) == 1
}

func (l *leader) fence(ctx context.Context, b *metadata.Broker) error {
	_, _, err := l.decide(ctx, protocol.UUID{}, func(image *metadata.Image, now time.Time) ([]metadata.Record, []byte, error) {
		return l.controller.SuspectDead(image, now, b.ID, b.Epoch), nil, nil
	})
	return err
}
