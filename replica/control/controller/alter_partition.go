package controller

import (
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/protocol"
)

// anyBrokerEpoch in a proposal means that the leader has not learned the epoch
// of a member.
const anyBrokerEpoch = -1

// alterPartitions decides leaders' proposals for new ISRs, in version 3's form.
func (d *decision) alterPartitions(req *kmsg.AlterPartitionRequest) *kmsg.AlterPartitionResponse {
	resp := kmsg.NewPtrAlterPartitionResponse()
	if err := d.checkEpoch(req.BrokerID, req.BrokerEpoch); err != nil {
		resp.ErrorCode = protocol.Code(err)
		return resp
	}
	for _, proposals := range req.Topics {
		results := kmsg.NewAlterPartitionResponseTopic()
		results.TopidID = proposals.TopicID
		for _, proposal := range proposals.Partitions {
			result := kmsg.NewAlterPartitionResponseTopicPartition()
			result.Partition = proposal.Partition
			if pc, err := d.alterPartition(req.BrokerID, proposals.TopicID, proposal); err != nil {
				result.ErrorCode = protocol.Code(err)
			} else {
				result.LeaderID, result.LeaderEpoch = pc.Leader, pc.LeaderEpoch
				result.ISR, result.PartitionEpoch = slices.Clone(pc.ISR), pc.PartitionEpoch
			}
			results.Partitions = append(results.Partitions, result)
		}
		resp.Topics = append(resp.Topics, results)
	}
	return resp
}

func (d *decision) alterPartition(
	leader int32, topicID protocol.UUID, proposal kmsg.AlterPartitionRequestTopicPartition,
) (*partitionChange, error) {
	topic := d.image.TopicByID(topicID)
	if topic == nil {
		return nil, kerr.UnknownTopicID
	}
	if topic.Partition(proposal.Partition) == nil {
		return nil, kerr.UnknownTopicOrPartition
	}
	pc := d.changePartition(topic, proposal.Partition)
	var isr []int32
	for _, member := range proposal.NewEpochISR {
		isr = append(isr, member.BrokerID)
	}
	switch {
	case proposal.LeaderEpoch > pc.LeaderEpoch || proposal.PartitionEpoch > pc.PartitionEpoch:
		return nil, kerr.NotController // the leader has seen entries that this controller has not
	case proposal.LeaderEpoch < pc.LeaderEpoch:
		return nil, kerr.FencedLeaderEpoch
	case leader != pc.Leader:
		return nil, kerr.InvalidRequest
	case proposal.PartitionEpoch < pc.PartitionEpoch:
		return nil, kerr.InvalidUpdateVersion
	case !containsAll(pc.Replicas, isr) || hasRepeats(isr) || !slices.Contains(isr, leader) ||
		proposal.LeaderRecoveryState != 0:
		return nil, kerr.InvalidRequest
	case slices.ContainsFunc(proposal.NewEpochISR, pc.isIneligible):
		if !containsAll(where(pc.Replicas, pc.mayBeInSync), isr) {
			// The leader stops waiting for a refused replica. This one may become
			// usable again, so a delayed copy of the proposal has to be ruled out.
			pc.PartitionEpoch++
			pc.save()
		}
		return nil, kerr.IneligibleReplica
	}
	pc.setISR(isr)
	if pc.save(); pc.Leader != leader {
		return nil, kerr.NewLeaderElected // the proposal finished a reassignment away from the leader
	}
	return pc, nil
}

// isIneligible bars a replica that is unusable or cannot write, or that the leader saw catch up
// before its latest restart. Only one already in the ISR may come without an epoch.
func (pc *partitionChange) isIneligible(member kmsg.AlterPartitionRequestTopicPartitionNewEpochISR) bool {
	if !pc.mayBeInSync(member.BrokerID) {
		return true
	}
	if member.BrokerEpoch == anyBrokerEpoch {
		return !slices.Contains(pc.ISR, member.BrokerID)
	}
	return member.BrokerEpoch != pc.d.image.Broker(member.BrokerID).Epoch
}
