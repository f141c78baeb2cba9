package load

import (
	"cmp"
	"context"
	"fmt"
	"sync/atomic"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

const (
	// sharedRecords is what Kafka's share consumer asks for in one fetch by default.
	sharedRecords = 500
	acceptRecord  = 1
)

// ShareGroup reads a topic of a lone broker from its start, and accepts every record.
type ShareGroup struct {
	members []*shareMember
	// delivered has a flag for each offset of each partition.
	delivered [][]atomic.Bool
	unread    atomic.Int64
}

type shareMember struct {
	conn    *conn
	request kmsg.ShareFetchRequest
	topicID [16]byte
}

// ShareGroup joins so many members to a topic whose partitions have so many records each.
// Each member has its partitions, and asks for all of the topic's.
func (t *Topic) ShareGroup(ctx context.Context, members int, recordsEach int64) (*ShareGroup, error) {
	if err := cmp.Or(awaitCoordinator(ctx, t.soleLeader(), groupKey, t.Name), t.shareFromStart(ctx)); err != nil {
		return nil, err
	}
	g := new(ShareGroup)
	g.unread.Store(recordsEach * int64(t.partitions))
	for range t.partitions {
		g.delivered = append(g.delivered, make([]atomic.Bool, recordsEach))
	}
	for i := range members {
		m, err := t.joinShareGroup(ctx, fmt.Sprintf("AAAAAAAAAAAAAAAAA%04dA", i)) // Kafka wants a UUID in base64
		if err != nil {
			return nil, fmt.Errorf("join a share group: %w", err)
		}
		g.members = append(g.members, m)
	}
	return g, nil
}

func (t *Topic) shareFromStart(ctx context.Context) error {
	response, err := ask[*kmsg.IncrementalAlterConfigsResponse](ctx, t.soleLeader(), &kmsg.IncrementalAlterConfigsRequest{
		Version: 1, Resources: []kmsg.IncrementalAlterConfigsRequestResource{{
			ResourceType: kmsg.ConfigResourceTypeGroupConfig, ResourceName: t.Name,
			Configs: []kmsg.IncrementalAlterConfigsRequestResourceConfig{{Name: "share.auto.offset.reset", Value: new("earliest")}},
		}},
	})
	if err != nil {
		return err
	}
	return kerr.ErrorForCode(response.Resources[0].ErrorCode)
}

func (t *Topic) joinShareGroup(ctx context.Context, id string) (*shareMember, error) {
	c, err := dial(ctx, t.soleLeader())
	if err != nil {
		return nil, err
	}
	m := &shareMember{conn: c, request: kmsg.ShareFetchRequest{
		Version: 1, GroupID: &t.Name, MemberID: &id, MaxWaitMillis: 5, MinBytes: 1, MaxBytes: 50 << 20,
		MaxRecords: sharedRecords, BatchSize: sharedRecords,
	}}
	heartbeat := &kmsg.ShareGroupHeartbeatRequest{Version: 1, GroupID: t.Name, MemberID: id, SubscribedTopicNames: []string{t.Name}}
	err = retry(ctx, func() error {
		joined, err := exchange[*kmsg.ShareGroupHeartbeatResponse](c, heartbeat)
		if err := cmp.Or(err, kerr.ErrorForCode(joined.ErrorCode)); err != nil {
			return err
		}
		if heartbeat.MemberEpoch = joined.MemberEpoch; joined.Assignment == nil || len(joined.Assignment.TopicPartitions) == 0 {
			return errNotYet
		}
		m.topicID = joined.Assignment.TopicPartitions[0].TopicID
		return nil
	})
	m.request.Topics = []kmsg.ShareFetchRequestTopic{{TopicID: m.topicID}}
	for partition := range int32(t.partitions) {
		m.request.Topics[0].Partitions = append(m.request.Topics[0].Partitions, kmsg.ShareFetchRequestTopicPartition{Partition: partition})
	}
	return m, err
}

// Drain returns when each record has been delivered once and accepted. Each fetch accepts the
// records of the one before.
func (g *ShareGroup) Drain() (Tally, error) {
	records := g.unread.Load()
	err := together(g.members, func(m *shareMember) (err error) {
		for owesAcks := false; err == nil && (owesAcks || g.unread.Load() > 0); {
			owesAcks, err = g.fetch(m)
		}
		if err != nil {
			g.unread.Store(0)
		}
		return err
	})
	return Tally{Records: records}, err
}

func (g *ShareGroup) fetch(m *shareMember) (owesAcks bool, err error) {
	response, err := exchange[*kmsg.ShareFetchResponse](m.conn, &m.request)
	if err := cmp.Or(err, kerr.ErrorForCode(response.ErrorCode)); err != nil {
		return false, err
	}
	m.request.ShareSessionEpoch++
	var acks []kmsg.ShareFetchRequestTopicPartition
	for _, topic := range response.Topics {
		for _, p := range topic.Partitions {
			if err := cmp.Or(kerr.ErrorForCode(p.ErrorCode), kerr.ErrorForCode(p.AcknowledgeErrorCode)); err != nil {
				return false, fmt.Errorf("partition %d: %w", p.Partition, err)
			}
			ack := kmsg.ShareFetchRequestTopicPartition{Partition: p.Partition}
			for _, acquired := range p.AcquiredRecords {
				if err := g.deliver(p.Partition, acquired.FirstOffset, acquired.LastOffset); err != nil {
					return false, err
				}
				ack.AcknowledgementBatches = append(ack.AcknowledgementBatches, kmsg.ShareFetchRequestTopicPartitionAcknowledgementBatch{
					FirstOffset: acquired.FirstOffset, LastOffset: acquired.LastOffset, AcknowledgeTypes: []int8{acceptRecord},
				})
			}
			if len(p.AcquiredRecords) > 0 {
				acks = append(acks, ack)
			}
		}
	}
	if m.request.Topics = nil; len(acks) > 0 {
		m.request.Topics = []kmsg.ShareFetchRequestTopic{{TopicID: m.topicID, Partitions: acks}}
	}
	return len(acks) > 0, nil
}

func (g *ShareGroup) deliver(partition int32, first, last int64) error {
	delivered := g.delivered[partition]
	for offset := first; offset <= last; offset++ {
		if offset >= int64(len(delivered)) || delivered[offset].Swap(true) {
			return fmt.Errorf("offset %d of partition %d came twice, or was never written", offset, partition)
		}
	}
	g.unread.Add(first - last - 1)
	return nil
}
