package api

import (
	"net"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/klamm-io/klamm/protocol"
	"github.com/klamm-io/klamm/replica"
	"github.com/klamm-io/klamm/replica/metadata"
)

// partition returns this broker's replica of a partition. topic may be nil.
func (b *Backend) partition(topic *metadata.Topic, index int32) (*replica.Partition, error) {
	if topic.Partition(index) == nil {
		return nil, kerr.UnknownTopicOrPartition
	}
	return b.Replicas.Partition(protocol.PartitionID{Topic: topic.ID, Partition: index})
}

// address is how the caller can reach a broker.
type address struct {
	id   int32
	host string
	port int32
	rack *string
}

// addressOf returns a broker's address on the caller's listener.
func (c *caller) addressOf(broker *metadata.Broker) (address, bool) {
	endpoint, ok := broker.Endpoint(c.peer.Listener)
	if !ok {
		return address{}, false
	}
	found := address{id: broker.ID, host: endpoint.Host, port: endpoint.Port}
	if c.SharesInterfaces(broker.ID, c.peer.Listener) {
		found.host, found.port = c.AddressFor(c.peer, broker.ID, endpoint.Port)
	}
	if broker.Rack != "" {
		found.rack = &broker.Rack
	}
	return found, true
}

// liveAddress is addressOf for a broker that is registered and not fenced.
func (c *caller) liveAddress(image *metadata.Image, id int32) (address, bool) {
	broker := image.Broker(id)
	if broker == nil || broker.Fenced {
		return address{}, false
	}
	return c.addressOf(broker)
}

// adminBroker is the "controller" that clients are told of. Any broker accepts
// admin requests, and the one being asked is known to be reachable.
func (c *caller) adminBroker() int32 {
	if _, ok := c.liveAddress(c.view.Image, c.NodeID); ok {
		return c.NodeID
	}
	for _, broker := range c.view.Image.Brokers() {
		if _, ok := c.liveAddress(c.view.Image, broker.ID); ok {
			return broker.ID
		}
	}
	return -1
}

// offlineReplicas lists a partition's replicas that the caller cannot use.
func (c *caller) offlineReplicas(topic *metadata.Topic, index int32) []int32 {
	offline := []int32{}
	for _, id := range topic.Partitions[index].Replicas {
		_, live := c.liveAddress(c.view.Image, id)
		if !live || c.view.Image.Broker(id).IsOffline(protocol.PartitionID{Topic: topic.ID, Partition: index}) {
			offline = append(offline, id)
		}
	}
	return offline
}

// leaderHints collects the new leaders that a response points to, which spares
// the client a Metadata round trip after a leader change.
type leaderHints struct {
	addresses []address
}

// add returns a partition's leader and epoch by the latest view, or -1 for both.
func (h *leaderHints) add(c *caller, id protocol.PartitionID) (leader, epoch int32) {
	image := c.View().Image
	partition := image.Partition(id)
	if partition == nil {
		return -1, -1
	}
	for _, known := range h.addresses {
		if known.id == partition.Leader {
			return partition.Leader, partition.LeaderEpoch
		}
	}
	if found, ok := c.liveAddress(image, partition.Leader); ok {
		h.addresses = append(h.addresses, found)
	}
	return partition.Leader, partition.LeaderEpoch
}

func hostOf(addr net.Addr) string {
	host, _, err := net.SplitHostPort(addr.String())
	if err != nil {
		return addr.String()
	}
	return host
}
