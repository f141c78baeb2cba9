package api

import (
	"context"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/broker/auth"
	"github.com/klamm-io/klamm/broker/config"
	"github.com/klamm-io/klamm/coordinator/delivery"
	"github.com/klamm-io/klamm/protocol"
)

func init() {
	register(spec{1, 2, listRequestBytes}, shareFetch)
	register(spec{1, 2, listRequestBytes}, shareAcknowledge)
}

// shareCaller relies on a request's context being that of its connection.
func (c *caller) shareCaller(ctx context.Context, group *string) delivery.Caller {
	return delivery.Caller{Connection: ctx, MayRead: c.groupClient().MayRead, Refuse: c.injector(orEmpty(group))}
}

func shareFetch(ctx context.Context, c *caller, request *kmsg.ShareFetchRequest) *kmsg.ShareFetchResponse {
	if err := c.checkGroup(opRead, orEmpty(request.GroupID)); err != nil {
		return &kmsg.ShareFetchResponse{ErrorCode: protocol.Code(err)}
	}
	request.MaxBytes = min(request.MaxBytes, int32(c.fetchAllowance(config.FetchMaxBytes.Get(c.view.Settings))))
	request.MaxBytes = min(request.MaxBytes, int32(c.Limits.replyBytes/16)) // unlike a Fetch, it copies its records
	response := c.Shares.Fetch(ctx, c.shareCaller(ctx, request.GroupID), request)
	var hints leaderHints
	fetchedBytes := 0
	for _, topic := range response.Topics {
		for i := range topic.Partitions {
			fetchedBytes += len(topic.Partitions[i].Records)
			c.countConsumed(topic.TopicID, len(topic.Partitions[i].Records))
			if p := &topic.Partitions[i]; hasMoved(p.ErrorCode) {
				p.CurrentLeader.LeaderID, p.CurrentLeader.LeaderEpoch = hints.add(c, protocol.PartitionID{Topic: topic.TopicID, Partition: p.Partition})
			}
		}
	}
	response.ThrottleMillis = c.throttle(auth.Fetched, fetchedBytes)
	for _, a := range hints.addresses {
		response.NodeEndpoints = append(response.NodeEndpoints, kmsg.ShareFetchResponseNodeEndpoint{NodeID: a.id, Host: a.host, Port: a.port, Rack: a.rack})
	}
	return response
}

func shareAcknowledge(ctx context.Context, c *caller, request *kmsg.ShareAcknowledgeRequest) *kmsg.ShareAcknowledgeResponse {
	if err := c.checkGroup(opRead, orEmpty(request.GroupID)); err != nil {
		return &kmsg.ShareAcknowledgeResponse{ErrorCode: protocol.Code(err)}
	}
	response := c.Shares.Acknowledge(ctx, c.shareCaller(ctx, request.GroupID), request)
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
