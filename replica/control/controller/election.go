package controller

import (
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/protocol"
	"github.com/klamm-io/klamm/replica/metadata"
)

// elect finds a leader if there is none: from the ISR, else from the ELR, else
// by comparing logs, else, if that is allowed, from any replica.
func (e *edit) elect() {
	if e.Leader != metadata.NoLeader {
		return
	}
	if inSync := within(e.Replicas, e.ISR); len(inSync) > 0 {
		e.Leader = inSync[0]
		return
	}
	if eligible := where(within(e.Replicas, e.ELR), e.isUsable); len(eligible) > 0 {
		e.leadAlone(eligible[0])
		return
	}
	if winner, found := e.mostCompleteReplica(); found {
		if len(e.Replicas) > 1 {
			e.d.recoveries.add(e.topic.Name, e.id.Partition)
		}
		e.leadAlone(winner)
		return
	}
	e.electUncleanly()
}

func (e *edit) leadAlone(brokerID int32) {
	e.setISR([]int32{brokerID})
	e.Leader = brokerID
}

func (e *edit) electUncleanly() {
	candidates := where(union(e.LastKnownELR, e.Replicas), e.isUsable)
	if len(candidates) == 0 {
		return
	}
	// When all the last members are back, their logs are a heartbeat away.
	winner, betterIsNear := candidates[0], len(e.ELR) == 0 && containsAll(candidates, e.LastKnownELR)
	if e.IsLost() {
		var isSure bool
		winner, isSure = e.leastLoss(candidates)
		betterIsNear = !isSure
	}
	if !e.allowUnclean && (betterIsNear || !e.d.options.Policy.UncleanElection(e.d.image, e.topic.Name)) {
		return
	}
	e.leadAlone(winner)
	e.ELR, e.LastKnownELR = nil, nil
	e.d.uncleanElections.add(e.topic.Name, e.id.Partition)
}

func (e *edit) preferFirstReplica() {
	if first := e.Replicas[0]; slices.Contains(e.ISR, first) && e.isUsable(first) {
		e.Leader = first
	}
}

func (c *Controller) wantsRebalance() bool {
	return c.options.LeaderRebalanceInterval > 0 && len(c.watchlist.displaced) > 0
}

func (d *decision) rebalanceLeaders() {
	for _, topic := range d.watchlist.displaced.byName() {
		d.editEach(topic, isDisplaced, (*edit).preferFirstReplica)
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
		refusal = protocol.Errorf(kerr.InvalidRequest, "election type %d is neither preferred (0) nor unclean (1)", req.ElectionType)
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
	e := d.edit(topic, index)
	if electionType == uncleanElection {
		if e.Leader != metadata.NoLeader {
			return kerr.ElectionNotNeeded
		}
		e.allowUnclean = true
		if e.save(); e.Leader == metadata.NoLeader {
			return protocol.Errorf(kerr.EligibleLeadersNotAvailable, "none of the replicas %v is available", e.Replicas)
		}
		return nil
	}
	if e.Leader == e.Replicas[0] {
		return kerr.ElectionNotNeeded
	}
	if e.preferFirstReplica(); e.Leader != e.Replicas[0] {
		return protocol.Errorf(kerr.PreferredLeaderNotAvailable, "the preferred replica, on broker %d, is not in sync", e.Replicas[0])
	}
	e.save()
	return nil
}
