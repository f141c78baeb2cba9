package load

import (
	"cmp"
	"context"
	"fmt"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// Committers are connections to a lone broker, each of which commits the offsets of its own group.
type Committers struct {
	conns    []*conn
	requests map[*conn]*kmsg.OffsetCommitRequest
}

// Committers connects so many, each for so many partitions. Each has made its first commit.
func (t *Topic) Committers(ctx context.Context, count, partitionsEach int) (*Committers, error) {
	all := &Committers{requests: map[*conn]*kmsg.OffsetCommitRequest{}}
	for i := range count {
		request := &kmsg.OffsetCommitRequest{
			Version: 9, Group: fmt.Sprint(t.Name, "-", i), Generation: -1, Topics: []kmsg.OffsetCommitRequestTopic{{Topic: t.Name}},
		}
		for partition := range int32(partitionsEach) {
			request.Topics[0].Partitions = append(request.Topics[0].Partitions,
				kmsg.OffsetCommitRequestTopicPartition{Partition: partition, LeaderEpoch: -1})
		}
		c, err := dial(ctx, t.soleLeader())
		if err := cmp.Or(err, awaitCoordinator(ctx, t.soleLeader(), groupKey, request.Group)); err != nil {
			return nil, err
		}
		all.conns, all.requests[c] = append(all.conns, c), request
		send, receive := all.steps(c)
		if err := retry(ctx, func() error { return cmp.Or(send(), receive()) }); err != nil {
			return nil, err
		}
	}
	return all, nil
}

func (all *Committers) steps(c *conn) (send, receive func() error) {
	request := all.requests[c]
	var frame []byte
	send = func() error {
		for i := range request.Topics[0].Partitions {
			request.Topics[0].Partitions[i].Offset++
		}
		frame = formatter.AppendRequest(frame[:0], request, 1)
		return c.send(frame)
	}
	response := kmsg.OffsetCommitResponse{Version: request.Version}
	return send, func() error {
		err := c.receive(&response)
		for _, topic := range response.Topics {
			for _, p := range topic.Partitions {
				err = cmp.Or(err, kerr.ErrorForCode(p.ErrorCode))
			}
		}
		return err
	}
}

// Commit has each wait for a reply before it commits again.
func (all *Committers) Commit(limit Limit) (Tally, error) {
	requests, err := limit.repeat(all.conns, 1, 1, all.steps)
	return Tally{Requests: requests}, err
}

// Verify checks that each group has the offsets that were committed last.
func (all *Committers) Verify() error {
	for c, request := range all.requests {
		want := request.Topics[0].Partitions
		stored, err := exchange[*kmsg.OffsetFetchResponse](c, &kmsg.OffsetFetchRequest{Version: 7, Group: request.Group})
		if err := expect(err, "topics with offsets", len(stored.Topics), 1); err != nil {
			return err
		}
		err = expect(nil, "offsets", len(stored.Topics[0].Partitions), len(want))
		for _, p := range stored.Topics[0].Partitions {
			err = expect(err, "the offset of "+request.Group, int(p.Offset), int(want[0].Offset))
		}
		if err != nil {
			return err
		}
	}
	return nil
}
