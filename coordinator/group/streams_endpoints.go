package group

import (
	"math"
	"slices"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/coordinator/group/streams"
	"github.com/klamm-io/klamm/replica/metadata"
)

// endpoint is a member's application.server, at which it answers interactive queries.
type endpoint struct {
	host     string
	portBits int16 // the record has an unsigned number
}

func (e *endpoint) port() uint16 { return uint16(e.portBits) }

type (
	endpointPartitions = kmsg.StreamsGroupHeartbeatResponsePartitionsByUserEndpoint
	activePartitions   = kmsg.StreamsGroupHeartbeatResponsePartitionsByUserEndpointActivePartition
	standbyPartitions  = kmsg.StreamsGroupHeartbeatResponsePartitionsByUserEndpointStandbyPartition
)

// endpointDirectory tells every member which endpoint has the state of each partition. A
// heartbeat gives the epoch of the member's copy, and gets a new copy if that is not ours.
type endpointDirectory struct {
	epoch   int32
	members int                  // how many have an endpoint
	entries []endpointPartitions // nil once expired. Replies share it, so it is never modified
}

func (d *endpointDirectory) expire() { d.epoch, d.entries = (d.epoch+1)&math.MaxInt32, nil }

// restart takes the epoch from the clock. The log does not have it, and counting from 0 again
// could meet the epoch of a copy that an earlier coordinator gave out.
func (d *endpointDirectory) restart(nowMs int64) {
	d.epoch, d.entries = int32(nowMs&math.MaxInt32), nil
}

// replace notes a change of one member's endpoint. Either may be nil.
func (d *endpointDirectory) replace(old, next *endpoint) {
	switch {
	case old == next || old != nil && next != nil && *old == *next:
		return
	case old == nil:
		d.members++
	case next == nil:
		d.members--
	}
	d.expire()
}

func (g *streamsGroup) partitionsByEndpoint(image *metadata.Image) []endpointPartitions {
	if g.endpoints.entries != nil {
		return g.endpoints.entries
	}
	entries := []endpointPartitions{}
	for _, id := range g.memberIDs() {
		m := g.members[id]
		if m.endpoint == nil {
			continue
		}
		entry := endpointPartitions{
			UserEndpoint:     kmsg.Endpoint{Host: m.endpoint.host, Port: m.endpoint.port()},
			ActivePartitions: g.partitionsOf(image, m.assigned.List(streams.Active)),
		}
		for _, topic := range g.partitionsOf(image, m.assigned.List(streams.Standby)) {
			entry.StandbyPartitions = append(entry.StandbyPartitions, standbyPartitions(topic))
		}
		entries = append(entries, entry)
	}
	g.endpoints.entries = entries
	return entries
}

// partitionsOf returns what tasks read. A narrower input has no partition for the higher tasks.
func (g *streamsGroup) partitionsOf(image *metadata.Image, tasks []kmsg.TaskIDs) (read []activePartitions) {
	for _, ids := range tasks {
		for _, topic := range g.topology.Inputs(ids.SubtopologyID) {
			if count, _ := slices.BinarySearch(ids.Partitions, partitionCount(image, topic)); count > 0 {
				read = append(read, activePartitions{Topic: topic, Partitions: ids.Partitions[:count]})
			}
		}
	}
	return read
}
