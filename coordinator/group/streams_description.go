package group

import (
	"context"
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/coordinator"
	"github.com/klamm-io/klamm/protocol"
)

// A topology description (KIP-1331) is the application's graph of sources, processors, stores and
// sinks. It is for people to read, and no decision depends on it. So it is kept in memory only:
// a coordinator that lacks it says so in the answer to a heartbeat, and that member sends it.

const (
	maxDescriptionBytes = 1 << 20
	// The time in which a member that was asked may answer doubles from the first to the second.
	minDescriptionWaitMs, maxDescriptionWaitMs = 30_000, 3_600_000
)

type topologyDescription struct {
	graph           *kmsg.TopologyDescription // nil until a member has sent it
	isTooLarge      bool
	askedMs, waitMs int64
}

// ask reports whether a member is to be asked now, and if so keeps the others from being asked for a while.
func (d *topologyDescription) ask(nowMs int64) bool {
	if d.graph != nil || d.isTooLarge || nowMs >= d.askedMs && nowMs < d.askedMs+d.waitMs {
		return false
	}
	d.askedMs, d.waitMs = nowMs, min(max(2*d.waitMs, minDescriptionWaitMs), maxDescriptionWaitMs)
	return true
}

// What StreamsGroupDescribe says of a description that was asked for.
const (
	descriptionNotStored = 1
	descriptionAvailable = 3
)

// The kinds of node in a description lie between these.
const sourceNode, sinkNode = 1, 3

// StreamsGroupTopologyDescriptionUpdate keeps the description that a member sends.
func (s *Service) StreamsGroupTopologyDescriptionUpdate(
	ctx context.Context, _ Client, request *kmsg.StreamsGroupTopologyDescriptionUpdateRequest,
) *kmsg.StreamsGroupTopologyDescriptionUpdateResponse {
	err := s.updateDescription(ctx, request)
	return &kmsg.StreamsGroupTopologyDescriptionUpdateResponse{
		ErrorCode: protocol.Code(err), ErrorMessage: protocol.Message(err),
	}
}

func (s *Service) updateDescription(ctx context.Context, r *kmsg.StreamsGroupTopologyDescriptionUpdateRequest) error {
	switch {
	case !s.options.Streams.KeepsDescriptions:
		return protocol.Errorf(kerr.UnsupportedVersion,
			"this broker keeps no descriptions; set group.streams.topology.description.plugin.class")
	case strings.TrimSpace(r.MemberID) == "" || strings.TrimSpace(r.Group) == "":
		return protocol.Errorf(kerr.InvalidRequest, "the member id or the group id is blank")
	}
	// The copy has bytes of its own, which the request does not.
	encoded, kept := r.AppendTo(nil), kmsg.StreamsGroupTopologyDescriptionUpdateRequest{Version: r.Version}
	if err := kept.ReadFrom(encoded); err != nil {
		return protocol.Errorf(kerr.InvalidRequest, "the description has a name of over %d bytes", maxNameBytes)
	}
	return s.do(ctx, r.Group, func(sh *shard, _ *coordinator.Op) error {
		g, err := find[*streamsGroup](sh, r.Group, streamsType)
		if err == nil {
			_, err = g.member(r.MemberID, nil)
		}
		switch {
		case err != nil:
			return err
		case g.topology == nil || r.TopologyEpoch != g.topology.Epoch:
			return protocol.Errorf(kerr.InvalidRequest, "the group's topology does not have epoch %d", r.TopologyEpoch)
		case hasUnknownNode(&kept.TopologyDescription):
			return protocol.Errorf(kerr.InvalidRequest, "the description has a node of an unknown type")
		case len(encoded) > maxDescriptionBytes:
			g.description.isTooLarge = true
			return protocol.Errorf(kerr.StreamsTopologyDescriptionUpdateFailed,
				"the description takes %d bytes; the limit is %d", len(encoded), maxDescriptionBytes)
		}
		g.description.graph = &kept.TopologyDescription
		return nil
	})
}

func hasUnknownNode(description *kmsg.TopologyDescription) bool {
	var nodes []kmsg.TopologyDescriptionNode
	for _, s := range description.Subtopologies {
		nodes = append(nodes, s.Nodes...)
	}
	for _, store := range description.GlobalStores {
		nodes = append(nodes, store.Source, store.Processor)
	}
	return slices.ContainsFunc(nodes, func(node kmsg.TopologyDescriptionNode) bool {
		return node.NodeType < sourceNode || node.NodeType > sinkNode
	})
}

func (g *streamsGroup) attachDescription(described *describedStreamsGroup) {
	if described.TopologyDescriptionStatus = descriptionNotStored; g.description.graph != nil {
		described.TopologyDescriptionStatus = descriptionAvailable
		described.TopologyDescription = &kmsg.StreamsGroupDescribeResponseGroupTopologyDescription{
			Subtopologies: g.description.graph.Subtopologies, GlobalStores: g.description.graph.GlobalStores,
		}
	}
}
