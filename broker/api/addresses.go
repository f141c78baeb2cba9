package api

import (
	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/klamm-io/klamm/broker/server"
	"github.com/klamm-io/klamm/protocol"
	"github.com/klamm-io/klamm/replica/metadata"
)

// address is how a client can reach a broker.
type address struct {
	id   int32
	host string
	port int32
	rack *string
}

// addressBook tells one client where the brokers are. A client learns only of addresses on
// the listener by which it came, as in Kafka. It is safe for any goroutine.
type addressBook struct {
	backend *Backend
	peer    server.Peer
}

// of is false for a broker that lacks the client's listener.
func (b *addressBook) of(broker *metadata.Broker) (address, bool) {
	endpoint, ok := broker.Endpoint(b.peer.Listener)
	if !ok {
		return address{}, false
	}
	found := address{id: broker.ID, host: endpoint.Host, port: endpoint.Port}
	if b.backend.SharesInterfaces(broker.ID, b.peer.Listener) {
		found.host, found.port = b.backend.AddressFor(b.peer, broker.ID, endpoint.Port)
	}
	if broker.Rack != "" {
		found.rack = &broker.Rack
	}
	return found, true
}

// live is also false for a broker that is fenced or not registered.
func (b *addressBook) live(image *metadata.Image, id int32) (address, bool) {
	broker := image.Broker(id)
	if broker == nil || broker.Fenced {
		return address{}, false
	}
	return b.of(broker)
}

// adminBroker is the "controller" that clients are told of. Any broker accepts
// admin requests, and the one being asked is known to be reachable.
func (b *addressBook) adminBroker(image *metadata.Image) int32 {
	if _, ok := b.live(image, b.backend.NodeID); ok {
		return b.backend.NodeID
	}
	for _, broker := range image.Brokers() {
		if _, ok := b.live(image, broker.ID); ok {
			return broker.ID
		}
	}
	return -1
}

// offlineReplicas lists a partition's replicas that the client cannot use.
func (b *addressBook) offlineReplicas(image *metadata.Image, topic *metadata.Topic, index int32) []int32 {
	offline := []int32{}
	for _, id := range topic.Partitions[index].Replicas {
		_, live := b.live(image, id)
		if !live || image.Broker(id).IsOffline(protocol.PartitionID{Topic: topic.ID, Partition: index}) {
			offline = append(offline, id)
		}
	}
	return offline
}

// leaderHints collects the new leaders that a response points to, which spares
// the client a Metadata round trip after a leader change (KIP-951).
type leaderHints struct {
	book      *addressBook
	addresses []address
}

// add returns a partition's leader and epoch by the latest view, or -1 for both.
func (h *leaderHints) add(topic protocol.UUID, index int32) (leader, epoch int32) {
	image := h.book.backend.View().Image
	partition := image.Partition(protocol.PartitionID{Topic: topic, Partition: index})
	if partition == nil {
		return -1, -1
	}
	for _, known := range h.addresses {
		if known.id == partition.Leader {
			return partition.Leader, partition.LeaderEpoch
		}
	}
	if found, ok := h.book.live(image, partition.Leader); ok {
		h.addresses = append(h.addresses, found)
	}
	return partition.Leader, partition.LeaderEpoch
}

// hasMoved picks the errors of a read that come with a hint.
func hasMoved(code int16) bool {
	return code == kerr.NotLeaderForPartition.Code || code == kerr.FencedLeaderEpoch.Code
}
