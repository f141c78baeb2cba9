package sim

import (
	"context"
	"math/rand/v2"
	"net"
	"sync"
	"time"

	"github.com/klamm-io/klamm/protocol/network"
)

// clientHost is the machine that all clients run on.
const clientHost = "client"

// links is the network and the faults in force on it, which may overlap.
type links struct {
	*network.Memory
	cuts map[route]int // only the goroutine that runs the schedule uses it

	mu    sync.Mutex
	rng   *rand.Rand
	delay time.Duration
	// late counts, for each host, the faults that hold up some of its messages.
	late map[string]int
}

type route struct{ from, to string }

func newLinks(rng *rand.Rand, delay time.Duration) *links {
	l := &links{Memory: network.NewMemory(), cuts: map[route]int{}, rng: rng, delay: delay, late: map[string]int{}}
	l.SetDelay(l.delayOf)
	return l
}

// delayOf holds up single streams of a late host, so that a retry on another
// stream overtakes the original.
func (l *links) delayOf(from, to string) time.Duration {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.late[from]+l.late[to] > 0 && l.rng.IntN(12) == 0 {
		return randomDelay(l.rng, pick(l.rng, 300*time.Millisecond, 3*time.Second, 15*time.Second))
	}
	return randomDelay(l.rng, l.delay)
}

func (l *links) makeLate(host string) (undo func()) {
	add := func(count int) {
		l.mu.Lock()
		defer l.mu.Unlock()
		l.late[host] += count
	}
	add(1)
	return func() { add(-1) }
}

func (l *links) cut(routes []route) (undo func()) {
	for _, r := range routes {
		l.cuts[r]++
		l.CutOneWay(r.from, r.to)
	}
	return func() {
		for _, r := range routes {
			if l.cuts[r]--; l.cuts[r] == 0 {
				l.HealOneWay(r.from, r.to)
			}
		}
	}
}

// towards returns the routes from some hosts to others.
func towards(from, to []string) (routes []route) {
	for _, a := range from {
		for _, b := range to {
			if a != b {
				routes = append(routes, route{a, b})
			}
		}
	}
	return routes
}

func between(a, b []string) []route { return append(towards(a, b), towards(b, a)...) }

// dialAsClient takes time, as a real dial does. Otherwise a client that redials
// without a pause would keep the fake clock from moving.
func (l *links) dialAsClient(ctx context.Context, address string) (net.Conn, error) {
	conn, err := l.Host(clientHost).Dial(ctx, address)
	if err == nil {
		time.Sleep(time.Millisecond)
	} else {
		time.Sleep(50 * time.Millisecond)
	}
	return conn, err
}
