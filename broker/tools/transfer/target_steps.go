package transfer

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/protocol"
	"github.com/klamm-io/klamm/protocol/imported"
	"github.com/klamm-io/klamm/protocol/wait"
)

const (
	stepTimeoutMs   = 10_000
	stepsPerRequest = 2000
)

// ErrFinishedElsewhere is wrapped by the error for a topic that has lost its mark.
var ErrFinishedElsewhere = errors.New("is no longer being filled from this source")

// step is one partition's part of a request.
type step struct {
	protocol.TopicPartition
	imported.Step
	batches []byte
}

func (t *target) write(ctx context.Context, chunks []chunk) error {
	steps := make([]step, len(chunks))
	for i, c := range chunks {
		if c.hasDoubt {
			return errMayLackTombstones(c)
		}
		s := imported.Step{Source: t.mark(c.topicID), From: c.from, Until: c.until, Start: c.start}
		steps[i] = step{c.TopicPartition, s, c.batches}
	}
	_, err := t.send(ctx, steps)
	return err
}

// ends returns where the logs end, once they are committed that far.
func (t *target) ends(ctx context.Context, topics []topic) (offsets, error) {
	return t.stepAll(ctx, topics, func(topic topic) imported.Step { return imported.Step{Source: t.mark(topic.ID)} })
}

func (t *target) stepAll(ctx context.Context, topics []topic, stepFor func(topic) imported.Step) (offsets, error) {
	var steps []step
	for _, topic := range topics {
		for _, tp := range partitionsOf(topic.Name, topic.Partitions) {
			steps = append(steps, step{TopicPartition: tp, Step: stepFor(topic)})
		}
	}
	if _, err := t.refresh(ctx); err != nil {
		return nil, err
	}
	return t.send(ctx, steps)
}

// send repeats each step until it is committed, and returns the logs' ends. No two may be for one partition.
func (t *target) send(ctx context.Context, steps []step) (offsets, error) {
	ends := offsets{}
	return ends, t.retry(ctx, func() error {
		err := t.sendToLeaders(ctx, steps, ends)
		steps = slices.DeleteFunc(steps, func(s step) bool { _, isDone := ends[s.TopicPartition]; return isDone })
		if errors.Is(err, kerr.PolicyViolation) {
			err = t.judgeRefusal(ctx, steps, err)
		}
		if isPassing(err) {
			_, _ = t.refresh(ctx) // without it, the next attempt goes to the same leaders
		}
		return err
	})
}

// judgeRefusal tells a leader that has not yet heard of a mark from a mark that has changed.
func (t *target) judgeRefusal(ctx context.Context, steps []step, cause error) error {
	marks, err := t.marks(ctx, []topic{{Name: steps[0].Topic}})
	mark, own := marks[steps[0].Topic], steps[0].Source
	switch {
	case err != nil:
		return err
	case mark == own || own == "" || mark+closingSuffix == own:
		return passing{cause}
	}
	// The broker that was asked may be behind too, so this is tried again as well.
	return passing{fmt.Errorf("topic %s %w", steps[0].Topic, ErrFinishedElsewhere)}
}

func (t *target) sendToLeaders(ctx context.Context, steps []step, ends offsets) error {
	var mu sync.Mutex // guards ends and gravest
	var gravest error
	l, byLeader := t.known.Load(), map[int32][]step{}
	for _, s := range steps {
		if leader, ok := l.leaders[s.TopicPartition]; ok {
			byLeader[leader] = append(byLeader[leader], s)
		} else {
			gravest = noLeader(s.TopicPartition)
		}
	}
	_ = wait.InParallel(slices.Collect(maps.Keys(byLeader)), maxLanes, func(leader int32) error {
		for some := range slices.Chunk(byLeader[leader], stepsPerRequest) {
			found, err := t.produce(ctx, l, leader, some)
			mu.Lock()
			if maps.Copy(ends, found); gravity(err) > gravity(gravest) {
				gravest = err
			}
			mu.Unlock()
		}
		return nil
	})
	return gravest
}

func (t *target) produce(ctx context.Context, l *layout, leader int32, steps []step) (offsets, error) {
	request := &kmsg.ProduceRequest{Acks: -1, TimeoutMillis: stepTimeoutMs, UnknownTags: imported.Mark()}
	for _, s := range steps {
		request.Topics = append(request.Topics, kmsg.ProduceRequestTopic{
			Topic: s.Topic, TopicID: l.topics[s.Topic].TopicID,
			Partitions: []kmsg.ProduceRequestTopicPartition{{Partition: s.Partition, Records: s.batches, UnknownTags: s.Tags()}},
		})
	}
	reply, err := request.RequestWith(ctx, t.client.Broker(int(leader)))
	if err != nil {
		return nil, unanswered(err)
	}
	if !imported.IsMarked(&reply.UnknownTags) || len(reply.Topics) != len(steps) {
		return nil, errors.New("the target is not a Klamm that can import")
	}
	ends := offsets{}
	for i, answered := range reply.Topics {
		for _, p := range answered.Partitions {
			if failure := refusal(p.ErrorCode, p.ErrorMessage); failure == nil {
				ends[steps[i].TopicPartition] = p.BaseOffset
			} else if gravity(failure) > gravity(err) {
				err = fmt.Errorf("writing %v: %w", steps[i].TopicPartition, failure)
			}
		}
	}
	return ends, err
}
