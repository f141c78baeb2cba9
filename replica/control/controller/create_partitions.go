package controller

import (
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/protocol"
)

func (d *decision) createPartitions(req *kmsg.CreatePartitionsRequest) *kmsg.CreatePartitionsResponse {
	resp := kmsg.NewPtrCreatePartitionsResponse()
	g := d.newGrowth(req.ValidateOnly)
	mentions := occurrences(req.Topics, func(t kmsg.CreatePartitionsRequestTopic) string { return t.Topic })
	for _, topic := range req.Topics {
		var err error
		switch mentions[topic.Topic] {
		case 0:
			continue
		case 1:
			err = g.growTopic(topic)
		default:
			err = namedTwice(topic.Topic)
			delete(mentions, topic.Topic)
		}
		result := kmsg.NewCreatePartitionsResponseTopic()
		result.Topic, result.ErrorCode, result.ErrorMessage = topic.Topic, protocol.Code(err), protocol.Message(err)
		resp.Topics = append(resp.Topics, result)
	}
	return resp
}

func (g *growth) growTopic(req kmsg.CreatePartitionsRequestTopic) error {
	topic := g.image.Topic(req.Topic)
	if topic == nil {
		return unknownTopic(req.Topic)
	}
	if err := checkMayGrow(topic.Name); err != nil {
		return err
	}
	have := len(topic.Partitions)
	if int(req.Count) <= have {
		return protocol.Errorf(kerr.InvalidPartitions,
			"topic %q has %d partitions, so a count of %d would add none", topic.Name, have, req.Count)
	}
	count := int(req.Count) - have
	if req.Assignment != nil && len(req.Assignment) != count {
		return protocol.Errorf(kerr.InvalidReplicaAssignment,
			"the request adds %d partitions and assigns replicas to %d", count, len(req.Assignment))
	}
	if err := g.checkRoom(count); err != nil {
		return err
	}

	replicas := len(topic.Partitions[0].Replicas) - len(topic.Partitions[0].Removing)
	var assignments [][]int32
	for _, chosen := range req.Assignment {
		if err := g.checkNewPartition(chosen.Replicas, replicas); err != nil {
			return err
		}
		assignments = append(assignments, chosen.Replicas)
	}
	if req.Assignment == nil {
		var err error
		if assignments, err = g.placer.place(topic.Partitions, count, replicas); err != nil {
			return err
		}
	}
	if err := g.chargeMutations(count); err != nil {
		return err
	}
	g.addPartitions(topic.ID, have, assignments)
	return nil
}
