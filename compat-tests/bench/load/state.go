package load

import (
	"cmp"
	"context"
	"fmt"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// grownName names the topic or group of a Growth that needs only one.
const grownName = "grown"

func (c *conn) createTopic(name string, partitions int, settings map[string]string) error {
	topic := kmsg.CreateTopicsRequestTopic{Topic: name, NumPartitions: int32(partitions), ReplicationFactor: 1, Configs: topicConfigs(settings)}
	created, err := exchange[*kmsg.CreateTopicsResponse](c,
		&kmsg.CreateTopicsRequest{Version: 7, TimeoutMillis: requestTimeoutMs, Topics: []kmsg.CreateTopicsRequestTopic{topic}})
	if err != nil {
		return err
	}
	return kerr.ErrorForCode(created.Topics[0].ErrorCode)
}

// eachOnTopic is each, once the topic grownName exists.
func eachOnTopic(ctx context.Context, address string, partitions int, settings map[string]string, count int, step func(*conn, int) error) error {
	if err := each(ctx, address, 1, func(c *conn, _ int) error { return c.createTopic(grownName, partitions, settings) }); err != nil {
		return err
	}
	return each(ctx, address, count, step)
}

// AddTopics creates topics with a setting each, and commits an offset in each. It then
// names them all in one request, and deletes them one by one.
func AddTopics(ctx context.Context, address string, count int) error {
	all := &kmsg.MetadataRequest{Version: 12}
	err := cmp.Or(awaitCoordinator(ctx, address, groupKey, grownName), each(ctx, address, count, func(c *conn, i int) error {
		all.Topics = append(all.Topics, kmsg.MetadataRequestTopic{Topic: new(fmt.Sprint("topic-", i))})
		return c.createTopic(*all.Topics[i].Topic, 1, map[string]string{"retention.ms": fmt.Sprint(1_000_000 + i)})
	}), each(ctx, address, count, func(c *conn, i int) error { return c.commit(*all.Topics[i].Topic, 0) }))
	if err != nil {
		return err
	}
	described, err := ask[*kmsg.MetadataResponse](ctx, address, all)
	if err != nil {
		return err
	}
	return each(ctx, address, count, func(c *conn, i int) error {
		deleted, err := exchange[*kmsg.DeleteTopicsResponse](c, &kmsg.DeleteTopicsRequest{
			Version: 6, TimeoutMillis: requestTimeoutMs, Topics: []kmsg.DeleteTopicsRequestTopic{{TopicID: described.Topics[i].TopicID}},
		})
		if err != nil {
			return err
		}
		return kerr.ErrorForCode(deleted.Topics[0].ErrorCode)
	})
}

func (c *conn) commit(topic string, partition int) error {
	stored, err := exchange[*kmsg.OffsetCommitResponse](c, &kmsg.OffsetCommitRequest{
		Version: 9, Group: grownName, Generation: -1, Topics: []kmsg.OffsetCommitRequestTopic{
			{Topic: topic, Partitions: []kmsg.OffsetCommitRequestTopicPartition{{Partition: int32(partition), LeaderEpoch: -1}}},
		},
	})
	if err != nil {
		return err
	}
	return kerr.ErrorForCode(stored.Topics[0].Partitions[0].ErrorCode)
}

// AddOffsets commits the partitions of one group one by one.
func AddOffsets(ctx context.Context, address string, count int) error {
	if err := cmp.Or(awaitCoordinator(ctx, address, groupKey, grownName),
		eachOnTopic(ctx, address, count, nil, count, func(c *conn, i int) error { return c.commit(grownName, i) })); err != nil {
		return err
	}
	stored, err := ask[*kmsg.OffsetFetchResponse](ctx, address, &kmsg.OffsetFetchRequest{Version: 7, Group: grownName})
	if err := expect(err, "topics with offsets", len(stored.Topics), 1); err != nil {
		return err
	}
	return expect(nil, "offsets", len(stored.Topics[0].Partitions), count)
}

// AddMembers has members join one consumer group, whose topic has a partition for each.
func AddMembers(ctx context.Context, address string, count int) error {
	return cmp.Or(awaitCoordinator(ctx, address, groupKey, grownName), eachOnTopic(ctx, address, count, nil, count, func(c *conn, i int) error {
		joined, err := exchange[*kmsg.ConsumerGroupHeartbeatResponse](c, &kmsg.ConsumerGroupHeartbeatRequest{
			Version: 1, Group: grownName, MemberID: fmt.Sprint(i), RebalanceTimeoutMillis: requestTimeoutMs,
			SubscribedTopicNames: []string{grownName}, Topics: []kmsg.ConsumerGroupHeartbeatRequestTopic{},
		})
		return cmp.Or(err, kerr.ErrorForCode(joined.ErrorCode))
	}))
}

// AddShareStates joins a share group to a topic of so many partitions, and waits to be given them all.
func AddShareStates(ctx context.Context, address string, count int) error {
	return cmp.Or(awaitCoordinator(ctx, address, groupKey, grownName), eachOnTopic(ctx, address, count, nil, 1, func(c *conn, _ int) error {
		joined, err := exchange[*kmsg.ShareGroupHeartbeatResponse](c, &kmsg.ShareGroupHeartbeatRequest{
			Version: 1, GroupID: grownName, MemberID: "member", SubscribedTopicNames: []string{grownName},
		})
		if err := cmp.Or(err, kerr.ErrorForCode(joined.ErrorCode)); err != nil {
			return err
		}
		if given := joined.Assignment.TopicPartitions; len(given) == 0 || len(given[0].Partitions) < count {
			return errNotYet
		}
		return nil
	}))
}

// AddTransactions commits one transaction under each of so many transactional ids.
func AddTransactions(ctx context.Context, address string, count int) error {
	return cmp.Or(awaitCoordinator(ctx, address, transactionKey, grownName), eachOnTopic(ctx, address, 1, nil, count, func(c *conn, i int) error {
		p, err := c.writeAsNewProducer(new(fmt.Sprint("id-", i)))
		if err != nil {
			return err
		}
		ended, err := exchange[*kmsg.EndTxnResponse](c, &kmsg.EndTxnRequest{
			Version: 5, TransactionalID: *p.transactionalID, ProducerID: p.id, ProducerEpoch: p.epoch, Commit: true,
		})
		return cmp.Or(err, kerr.ErrorForCode(ended.ErrorCode))
	}))
}
