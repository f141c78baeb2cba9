package transfer

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/klamm-io/klamm/protocol/wait"
)

// read takes each cursor to its end, across changes of leader. It gives up once none has moved for a while.
func (c *copier) read(ctx context.Context, cursors []*cursor, deliver func([]chunk) error) error {
	remaining := func() (sum int64) {
		cursors = slices.DeleteFunc(cursors, func(cur *cursor) bool {
			return cur.remaining() == 0 || c.topics[cur.Topic].ID != topicID(cur.id)
		})
		for _, cur := range cursors {
			sum += cur.remaining()
		}
		return sum
	}
	for before, moved := remaining(), time.Now(); before > 0; {
		err := c.readFromLeaders(ctx, cursors, deliver)
		if errors.Is(err, kerr.OffsetOutOfRange) && !errors.As(err, new(deliveryError)) {
			err = c.recoverRange(ctx, cursors, err)
		}
		if err == nil || !isPassing(err) || errors.As(err, new(deliveryError)) {
			return err
		}
		if err := cmp.Or(wait.Sleep(ctx, retryPause), c.relocate(ctx)); err != nil {
			return err
		}
		if now := remaining(); now < before {
			before, moved = now, time.Now()
		} else if time.Since(moved) > c.source.patience() {
			return err
		}
	}
	return nil
}

// recoverRange goes on from the source's new log start. An offset that is out of range for another reason
// stays an error, though one that is tried again: a new leader's log is the judge.
func (c *copier) recoverRange(ctx context.Context, cursors []*cursor, cause error) error {
	overtook, err := c.raiseStarts(ctx, cursors)
	c.wasOvertaken = c.wasOvertaken || overtook
	return cmp.Or[error](err, passing{cause})
}

// deliveryError says that chunks were read but not stored, so that the cursors are of no more use.
type deliveryError struct{ error }

func (e deliveryError) Unwrap() error { return e.error }

// readFromLeaders reads from each leader until it fails, and returns the gravest failure.
func (c *copier) readFromLeaders(ctx context.Context, cursors []*cursor, deliver func([]chunk) error) error {
	var mu sync.Mutex // guards gravest
	var gravest error
	byLeader := map[int32][]*cursor{}
	for _, cur := range cursors {
		if leader, ok := c.layout.leaders[cur.TopicPartition]; ok {
			byLeader[leader] = append(byLeader[leader], cur)
		} else {
			gravest = noLeader(cur.TopicPartition)
		}
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	_ = wait.InParallel(lanesOf(byLeader), maxLanes, func(l lane) error {
		err := c.source.drain(ctx, l.leader, l.cursors, deliver)
		mu.Lock()
		defer mu.Unlock()
		if gravity(err) > gravity(gravest) {
			gravest = err
		}
		if gravity(err) == fatal {
			cancel()
		}
		return nil
	})
	return gravest
}

// lane is some of one leader's partitions.
type lane struct {
	leader  int32
	cursors []*cursor
}

// lanesOf gives a leader several lanes if there are few leaders, so that one's sync overlaps another's write.
func lanesOf(byLeader map[int32][]*cursor) (lanes []lane) {
	for leader, cursors := range byLeader {
		count := min(max(maxLanes/len(byLeader), 1), len(cursors))
		for i := range count {
			from, until := i*len(cursors)/count, (i+1)*len(cursors)/count
			lanes = append(lanes, lane{leader, cursors[from:until]})
		}
	}
	return lanes
}

const fatal = 3

func gravity(err error) int {
	switch {
	case err == nil:
		return 0
	case errors.As(err, new(deliveryError)):
		return fatal
	case isPassing(err):
		return 1
	case errors.Is(err, kerr.OffsetOutOfRange):
		return 2
	}
	return fatal
}

// drain reads one leader's partitions to their ends. Each fetch overlaps the delivery of the one before.
func (c cluster) drain(ctx context.Context, leader int32, cursors []*cursor, deliver func([]chunk) error) (err error) {
	slices.SortStableFunc(cursors, func(a, b *cursor) int { return strings.Compare(a.Topic, b.Topic) })
	delivered := make(chan error, 1)
	delivered <- nil
	for len(cursors) > 0 && err == nil {
		var chunks []chunk
		chunks, err = c.fetch(ctx, leader, cursors[:min(len(cursors), fetchPartitions)], fetchBytes)
		if err == nil && len(chunks) == 0 {
			err = passing{fmt.Errorf("broker %d sends no records of %v from offset %d",
				leader, cursors[0].TopicPartition, cursors[0].position())}
		}
		if failure := <-delivered; failure != nil {
			return deliveryError{failure}
		}
		go func() { delivered <- deliver(chunks) }()
		cursors = slices.DeleteFunc(cursors, func(cur *cursor) bool { return cur.remaining() == 0 })
	}
	if failure := <-delivered; failure != nil {
		return deliveryError{failure}
	}
	return err
}
