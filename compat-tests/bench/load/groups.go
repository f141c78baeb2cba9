package load

import (
	"cmp"
	"context"
	"fmt"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// FormGroups makes so many consumer groups on a lone broker. In each, one member joins, commits an
// offset of the topic and reads it back.
func (t *Topic) FormGroups(ctx context.Context, count int) error {
	if err := awaitCoordinator(ctx, t.soleLeader(), groupKey, t.Name); err != nil {
		return err
	}
	c, err := dial(ctx, t.soleLeader())
	for i := 0; i < count && err == nil; i++ {
		err = retry(ctx, func() error { return t.formGroup(c, fmt.Sprint(t.Name, "-", i), int64(i)) })
	}
	return err
}

func (t *Topic) formGroup(c *conn, group string, offset int64) error {
	joined, err := exchange[*kmsg.ConsumerGroupHeartbeatResponse](c, &kmsg.ConsumerGroupHeartbeatRequest{
		Version: 1, Group: group, MemberID: "member", RebalanceTimeoutMillis: requestTimeoutMs,
		SubscribedTopicNames: []string{t.Name}, Topics: []kmsg.ConsumerGroupHeartbeatRequestTopic{},
	})
	if err := cmp.Or(err, kerr.ErrorForCode(joined.ErrorCode)); err != nil {
		return err
	}
	if _, err := exchange[*kmsg.OffsetCommitResponse](c, &kmsg.OffsetCommitRequest{
		Version: 9, Group: group, MemberID: "member", Generation: joined.MemberEpoch,
		Topics: []kmsg.OffsetCommitRequestTopic{{Topic: t.Name, Partitions: []kmsg.OffsetCommitRequestTopicPartition{{Offset: offset, LeaderEpoch: -1}}}},
	}); err != nil {
		return err
	}
	stored, err := exchange[*kmsg.OffsetFetchResponse](c, &kmsg.OffsetFetchRequest{Version: 7, Group: group})
	if err == nil && (len(stored.Topics) != 1 || stored.Topics[0].Partitions[0].Offset != offset) {
		err = fmt.Errorf("group %s committed offset %d, and has %+v", group, offset, stored.Topics)
	}
	return err
}
