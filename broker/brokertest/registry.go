package brokertest

import (
	"errors"
	"net"
	"net/http"
	"sync"
	"testing"

	"github.com/klamm-io/klamm/broker/registry"
	"github.com/klamm-io/klamm/broker/web"
	"github.com/klamm-io/klamm/protocol/network"
)

// registryServer starts when a test first asks for its address.
type registryServer struct {
	start sync.Once // also taken by close, so that nothing starts afterwards
	url   string
	err   error
	stop  func()
}

// RegistryURL returns the address of the cluster's schema registry, which speaks Confluent's API.
// It asks for the logins that the brokers do. With [InMemory], give the HTTP client [Cluster.Dial].
func (c *Cluster) RegistryURL(t testing.TB) string {
	t.Helper()
	c.registry.start.Do(func() { c.registry.err = c.serveRegistry() })
	must(t, "start the schema registry", c.registry.err)
	return c.registry.url
}

func (c *Cluster) serveRegistry() error {
	address := net.JoinHostPort(memoryHost, "8081")
	if c.network == (network.TCP{}) {
		address = "127.0.0.1:0"
	}
	socket, err := c.network.Listen(address)
	if err != nil {
		return err
	}
	schemas := registry.New(c.cluster)
	server := &http.Server{Handler: web.RefuseOtherSites(schemas)}
	var serving sync.WaitGroup
	serving.Go(func() { _ = server.Serve(socket) }) // it ends with an error, when it is closed
	c.registry.url, c.registry.stop = "http://"+socket.Addr().String(), func() {
		_ = server.Close()
		serving.Wait()
		schemas.Close()
	}
	return nil
}

func (r *registryServer) close() {
	if r.start.Do(func() { r.err = errors.New("the cluster's test has ended") }); r.stop != nil {
		r.stop()
	}
}
