package api

import (
	"context"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/protocol"
)

// ShareAcknowledge accepts, releases or rejects records that a member of a share group has acquired.
//
//	v1  the first stable version (KIP-932)
//	v2  locks can be renewed (KIP-1222)
func init() {
	register(shareAcknowledge, spec{
		versions: versions{1, 2},
		maxBytes: listRequestBytes,
		faults:   shareSessionFaults,
	})
}

func shareAcknowledge(
	ctx context.Context, c *call, request *kmsg.ShareAcknowledgeRequest,
) *kmsg.ShareAcknowledgeResponse {
	if err := c.principal.checkGroup(opRead, orEmpty(request.GroupID)); err != nil {
		return &kmsg.ShareAcknowledgeResponse{ErrorCode: protocol.Code(err)}
	}
	response := c.broker.Shares.Acknowledge(ctx, shareCaller(ctx, c, request.GroupID), request)
	hints := leaderHints{book: &c.addresses}
	for _, topic := range response.Topics {
		for i := range topic.Partitions {
			if p := &topic.Partitions[i]; hasMoved(p.ErrorCode) {
				p.CurrentLeader.LeaderID, p.CurrentLeader.LeaderEpoch = hints.add(topic.TopicID, p.Partition)
			}
		}
	}
	for _, a := range hints.addresses {
		response.NodeEndpoints = append(response.NodeEndpoints, kmsg.ShareAcknowledgeResponseNodeEndpoint{
			NodeID: a.id, Host: a.host, Port: a.port, Rack: a.rack,
		})
	}
	return response
}
