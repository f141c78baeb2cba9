package control

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"math/rand/v2"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/replica/control/quorum"
	"github.com/klamm-io/klamm/replica/metadata"
	"github.com/klamm-io/klamm/storage/vfs"
)

var seeds = flag.Uint64("seeds", 12, "how many random histories to run")

func seeded(seed uint64) *rand.Rand { return rand.New(rand.NewPCG(seed, 0)) }

// history is what the nodes of one simulation have shown and promised.
type history struct {
	mu      sync.Mutex
	images  map[uint64]string
	created []string
}

func (h *history) observe(t *testing.T, image *metadata.Image) {
	h.mu.Lock()
	defer h.mu.Unlock()
	encoded := string(metadata.Encode(image.Records()))
	if earlier, ok := h.images[image.Index()]; ok {
		assert.True(t, earlier == encoded, "two images at index %d", image.Index())
	}
	h.images[image.Index()] = encoded
}

// create may time out, but as each name is used once it may not be refused.
func (h *history) create(t *testing.T, p *Plane, name string) {
	err := p.tryCreate(name, 1, 1, 20*time.Second)
	h.mu.Lock()
	defer h.mu.Unlock()
	if err == nil {
		h.created = append(h.created, name)
	} else if p.Err() == nil && !errors.Is(err, context.DeadlineExceeded) && !errors.Is(err, quorum.ErrClosed) {
		assert.NotContains(t, err.Error(), "TOPIC_ALREADY_EXISTS")
	}
}

// The seed fixes the faults, not the order in which goroutines run.
func TestRandomFaults(t *testing.T) {
	for seed := range *seeds {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) { simulate(t, seeded(seed), false) })
		})
	}
}

func simulate(t *testing.T, random *rand.Rand, changesVoters bool) {
	voters := [][]int32{three, {1, 2, 3, 4, 5}}[random.IntN(2)]
	c := newCluster(t, voters...)
	h := &history{images: map[uint64]string{}}
	size := len(voters) + 1
	for id := range int32(size) {
		syncTime := time.Duration(random.IntN(40)) * time.Millisecond
		c.node(id + 1).adjust = func(o *Options) {
			onChange := o.OnChange
			o.OnChange = func(change metadata.Change) {
				h.observe(t, change.New)
				onChange(change)
			}
			o.FS = vfs.WithFaults(o.FS, func(op vfs.Op) error {
				if op.Kind == vfs.OpSync {
					time.Sleep(syncTime)
				}
				return nil
			})
		}
		c.node(id + 1).start()
	}
	pick := func() *testNode { return c.node(int32(random.IntN(size) + 1)) }
	crash := func(n *testNode) {
		if n.Plane != nil {
			require.NoError(t, n.Err(), "node %d", n.id)
			c.network.Kill(n.host)
			if random.IntN(2) == 0 {
				n.disk = n.disk.Kill()
			} else {
				n.disk = n.disk.PowerLoss(random)
			}
			n.stop()
		}
	}
	var calls sync.WaitGroup
	for step := range 80 {
		n := pick()
		if changesVoters && n.Plane != nil && random.IntN(3) == 0 {
			p, subject := n.Plane, c.node(voters[random.IntN(len(voters))])
			req := []kmsg.Request{subject.addition(), subject.removal()}[random.IntN(2)]
			calls.Go(func() { changeVoters(t, p, req) })
		}
		switch choice := random.IntN(20); {
		case n.Plane == nil:
			n.start()
		case choice < 9:
			p := n.Plane
			calls.Go(func() { h.create(t, p, fmt.Sprint("topic", step)) })
		case choice < 12:
			crash(n)
		case choice == 12:
			for _, n := range c.running() {
				crash(n)
			}
		case choice == 13:
			c.isolate(n)
		case choice == 14:
			c.network.CutOneWay(n.host, pick().host)
		case choice == 15:
			c.network.DropConns(n.host)
		case choice == 16 && !changesVoters: // a quorum of one or two would not survive it
			c.healAll() // one lost disk at a time
			crash(n)
			n.wipe()
		default:
			c.network.HealAll()
		}
		time.Sleep([]time.Duration{0, 0, time.Millisecond, 20 * time.Millisecond, 70 * time.Millisecond, 3 * time.Second}[random.IntN(6)])
	}
	c.healAll()
	calls.Wait()
	c.node(1).create("last", 1, 1)
	c.requireSameMetadata()
	for _, name := range h.created {
		require.NotNil(t, c.node(1).image.Load().Topic(name), "an acknowledged topic is lost")
	}
	if c.requireRosterIsRafts(); !changesVoters {
		c.requireVoters(voters...)
	}
}

// healAll heals everything and waits until every node serves.
func (c *testCluster) healAll() {
	c.network.HealAll()
	for _, n := range c.nodes {
		if n.Plane == nil {
			n.start()
		}
	}
	for _, n := range c.running() {
		require.NoError(c.t, n.awaitReady(), "node %d", n.id)
	}
	for _, n := range c.running() {
		c.await("unfencing", n.seesUnfenced(n.id))
	}
}
