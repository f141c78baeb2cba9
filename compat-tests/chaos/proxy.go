package chaos

import (
	"context"
	"net"
	"sync"

	"github.com/stretchr/testify/require"
)

// proxy carries connections to one listener of a node. It listens only while
// that node runs, so that a dead node still refuses connections.
type proxy struct {
	from, to        *Node // from is nil for the inter-broker listener, which all nodes share
	address, target string

	stop  func() // nil while not listening
	tasks sync.WaitGroup

	mu     sync.Mutex
	healed chan struct{} // nil unless cut
}

func (c *Cluster) addProxy(from, to *Node, target string) (address string) {
	p := &proxy{from: from, to: to, address: c.freeAddress(), target: target}
	c.proxies = append(c.proxies, p)
	return p.address
}

// CutControl silently stops the controller traffic between a node and the given
// others. Like the other cuts, it needs Options.Proxies.
func (c *Cluster) CutControl(n *Node, others ...*Node) {
	c.t.Helper()
	for _, other := range others {
		c.cut(func(p *proxy) bool { return p.from == n && p.to == other || p.from == other && p.to == n })
	}
}

// CutReplication silently stops the other brokers' requests to a node, such as
// its followers' fetches.
func (c *Cluster) CutReplication(n *Node) {
	c.t.Helper()
	c.cut(func(p *proxy) bool { return p.from == nil && p.to == n })
}

// Isolate cuts a node off from all controllers and followers. Clients still reach it.
func (c *Cluster) Isolate(n *Node) {
	c.t.Helper()
	c.CutControl(n, c.Except(n)...)
	c.CutReplication(n)
}

func (c *Cluster) cut(matches func(*proxy) bool) {
	c.t.Helper()
	require.NotEmpty(c.t, c.proxies, "cutting links needs Options.Proxies")
	for _, p := range c.proxies {
		p.mu.Lock()
		if matches(p) && p.healed == nil {
			p.healed = make(chan struct{})
		}
		p.mu.Unlock()
	}
}

// Heal undoes every cut. Bytes that were held up arrive now, as on a real network.
func (c *Cluster) Heal() {
	for _, p := range c.proxies {
		p.mu.Lock()
		if p.healed != nil {
			close(p.healed)
			p.healed = nil
		}
		p.mu.Unlock()
	}
}

func (c *Cluster) openProxiesTo(n *Node) {
	for _, p := range c.proxies {
		if p.to == n {
			require.NoError(c.t, p.listen())
		}
	}
}

func (c *Cluster) closeProxiesTo(n *Node) {
	for _, p := range c.proxies {
		if p.to == n && p.stop != nil {
			p.stop()
			p.stop = nil
		}
	}
}

func (p *proxy) listen() error {
	listener, err := net.Listen("tcp", p.address)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithCancel(context.Background())
	p.stop = func() {
		listener.Close()
		cancel()
		p.tasks.Wait()
	}
	p.tasks.Go(func() {
		for {
			conn, err := listener.Accept()
			if err != nil {
				return
			}
			p.tasks.Go(func() { p.carry(ctx, conn) })
		}
	})
	return nil
}

func (p *proxy) carry(ctx context.Context, near net.Conn) {
	defer near.Close()
	p.awaitPassage(ctx)
	far, err := new(net.Dialer).DialContext(ctx, "tcp", p.target)
	if err != nil {
		return
	}
	defer far.Close()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	for _, ends := range [][2]net.Conn{{near, far}, {far, near}} {
		p.tasks.Go(func() {
			defer cancel()
			p.copy(ctx, ends[0], ends[1])
		})
	}
	<-ctx.Done()
}

func (p *proxy) copy(ctx context.Context, to, from net.Conn) {
	buffer := make([]byte, 64<<10)
	for {
		n, err := from.Read(buffer)
		p.awaitPassage(ctx)
		if err != nil || ctx.Err() != nil {
			return
		}
		if _, err := to.Write(buffer[:n]); err != nil {
			return
		}
	}
}

func (p *proxy) awaitPassage(ctx context.Context) {
	p.mu.Lock()
	healed := p.healed
	p.mu.Unlock()
	if healed != nil {
		select {
		case <-healed:
		case <-ctx.Done():
		}
	}
}
