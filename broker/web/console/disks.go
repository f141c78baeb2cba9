package console

import (
	"context"
	"errors"
	"net/http"
	"slices"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/klamm-io/klamm/broker/tools"
)

var errBrokerDown = errors.New("the broker is not up, so its disks are not known")

// listDisks ends with a row for each broker that is away, where this process knows of those.
func (c *console) listDisks(ctx context.Context, client *kgo.Client, _ *http.Request) (any, error) {
	disks, err := tools.Disks(ctx, client)
	if err != nil || c.Cluster == nil {
		return disks, err
	}
	nodes := c.Cluster.Nodes()
	if len(nodes) == 0 {
		return disks, nil
	}
	for _, broker := range nodes[0].Gauges().View.Image.Brokers() {
		if !slices.ContainsFunc(disks, func(d tools.Disk) bool { return d.Broker == broker.ID }) {
			disks = append(disks, tools.UnknownDisk(broker.ID, "", errBrokerDown))
		}
	}
	return disks, nil
}
