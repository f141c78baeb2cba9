package api

import (
	"context"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/broker/auth"
	"github.com/klamm-io/klamm/broker/config"
	"github.com/klamm-io/klamm/broker/fetch"
	"github.com/klamm-io/klamm/broker/server"
	"github.com/klamm-io/klamm/protocol"
)

func init() { registerEncoding(spec{4, 18, listRequestBytes}, fetchRecords) }

func fetchRecords(ctx context.Context, c *caller, request *kmsg.FetchRequest, reply *protocol.Reply) (server.Finish, error) {
	maxBytes, isFollower := config.FetchMaxBytes.Get(c.view.Settings), fetch.ReplicaID(request) >= 0
	var mayRead func(topic string) bool
	if isFollower && c.checkCluster(opClusterAction) != nil {
		mayRead = func(string) bool { return false }
	} else if !isFollower {
		maxBytes = c.fetchAllowance(maxBytes)
		if c.Authorizer != nil {
			mayRead = c.mayReadTopic
		}
	}
	response, records := c.Fetches.Fetch(ctx, request, fetch.Limits{MaxBytes: maxBytes, MayRead: mayRead, Refuse: c.injector("")})
	if !isFollower {
		fetchedBytes := 0
		for _, region := range records {
			fetchedBytes += region.Size
		}
		response.ThrottleMillis = c.throttle(auth.Fetched, fetchedBytes)
	}
	c.countFetched(response, records, isFollower)
	if request.Version >= 16 {
		c.addLeaderHints(response)
	}
	return nil, reply.EncodeFetch(c.header.CorrelationID, response, records)
}

func (c *caller) addLeaderHints(response *kmsg.FetchResponse) {
	var hints leaderHints
	for _, topic := range response.Topics {
		for i := range topic.Partitions {
			p := &topic.Partitions[i]
			if p.ErrorCode == kerr.NotLeaderForPartition.Code || p.ErrorCode == kerr.FencedLeaderEpoch.Code {
				id := protocol.PartitionID{Topic: topic.TopicID, Partition: p.Partition}
				p.CurrentLeader.LeaderID, p.CurrentLeader.LeaderEpoch = hints.add(c, id)
			}
		}
	}
	for _, a := range hints.addresses {
		response.Brokers = append(response.Brokers, kmsg.FetchResponseBroker{NodeID: a.id, Host: a.host, Port: a.port, Rack: a.rack})
	}
}
