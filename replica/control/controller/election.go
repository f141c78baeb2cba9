package controller

import (
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/protocol"
	"github.com/klamm-io/klamm/replica/metadata"
)

// An election must not lose a committed record, which is one below the high watermark.
// So the controller keeps three lists of a partition's replicas, from the surest down:
//
//   - The ISR, the in-sync replicas. The leader commits only what they all have.
//   - The ELR, the eligible leader replicas (KIP-966). While the ISR is below
//     min.insync.replicas, the leader commits nothing. A replica that leaves the ISR
//     and brings it there, or leaves it later, falls behind the leader, but still has
//     every committed record. So the ISR may run empty, and yet a safe leader is known.
//   - The last known ELR: replicas that would be in the ELR, but stopped uncleanly.
//     What they had not synced may be gone from the end of their logs.
//
// Any member of the first two can lead at once. When both are empty, the members of the
// third report where their logs end, and the most complete wins (recovery.go). That
// loses records only if all of them lost the same ones. Any other choice is an unclean
// election, and takes unclean.leader.election.enable or an operator's request.
//
// Once the ISR is back at its minimum, the high watermark moves on, and the other two
// lists are cleared. The scripts in testdata play these cases through.

// elect finds a leader if there is none: from the ISR, else from the ELR, else
// by comparing logs, else, if that is allowed, from any replica.
func (pc *partitionChange) elect() {
	if pc.Leader != metadata.NoLeader {
		return
	}
	if inSync := within(pc.Replicas, pc.ISR); len(inSync) > 0 {
		pc.Leader = inSync[0]
		return
	}
	if eligible := where(within(pc.Replicas, pc.ELR), pc.isUsable); len(eligible) > 0 {
		pc.leadAlone(eligible[0])
		return
	}
	if winner, found := pc.recoverFromLogEnds(); found {
		if len(pc.Replicas) > 1 {
			pc.d.recoveries.add(pc.topic.Name, pc.id.Partition)
		}
		pc.leadAlone(winner)
		return
	}
	pc.electUncleanly()
}

func (pc *partitionChange) leadAlone(brokerID int32) {
	pc.setISR([]int32{brokerID})
	pc.Leader = brokerID
}

func (pc *partitionChange) mayLoseRecords() bool {
	return pc.allowUnclean || pc.d.options.Policy.UncleanElection(pc.d.image, pc.topic.Name)
}

func (pc *partitionChange) electUncleanly() {
	candidates := where(union(pc.LastKnownELR, pc.Replicas), pc.isUsable)
	if len(candidates) == 0 {
		return
	}
	// When all the last members are back, their logs are a heartbeat away.
	winner, betterIsNear := candidates[0], len(pc.ELR) == 0 && containsAll(candidates, pc.LastKnownELR)
	if pc.IsLost() {
		var isSure bool
		winner, isSure = pc.leastLoss(candidates)
		betterIsNear = !isSure
	}
	if !pc.mayLoseRecords() || betterIsNear && !pc.allowUnclean {
		return
	}
	pc.leadAlone(winner)
	pc.ELR, pc.LastKnownELR = nil, nil
	pc.d.uncleanElections.add(pc.topic.Name, pc.id.Partition)
}

func (pc *partitionChange) preferFirstReplica() {
	if first := pc.Replicas[0]; slices.Contains(pc.ISR, first) && pc.isUsable(first) {
		pc.Leader = first
	}
}

func (c *Controller) wantsRebalance() bool {
	return c.options.LeaderRebalanceInterval > 0 && len(c.watchlist.imbalanced) > 0
}

func (d *decision) rebalanceLeaders() {
	for _, topic := range d.watchlist.imbalanced.byName() {
		d.changeEach(topic, isImbalanced, (*partitionChange).preferFirstReplica)
	}
	d.nextRebalance = d.now.Add(d.options.LeaderRebalanceInterval)
}

const (
	preferredElection int8 = 0
	uncleanElection   int8 = 1
)

func (d *decision) electLeaders(req *kmsg.ElectLeadersRequest) *kmsg.ElectLeadersResponse {
	resp := kmsg.NewPtrElectLeadersResponse()
	var refusal error
	if req.ElectionType != preferredElection && req.ElectionType != uncleanElection {
		refusal = protocol.Errorf(kerr.InvalidRequest,
			"election type %d is neither preferred (0) nor unclean (1)", req.ElectionType)
		resp.ErrorCode = protocol.Code(refusal)
	}
	topics, everything := req.Topics, req.Topics == nil
	if everything && refusal == nil {
		topics = d.everyPartition()
	}
	for _, topic := range topics {
		results := kmsg.NewElectLeadersResponseTopic()
		results.Topic = topic.Topic
		for _, index := range topic.Partitions {
			err := refusal
			if err == nil {
				err = d.electLeader(topic.Topic, index, req.ElectionType)
			}
			result := kmsg.NewElectLeadersResponseTopicPartition()
			result.Partition, result.ErrorCode, result.ErrorMessage = index, protocol.Code(err), protocol.Message(err)
			if !everything || result.ErrorCode != kerr.ElectionNotNeeded.Code {
				results.Partitions = append(results.Partitions, result)
			}
		}
		resp.Topics = append(resp.Topics, results)
	}
	return resp
}

func (d *decision) everyPartition() []kmsg.ElectLeadersRequestTopic {
	var topics []kmsg.ElectLeadersRequestTopic
	for topic := range d.image.Topics() {
		topics = append(topics, kmsg.ElectLeadersRequestTopic{Topic: topic.Name, Partitions: indexesOf(topic)})
	}
	return topics
}

func indexesOf(topic *metadata.Topic) []int32 {
	indexes := make([]int32, len(topic.Partitions))
	for index := range indexes {
		indexes[index] = int32(index)
	}
	return indexes
}

func (d *decision) electLeader(name string, index int32, electionType int8) error {
	topic, err := d.existingTopic(name, index)
	if err != nil {
		return err
	}
	pc := d.changePartition(topic, index)
	if electionType == uncleanElection {
		if pc.Leader != metadata.NoLeader {
			return kerr.ElectionNotNeeded
		}
		pc.allowUnclean = true
		if pc.save(); pc.Leader == metadata.NoLeader {
			return protocol.Errorf(kerr.EligibleLeadersNotAvailable,
				"none of the replicas %v is available", pc.Replicas)
		}
		return nil
	}
	if pc.Leader == pc.Replicas[0] {
		return kerr.ElectionNotNeeded
	}
	if pc.preferFirstReplica(); pc.Leader != pc.Replicas[0] {
		return protocol.Errorf(kerr.PreferredLeaderNotAvailable,
			"the preferred replica, on broker %d, is not in sync", pc.Replicas[0])
	}
	pc.save()
	return nil
}
