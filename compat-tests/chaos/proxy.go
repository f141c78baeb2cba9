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

// Isolate silently cuts a node off from all controllers and followers. Clients
// still reach it. It needs Options.Proxies.
func (c *Cluster) Isolate(n *Node) {
	c.t.Helper()
	require.NotEmpty(c.t, c.proxies, "cutting links needs Options.Proxies")
	for _, p := range c.proxies {
		p.mu.Lock()
		if (p.from == n || p.to == n) && p.healed == nil {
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
