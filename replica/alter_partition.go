package replica

import (
	"context"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
	"go.uber.org/zap"

	"github.com/klamm-io/klamm/protocol"
	"github.com/klamm-io/klamm/protocol/wait"
)

const (
	alterPartitionVersion  = 3
	maxProposalsPerRequest = 10_000
	proposalTimeout        = 30 * time.Second
	maxProposalBackoff     = time.Second
)

// alterPartitionSender sends leaders' ISR proposals to the controller. One request is in
// flight at a time, and what is proposed meanwhile goes in the next.
type alterPartitionSender struct {
	options *Options
	wake    wait.Signal

	mu     sync.Mutex               // guards queued
	queued map[*Partition]*proposal // a partition has one proposal at most
}

// submission is a proposal on its way.
type submission struct {
	partition *Partition
	*proposal
}

func newAlterPartitionSender(options *Options) *alterPartitionSender {
	return &alterPartitionSender{options: options, wake: wait.NewSignal(), queued: map[*Partition]*proposal{}}
}

// submit queues a partition's outstanding proposal, if it is not nil. The caller
// holds the partition's lock, so a later proposal is never overwritten.
func (q *alterPartitionSender) submit(p *Partition, outstanding *proposal) {
	if outstanding == nil {
		return
	}
	q.mu.Lock()
	defer q.mu.Unlock()
	q.queued[p] = outstanding
	q.wake.Notify()
}

func (q *alterPartitionSender) take() map[protocol.PartitionID]submission {
	q.mu.Lock()
	defer q.mu.Unlock()
	batch := map[protocol.PartitionID]submission{}
	for p, queued := range q.queued {
		if _, taken := batch[p.id]; taken || len(batch) == maxProposalsPerRequest {
			q.wake.Notify()
			break
		}
		batch[p.id] = submission{p, queued}
		delete(q.queued, p)
	}
	return batch
}

func (q *alterPartitionSender) run(ctx context.Context) {
	failures := 0
	for wait.For(ctx, q.wake, wait.Forever) {
		batch := q.take()
		if len(batch) > 0 {
			q.send(ctx, batch)
		}
		if len(batch) == 0 {
			failures = 0
			continue
		}
		failures++
		if wait.Sleep(ctx, backoff(failures, maxProposalBackoff)) != nil {
			return
		}
		for _, undecided := range batch {
			undecided.partition.resubmit(undecided.proposal)
		}
	}
}

// send leaves in the batch the proposals that have to be sent again.
func (q *alterPartitionSender) send(ctx context.Context, batch map[protocol.PartitionID]submission) {
	ctx, cancel := context.WithTimeout(ctx, proposalTimeout)
	defer cancel()
	reply, err := q.options.Controller(ctx, q.request(batch))
	response, _ := reply.(*kmsg.AlterPartitionResponse)
	if err == nil {
		err = kerr.ErrorForCode(response.ErrorCode)
	}
	if err != nil {
		q.options.Logger.Debug("the ISR proposals will be sent again",
			zap.Int("partitions", len(batch)), zap.Error(err))
		return
	}
	var shrunk []submission
	for _, topic := range response.Topics {
		for _, answer := range topic.Partitions {
			id := protocol.PartitionID{Topic: topic.TopidID, Partition: answer.Partition}
			sent, ok := batch[id]
			if ok && sent.conclude(answer.ErrorCode) {
				delete(batch, id)
			}
			if ok && answer.ErrorCode == 0 && sent.joiner == unknown {
				shrunk = append(shrunk, sent)
			}
		}
	}
	if len(shrunk) > 0 {
		q.options.Logger.Warn("dropped followers from the ISR for lagging longer than replica.lag.time.max.ms",
			zap.Int("partitions", len(shrunk)), zap.Stringer("example", shrunk[0].partition.name),
			zap.Int32s("isr", shrunk[0].isr))
	}
}

// conclude acts on the controller's answer and reports whether it was final.
func (s submission) conclude(code int16) bool {
	switch code {
	case 0, kerr.NewLeaderElected.Code:
		// It is committed, and takes effect when metadata shows it.
	case kerr.IneligibleReplica.Code:
		s.partition.withdraw(s.proposal)
	case kerr.FencedLeaderEpoch.Code, kerr.InvalidUpdateVersion.Code, kerr.InvalidRequest.Code,
		kerr.UnknownTopicID.Code, kerr.UnknownTopicOrPartition.Code:
		// The partition has moved on, perhaps through an earlier attempt at this
		// very proposal. It stays outstanding until metadata shows which.
	default:
		return false
	}
	return true
}

func (q *alterPartitionSender) request(batch map[protocol.PartitionID]submission) *kmsg.AlterPartitionRequest {
	request := kmsg.NewPtrAlterPartitionRequest()
	request.Version = alterPartitionVersion
	request.BrokerID, request.BrokerEpoch = q.options.NodeID, q.options.BrokerEpoch()
	byTopic := map[protocol.UUID][]kmsg.AlterPartitionRequestTopicPartition{}
	for id, sent := range batch {
		partition := kmsg.NewAlterPartitionRequestTopicPartition()
		partition.Partition = id.Partition
		partition.LeaderEpoch, partition.PartitionEpoch = sent.leaderEpoch, sent.partitionEpoch
		for _, member := range sent.isr {
			// A present member that loses data changes the partition epoch, so
			// only the joiner needs its broker epoch checked.
			entry := kmsg.AlterPartitionRequestTopicPartitionNewEpochISR{BrokerID: member, BrokerEpoch: unknown}
			if member == sent.joiner {
				entry.BrokerEpoch = sent.joinerEpoch
			}
			partition.NewEpochISR = append(partition.NewEpochISR, entry)
		}
		byTopic[id.Topic] = append(byTopic[id.Topic], partition)
	}
	for topic, partitions := range byTopic {
		request.Topics = append(request.Topics, kmsg.AlterPartitionRequestTopic{TopicID: topic, Partitions: partitions})
	}
	return request
}

// resubmit queues a proposal again if it is still outstanding.
func (p *Partition) resubmit(sent *proposal) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.leading != nil && p.leading.pending == sent {
		p.manager.alterPartition.submit(p, sent)
	}
}

// withdraw undoes a proposal that the controller refused.
func (p *Partition) withdraw(sent *proposal) {
	p.mu.Lock()
	if p.leading != nil {
		p.leading.refused(sent, p.manager.now())
	}
	p.mu.Unlock()
	p.updateLeaderOffsets()
}
