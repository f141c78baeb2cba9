package launch

import (
	"context"
	"net"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/klamm-io/klamm/broker/node"
)

// Broker returns a broker of this process that runs now, and if possible one that is not isolated.
func (c *Cluster) Broker() (*node.Node, error) {
	for _, n := range slices.Concat(c.working(), c.Nodes()) {
		if n.IsBroker() {
			return n, nil
		}
	}
	return nil, errNoBroker
}

// DialBrokerInside is DialInside for a broker's id.
func (c *Cluster) DialBrokerInside(ctx context.Context, id int32) (net.Conn, error) {
	n, err := c.Broker()
	if err != nil {
		return nil, err
	}
	address := interBrokerAddress(n, id)
	if address == "" {
		return nil, kerr.BrokerNotAvailable
	}
	return c.DialInside(ctx, address)
}
