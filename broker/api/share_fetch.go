package api

import (
	"context"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/broker/config"
	"github.com/klamm-io/klamm/coordinator/share"
	"github.com/klamm-io/klamm/protocol"
)

func init() {
	register(spec{1, 2, listRequestBytes}, shareFetch)
	register(spec{1, 2, listRequestBytes}, shareAcknowledge)
}

// shareCaller relies on a request's context being that of its connection.
func shareCaller(ctx context.Context) share.Caller { return share.Caller{Connection: ctx} }

func shareFetch(ctx context.Context, c *caller, request *kmsg.ShareFetchRequest) *kmsg.ShareFetchResponse {
	request.MaxBytes = min(request.MaxBytes, int32(config.FetchMaxBytes.Get(c.view.Settings)))
	response := c.Shares.Fetch(ctx, shareCaller(ctx), request)
	var hints leaderHints
	for _, topic := range response.Topics {
		for i := range topic.Partitions {
			if p := &topic.Partitions[i]; hasMoved(p.ErrorCode) {
				p.CurrentLeader.LeaderID, p.CurrentLeader.LeaderEpoch = hints.add(c, protocol.PartitionID{Topic: topic.TopicID, Partition: p.Partition})
			}
		}
	}
	for _, a := range hints.addresses {
		response.NodeEndpoints = append(response.NodeEndpoints, kmsg.ShareFetchResponseNodeEndpoint{NodeID: a.id, Host: a.host, Port: a.port, Rack: a.rack})
	}
	return response
}

func shareAcknowledge(ctx context.Context, c *caller, request *kmsg.ShareAcknowledgeRequest) *kmsg.ShareAcknowledgeResponse {
	response := c.Shares.Acknowledge(ctx, shareCaller(ctx), request)
	var hints leaderHints
	for _, topic := range response.Topics {
		for i := range topic.Partitions {
			if p := &topic.Partitions[i]; hasMoved(p.ErrorCode) {
				p.CurrentLeader.LeaderID, p.CurrentLeader.LeaderEpoch = hints.add(c, protocol.PartitionID{Topic: topic.TopicID, Partition: p.Partition})
			}
		}
	}
	for _, a := range hints.addresses {
		response.NodeEndpoints = append(response.NodeEndpoints, kmsg.ShareAcknowledgeResponseNodeEndpoint{NodeID: a.id, Host: a.host, Port: a.port, Rack: a.rack})
	}
	return response
}

func hasMoved(code int16) bool {
	return code == kerr.NotLeaderForPartition.Code || code == kerr.FencedLeaderEpoch.Code
}
