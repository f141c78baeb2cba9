package launch

import (
	"errors"
	"fmt"
	"slices"

	"github.com/klamm-io/klamm/broker/node"
	"github.com/klamm-io/klamm/protocol"
	"github.com/klamm-io/klamm/protocol/record"
	"github.com/klamm-io/klamm/replica"
	"github.com/klamm-io/klamm/replica/metadata"
	"github.com/klamm-io/klamm/storage"
)

// tallyReadBytes is how much of a log a tally reads at a time.
const tallyReadBytes = 1 << 20

var errLedElsewhere = errors.New("this needs the whole cluster in one process")

// workingBrokers returns at least one.
func (c *Cluster) workingBrokers() ([]*node.Node, error) {
	brokers := slices.DeleteFunc(c.working(), func(n *node.Node) bool { return !n.IsBroker() })
	if len(brokers) == 0 {
		return nil, errNoBroker
	}
	return brokers, nil
}

// leaderReplica returns the replica that leads a partition now.
func (c *Cluster) leaderReplica(tp protocol.TopicPartition) (*replica.Partition, error) {
	brokers, err := c.workingBrokers()
	if err != nil {
		return nil, err
	}
	for _, n := range brokers {
		topic := n.Image().Topic(tp.Topic)
		switch p := topic.Partition(tp.Partition); {
		case p == nil || p.Leader == metadata.NoLeader:
		case p.Leader == n.ID():
			return n.Backend().Replicas.Partition(protocol.PartitionID{Topic: topic.ID, Partition: tp.Partition})
		case c.member(p.Leader) == nil:
			return nil, fmt.Errorf("broker %d leads %v: %w", p.Leader, tp, errLedElsewhere)
		}
	}
	return nil, fmt.Errorf("%v has no leader that works", tp)
}

// tally counts the records of one partition that a read_committed consumer would get.
// Offsets cannot tell that, since markers and aborted records have offsets too.
type tally struct {
	from, next int64 // it has counted from one offset up to the other
	records    int64
}

// advance counts on, until it has enough records or reaches the last stable offset.
func (t *tally) advance(leader *replica.Partition, enough int64) error {
	for t.records < enough && t.next < leader.Offsets().LastStable {
		read, err := leader.Read(replica.ReadRequest{
			Offset: t.next, MaxBytes: tallyReadBytes, AtLeastOne: true, Isolation: storage.ToLastStable,
			CurrentLeaderEpoch: -1, LastFetchedEpoch: -1, ReplicaID: -1, LeaderOnly: true,
		})
		if err != nil {
			return err
		}
		data, err := read.Region.AppendTo(nil)
		read.Region.Release()
		if err != nil || len(data) == 0 {
			return err
		}
		if err := t.count(data, slices.Clone(read.Aborted)); err != nil {
			return err
		}
	}
	return nil
}

func (t *tally) count(batches []byte, aborted []storage.AbortedTransaction) error {
	_, err := record.VisitBatches(batches, func(batch record.Batch) (err error) {
		holdsBatch := func(a storage.AbortedTransaction) bool {
			return a.ProducerID == batch.ProducerID() && a.FirstOffset <= batch.BaseOffset()
		}
		switch {
		case batch.IsControl():
			aborted = slices.DeleteFunc(aborted, holdsBatch)
		case batch.IsTransactional() && slices.ContainsFunc(aborted, holdsBatch):
		case batch.BaseOffset() >= t.next:
			t.records += int64(batch.Count())
		default:
			err = batch.Each(func(r *record.Record) error {
				if r.Offset >= t.next {
					t.records++
				}
				return nil
			})
		}
		t.next = batch.LastOffset() + 1
		return err
	})
	return err
}
