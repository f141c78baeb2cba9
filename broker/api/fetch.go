package api

import (
	"context"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/broker/auth"
	"github.com/klamm-io/klamm/broker/config"
	"github.com/klamm-io/klamm/broker/fault"
	"github.com/klamm-io/klamm/broker/fetch"
	"github.com/klamm-io/klamm/broker/server"
	"github.com/klamm-io/klamm/protocol"
)

// Fetch reads records, for consumers and for followers, and waits if there are too few. Package fetch does
// that. Here the request is authorized, charged and counted.
//
//	v4   the oldest served: record batches and the isolation level (KIP-98)
//	v5   log start offsets (KIP-107)
//	v6   the error KAFKA_STORAGE_ERROR (KIP-112)
//	v7   sessions, in which a request names only what has changed (KIP-227)
//	v8   answers before throttling
//	v9   the leader epoch that the client expects (KIP-320)
//	v10  zstd (KIP-110)
//	v11  a consumer may be sent to a follower in its rack (KIP-392)
//	v12  flexible; the last fetched epoch, by which a follower learns where its log diverges (KIP-595)
//	v13  topics by id, not by name (KIP-516)
//	v14  the error OFFSET_MOVED_TO_TIERED_STORAGE (KIP-405)
//	v15  a follower gives its broker epoch (KIP-903)
//	v16  points to a partition's new leader (KIP-951)
//	v17  a follower's directory id, for Kafka's metadata quorum (KIP-853)
//	v18  the high watermark that a follower knows (KIP-1166)
func init() {
	registerEncoding(fetchRecords, spec{
		versions:        versions{4, 18},
		maxBytes:        listRequestBytes,
		hasLongReply:    never, // it waits as a matter of course
		impliedSubjects: withRequest(fetchSessionSubjects),
		faults: fault.API{
			IsRefusedInPlace:      true,
			TopLevelErrorsVersion: fetchSessionVersion,
			TopLevelErrors: []*kerr.Error{
				kerr.FetchSessionIDNotFound, kerr.InvalidFetchSessionEpoch, kerr.FetchSessionTopicIDError,
			},
		},
	})
}

const (
	fetchSessionVersion    = 7
	fetchTopicIDVersion    = 13
	fetchLeaderHintVersion = 16
)

func fetchRecords(
	ctx context.Context, c *call, request *kmsg.FetchRequest, reply *protocol.Reply,
) (server.Finish, error) {
	isFollower := fetch.ReplicaID(request) >= 0
	response, records := c.broker.Fetches.Fetch(ctx, request, fetchLimits(c, isFollower))
	if !isFollower {
		response.ThrottleMillis = chargeQuota(c, auth.Fetched, sizeOf(records))
	} else {
		c.session.quota.reportThrottle(response) // of a client that only poses as one
	}
	countFetched(c, response, records, isFollower)
	if request.Version >= fetchLeaderHintVersion {
		addLeaderHints(&c.addresses, response)
	}
	return nil, reply.EncodeFetch(c.header.CorrelationID, response, records)
}

// fetchLimits authorizes a follower once, as a part of the cluster, and a consumer topic by topic.
func fetchLimits(c *call, isFollower bool) fetch.Limits {
	limits := fetch.Limits{Refuse: c.faults.errorsFor("")}
	if isFollower {
		limits.MaxBytes = config.FetchMaxBytes.Get(c.view.Settings)
		if c.principal.checkCluster(opClusterAction) != nil {
			limits.MayRead = func(string) bool { return false }
		}
		return limits
	}
	limits.MaxBytes = fetchAllowance(c)
	if c.principal.hasACLs() {
		limits.MayRead = c.principal.mayReadTopic
	}
	return limits
}

func addLeaderHints(book *addressBook, response *kmsg.FetchResponse) {
	hints := leaderHints{book: book}
	for _, topic := range response.Topics {
		for i := range topic.Partitions {
			if p := &topic.Partitions[i]; hasMoved(p.ErrorCode) {
				p.CurrentLeader.LeaderID, p.CurrentLeader.LeaderEpoch = hints.add(topic.TopicID, p.Partition)
			}
		}
	}
	for _, a := range hints.addresses {
		response.Brokers = append(response.Brokers, kmsg.FetchResponseBroker{
			NodeID: a.id, Host: a.host, Port: a.port, Rack: a.rack,
		})
	}
}

// countFetched takes one region for each partition of the response.
func countFetched(c *call, response *kmsg.FetchResponse, records []protocol.Region, isFollower bool) {
	for i := range response.Topics {
		fetched := &response.Topics[i]
		bytes := sizeOf(records[:len(fetched.Partitions)])
		records = records[len(fetched.Partitions):]
		switch {
		case bytes == 0:
		case isFollower:
			c.counter.replicated(bytes)
		case response.Version >= fetchTopicIDVersion:
			c.counter.consumed(fetched.TopicID, bytes)
		default:
			if topic := c.broker.View().Image.Topic(fetched.Topic); topic != nil {
				c.counter.consumed(topic.ID, bytes)
			}
		}
	}
}

func sizeOf(records []protocol.Region) (bytes int) {
	for _, region := range records {
		bytes += region.Size
	}
	return bytes
}

// fetchSessionSubjects lists the partitions that an incremental fetch reads without naming them.
func fetchSessionSubjects(c *call, request *kmsg.FetchRequest) (subjects []fault.Subject) {
	for _, p := range c.broker.Fetches.SessionPartitions(request) {
		subjects = append(subjects, fault.Subject{Topic: p.Topic, Partition: p.Partition})
	}
	return subjects
}
