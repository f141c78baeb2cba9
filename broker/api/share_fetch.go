package api

import (
	"context"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/broker/auth"
	"github.com/klamm-io/klamm/broker/fault"
	"github.com/klamm-io/klamm/coordinator/delivery"
	"github.com/klamm-io/klamm/protocol"
)

// ShareFetch acquires records for a member of a share group, and may acknowledge earlier ones.
//
//	v1  the first stable version (KIP-932)
//	v2  a strict limit on the number of records (KIP-1206); locks can be renewed (KIP-1222)
func init() {
	register(shareFetch, spec{
		versions:        versions{1, 2},
		maxBytes:        listRequestBytes,
		hasLongReply:    never, // it waits as a matter of course
		faults:          shareSessionFaults,
		impliedSubjects: withRequest(shareSessionSubjects),
	})
}

// shareCaller relies on a request's context being that of its connection.
func shareCaller(ctx context.Context, c *call, group *string) delivery.Caller {
	return delivery.Caller{Connection: ctx, MayRead: groupClient(c).MayRead, Refuse: c.faults.errorsFor(orEmpty(group))}
}

func shareFetch(ctx context.Context, c *call, request *kmsg.ShareFetchRequest) *kmsg.ShareFetchResponse {
	if err := c.principal.checkGroup(opRead, orEmpty(request.GroupID)); err != nil {
		return &kmsg.ShareFetchResponse{ErrorCode: protocol.Code(err)}
	}
	request.MaxBytes = min(request.MaxBytes, int32(fetchAllowance(c)))
	// Unlike a Fetch, it copies its records.
	request.MaxBytes = min(request.MaxBytes, int32(c.broker.Limits.replyBytes/16))
	response := c.broker.Shares.Fetch(ctx, shareCaller(ctx, c, request.GroupID), request)
	hints := leaderHints{book: &c.addresses}
	fetchedBytes := 0
	for _, topic := range response.Topics {
		for i := range topic.Partitions {
			fetchedBytes += len(topic.Partitions[i].Records)
			c.counter.consumed(topic.TopicID, len(topic.Partitions[i].Records))
			if p := &topic.Partitions[i]; hasMoved(p.ErrorCode) {
				p.CurrentLeader.LeaderID, p.CurrentLeader.LeaderEpoch = hints.add(topic.TopicID, p.Partition)
			}
		}
	}
	response.ThrottleMillis = chargeQuota(c, auth.Fetched, fetchedBytes)
	for _, a := range hints.addresses {
		response.NodeEndpoints = append(response.NodeEndpoints, kmsg.ShareFetchResponseNodeEndpoint{
			NodeID: a.id, Host: a.host, Port: a.port, Rack: a.rack,
		})
	}
	return response
}

// shareSessionFaults serves ShareAcknowledge too, which belongs to the same session.
var shareSessionFaults = fault.API{
	IsRefusedInPlace: true,
	TopLevelErrors: []*kerr.Error{
		kerr.ShareSessionNotFound, kerr.InvalidShareSessionEpoch, kerr.ShareSessionLimitReached,
		kerr.GroupAuthorizationFailed, kerr.UnknownMemberID,
	},
}

// shareSessionSubjects lists the partitions that a fetch reads without naming them.
func shareSessionSubjects(c *call, request *kmsg.ShareFetchRequest) (subjects []fault.Subject) {
	for _, p := range c.broker.Shares.SessionPartitions(request) {
		subjects = append(subjects, fault.Subject{
			Group: orEmpty(request.GroupID), Topic: topicName(c.view.Image, p.Topic), Partition: p.Partition,
		})
	}
	return subjects
}
