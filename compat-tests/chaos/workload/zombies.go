package workload

import (
	"context"
	"errors"
	"sync"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/compat-tests/chaos/history"
)

func (r *Run) startZombies() {
	if !r.plan.Zombies {
		return
	}
	classic, consumer := r.addGroup("haunted-classic", haunted, r.idle), r.addGroup("haunted-consumer", haunted, r.idle)
	r.spawn(&r.writers, "zombie-producer", "", func(w *worker) error {
		defer w.pause(10)
		return hauntProducer(w)
	})
	r.spawn(&r.writers, "zombie-member", "", func(w *worker) error {
		defer w.pause(10)
		if w.oneIn(2) {
			return hauntGroup(w, classic)
		}
		return hauntGroup(w, consumer, kgo.ServerSideBalancer())
	})
}

// hauntProducer replaces a producer in the middle of a transaction, and then
// lets it go on. The two need not speak the same protocol.
func hauntProducer(w *worker) error {
	zombie, err := w.connect(transactionalOptions(w.name, w.oneIn(2))...)
	if err != nil {
		return err
	}
	defer zombie.end()
	doomed, err := w.beginAndWrite(zombie)
	if err != nil {
		return err
	}
	successor, err := w.connect(transactionalOptions(w.name, w.oneIn(2))...)
	if err != nil {
		return err
	}
	defer successor.end()
	txn, err := w.beginAndWrite(successor)
	if err != nil {
		return err
	}
	w.log.Fence(zombie.name)
	if w.oneIn(2) || w.sendAll(zombie, doomed, w.newSend(w.ledger)) == nil {
		_ = w.endTxn(zombie, doomed, true) // the checker judges the outcome
	}
	return w.endTxn(successor, txn, !w.oneIn(2))
}

// identity is what a member shows when it commits.
type identity struct {
	client, group, member string
	generation            int32
}

// hauntGroup hands a group's only partition from one member to another, and
// then commits in the first one's name, with a transaction and without.
func hauntGroup(w *worker, g group, options ...kgo.Opt) error {
	first, err := w.joinAlone(g, options)
	if err != nil {
		return err
	}
	defer first.end()
	zombie := identity{client: first.name, group: g.name}
	zombie.member, zombie.generation = first.GroupMetadata()
	w.commitAs(first, zombie, w.idle, history.Unknown, commitOffset)
	if w.oneIn(4) {
		first.crash()
	}
	first.leave()

	successor, err := w.joinAlone(g, options)
	if err != nil {
		return err
	}
	defer successor.leave()
	w.log.Fence(zombie.client)
	w.commitAs(successor, zombie, w.idle, history.Failed, commitOffset)
	producer, err := w.connect(transactionalOptions(w.name, true)...)
	if err != nil {
		return err
	}
	defer producer.end()
	w.commitAs(producer, zombie, w.idle, history.Failed, w.commitOffsetInTxn)
	return nil
}

// joinAlone returns a member that has been given the group's partition.
func (w *worker) joinAlone(g group, options []kgo.Opt) (*client, error) {
	owning := make(chan struct{})
	own := sync.OnceFunc(func() { close(owning) })
	c, err := w.connect(memberOptions(g, append(options, kgo.OnPartitionsAssigned(func(_ context.Context, _ *kgo.Client, assigned map[string][]int32) {
		if len(assigned[w.idle.name]) > 0 {
			own()
		}
	}))...)...)
	if err != nil {
		return nil, err
	}
	c.PauseFetchTopics(w.idle.name)
	select {
	case <-owning:
		return c, nil
	case <-c.life.Done():
		c.end()
		return nil, c.life.Err()
	}
}

// commitAs commits an offset that no other commit has, for partition 0 of a topic.
func (w *worker) commitAs(c *client, as identity, t *topic, onError history.Outcome, commit func(*client, identity, *topic, int64) error) {
	offset, unanswered := int64(w.log.Now()), c.unanswered.Load()
	end := w.log.BeginCommit(history.Commit{Client: as.client, Group: as.group, Partition: t.partition(0), Offset: offset})
	if commit(c, as, t, offset) != nil {
		end(onError, false)
		return
	}
	end(history.Succeeded, c.unanswered.Load() != unanswered)
}

func commitOffset(c *client, as identity, t *topic, offset int64) error {
	req := kmsg.NewPtrOffsetCommitRequest()
	req.Group, req.MemberID, req.Generation = as.group, as.member, as.generation
	req.Topics = []kmsg.OffsetCommitRequestTopic{{
		Topic: t.name, TopicID: t.id, Partitions: []kmsg.OffsetCommitRequestTopicPartition{{Offset: offset, LeaderEpoch: -1}},
	}}
	resp, err := req.RequestWith(c.life, c)
	if err != nil {
		return err
	}
	return kerr.ErrorForCode(resp.Topics[0].Partitions[0].ErrorCode)
}

// commitOffsetInTxn leaves the transaction to be aborted. That the group took
// the offset is enough, since nothing would stop a commit after that.
func (w *worker) commitOffsetInTxn(c *client, as identity, t *topic, offset int64) error {
	id, epoch, err := c.ProducerID(c.life)
	if err != nil {
		return err
	}
	added, err := (&kmsg.AddOffsetsToTxnRequest{TransactionalID: w.name, ProducerID: id, ProducerEpoch: epoch, Group: as.group}).RequestWith(c.life, c)
	if err != nil {
		return err
	}
	req := kmsg.NewPtrTxnOffsetCommitRequest()
	req.TransactionalID, req.ProducerID, req.ProducerEpoch = w.name, id, epoch
	req.Group, req.MemberID, req.Generation = as.group, as.member, as.generation
	req.Topics = []kmsg.TxnOffsetCommitRequestTopic{{
		Topic: t.name, Partitions: []kmsg.TxnOffsetCommitRequestTopicPartition{{Offset: offset, LeaderEpoch: -1}},
	}}
	resp, err := req.RequestWith(c.life, c)
	if err != nil {
		return err
	}
	return errors.Join(kerr.ErrorForCode(added.ErrorCode), kerr.ErrorForCode(resp.Topics[0].Partitions[0].ErrorCode))
}
