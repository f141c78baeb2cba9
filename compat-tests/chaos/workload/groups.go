package workload

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/compat-tests/chaos/history"
)

const membersPerGroup = 2

type groupKind uint8

const (
	atLeastOnce groupKind = iota
	exactlyOnce
	shared
	haunted // its members commit, and read nothing
)

type group struct {
	name   string
	kind   groupKind
	topics []*topic
}

func (r *Run) addGroup(role string, kind groupKind, topics ...*topic) group {
	g := group{name: role + groupSuffix, kind: kind, topics: topics}
	r.groups = append(r.groups, g)
	return g
}

func (r *Run) spawnMembers(role string, live func(*worker) error) {
	for i := range membersPerGroup {
		r.spawn(&r.readers, fmt.Sprint(role, i+1), role, live)
	}
}

func (r *Run) startGroups() {
	if r.plan.ClassicGroup {
		g := r.addGroup("classic", atLeastOnce, r.plain, r.ledger)
		balancer := kgo.Balancers(pick(r.random, kgo.RangeBalancer(), kgo.CooperativeStickyBalancer()))
		r.spawnMembers("classic", func(w *worker) error { return consume(w, g, balancer) })
	}
	if r.plan.ConsumerGroup {
		g := r.addGroup("consumer", atLeastOnce, r.plain, r.ledger)
		assignor := kgo.Balancers(pick(r.random, kgo.RangeBalancer(), kgo.StickyBalancer()))
		r.spawnMembers("consumer", func(w *worker) error { return consume(w, g, assignor, kgo.ServerSideBalancer()) })
	}
	if r.plan.ShareGroup {
		g := r.addGroup(shareRole, shared, r.plain, r.ledger)
		r.spawnMembers(shareRole, func(w *worker) error { return consumeShared(w, g) })
	}
}

// memberOptions never let a member choose a position by itself, which would hide a loss.
func memberOptions(g group, more ...kgo.Opt) []kgo.Opt {
	return append([]kgo.Opt{
		kgo.ConsumerGroup(g.name), kgo.ConsumeTopics(names(g.topics)...), kgo.FetchIsolationLevel(kgo.ReadCommitted()), kgo.DisableAutoCommit(),
		kgo.ConsumeStartOffset(kgo.NewOffset().AtStart()), kgo.ConsumeResetOffset(kgo.NoResetOffset()),
		kgo.HeartbeatInterval(heartbeatInterval), kgo.SessionTimeout(sessionTimeout), kgo.RebalanceTimeout(2 * sessionTimeout),
	}, more...)
}

// lostPosition returns the error, if any, after which a member must start again
// from its group's offsets. It reports the others.
func (w *worker) lostPosition(fetches kgo.Fetches) (lost error) {
	fetches.EachError(func(topic string, partition int32, err error) {
		if _, truncated := errors.AsType[*kgo.ErrDataLoss](err); truncated || errors.Is(err, kerr.OffsetOutOfRange) {
			lost = fmt.Errorf("%s-%d: %w", topic, partition, err)
		} else if !errors.Is(err, context.DeadlineExceeded) {
			w.report(err)
		}
	})
	return lost
}

// consume is a member that commits after each poll. Half its lives end in a
// crash, and half by leaving.
func consume(w *worker, g group, options ...kgo.Opt) error {
	var mu sync.Mutex
	steady := map[history.Partition]bool{}
	assigned := func(_ context.Context, _ *kgo.Client, partitions map[string][]int32) {
		mu.Lock()
		defer mu.Unlock()
		for topic, numbers := range partitions {
			for _, number := range numbers {
				delete(steady, history.Partition{Topic: topic, Number: number})
			}
		}
	}
	if w.oneIn(3) {
		options = append(options, kgo.InstanceID(w.name))
	}
	c, err := w.connect(memberOptions(g, append(options, kgo.BlockRebalanceOnPoll(), kgo.OnPartitionsAssigned(assigned))...)...)
	if err != nil {
		return err
	}
	defer c.leave()
	defer c.AllowRebalance()
	leaves, leaveAt := w.plan.Lifetime > 0 && w.oneIn(2), time.Now().Add(w.around(w.plan.Lifetime))
	if !leaves {
		w.doom(c)
	}
	for c.life.Err() == nil && w.pause(1) && (!leaves || w.calm.Load() > 0 || time.Now().Before(leaveAt)) {
		ctx, cancel := context.WithTimeout(c.life, 2*time.Second) // then a failed commit is tried again
		fetches := c.PollFetches(ctx)
		cancel()
		mu.Lock()
		w.addPolls(history.Poll{Client: c.name, Group: g.name, Committed: true}, fetches, steady)
		mu.Unlock()
		if err := w.lostPosition(fetches); err != nil {
			return err
		}
		w.commitPolled(c, g)
		c.AllowRebalance()
	}
	return nil
}

func (w *worker) commitPolled(c *client, g group) {
	offsets := c.UncommittedOffsets()
	if len(offsets) == 0 {
		return
	}
	ends := map[history.Partition]func(history.Outcome, bool){}
	for topic, partitions := range offsets {
		for number, at := range partitions {
			p := history.Partition{Topic: topic, Number: number}
			ends[p] = w.log.BeginCommit(history.Commit{Client: c.name, Group: g.name, Partition: p, Offset: at.Offset})
		}
	}
	unanswered := c.unanswered.Load()
	c.CommitOffsetsSync(c.life, offsets, func(_ *kgo.Client, _ *kmsg.OffsetCommitRequest, resp *kmsg.OffsetCommitResponse, err error) {
		if w.report(err); err != nil {
			return
		}
		for _, t := range resp.Topics {
			for _, p := range t.Partitions {
				// A refusal stays unknown: it may answer the retry of a commit that was stored.
				if w.report(kerr.ErrorForCode(p.ErrorCode)); p.ErrorCode == 0 {
					ends[history.Partition{Topic: t.Topic, Number: p.Partition}](history.Succeeded, c.unanswered.Load() != unanswered)
					w.completed.Add(1)
				}
			}
		}
	})
}
