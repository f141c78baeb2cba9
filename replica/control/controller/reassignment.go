package controller

import (
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/protocol"
	"github.com/klamm-io/klamm/replica/metadata"
)

func (d *decision) alterAssignments(req *kmsg.AlterPartitionAssignmentsRequest) *kmsg.AlterPartitionAssignmentsResponse {
	resp := kmsg.NewPtrAlterPartitionAssignmentsResponse()
	resp.AllowReplicationFactorChange = req.Version == 0 || req.AllowReplicationFactorChange
	for _, topic := range req.Topics {
		results := kmsg.NewAlterPartitionAssignmentsResponseTopic()
		results.Topic = topic.Topic
		for _, target := range topic.Partitions {
			err := d.alterAssignment(topic.Topic, target, resp.AllowReplicationFactorChange)
			result := kmsg.NewAlterPartitionAssignmentsResponseTopicPartition()
			result.Partition, result.ErrorCode, result.ErrorMessage = target.Partition, protocol.Code(err), protocol.Message(err)
			results.Partitions = append(results.Partitions, result)
		}
		resp.Topics = append(resp.Topics, results)
	}
	return resp
}

func (d *decision) alterAssignment(name string, target kmsg.AlterPartitionAssignmentsRequestTopicPartition, mayResize bool) error {
	topic, err := d.existingTopic(name, target.Partition)
	if err != nil {
		return err
	}
	e := d.edit(topic, target.Partition)
	if target.Replicas == nil {
		err = e.cancelReassignment()
	} else {
		err = e.reassign(target.Replicas, mayResize)
	}
	if err == nil {
		e.save()
	}
	return err
}

func (e *edit) reassign(target []int32, mayResize bool) error {
	if err := e.d.checkReplicas(target); err != nil {
		return err
	}
	if size := len(e.Replicas) - len(e.Removing); !mayResize && len(target) != size {
		return protocol.Errorf(kerr.InvalidReplicationFactor,
			"the request forbids changing the replication factor, here from %d to %d", size, len(target))
	}
	e.startReassignment(target)
	return nil
}

// startReassignment starts a move to target, or redirects the one under way. Adding
// keeps every replica added since the first, so cancelling restores the original set.
func (e *edit) startReassignment(target []int32) {
	e.Adding = union(e.Adding, without(target, e.Replicas...))
	e.Removing = without(e.Replicas, target...)
	slices.Sort(e.Adding)
	slices.Sort(e.Removing)
	e.setReplicas(slices.Concat(target, e.Removing))
}

func (e *edit) cancelReassignment() error {
	if !e.IsReassigning() {
		return protocol.Errorf(kerr.NoReassignmentInProgress, "the partition is not being reassigned")
	}
	original := without(e.Replicas, e.Adding...)
	if len(within(e.ISR, original)) == 0 {
		if !e.d.options.Policy.UncleanElection(e.d.image, e.topic.Name) {
			return protocol.Errorf(kerr.InvalidReplicaAssignment,
				"none of the original replicas %v is in sync, so cancelling would need an unclean election", original)
		}
		e.allowUnclean = true
	}
	e.setReplicas(original)
	e.Adding, e.Removing = nil, nil
	return nil
}

// completeReassignment drops the old replicas once the new ones are in sync and
// enough copies would remain. When the replica count falls, all that stay must
// be in sync.
func (e *edit) completeReassignment() bool {
	if !e.IsReassigning() {
		return false
	}
	target := without(e.Replicas, e.Removing...)
	required := within(e.Adding, target)
	if len(e.Adding) < len(e.Removing) {
		required = target
	}
	minISR := (&metadata.Partition{Replicas: target}).MinISR(e.minISRSetting())
	if isr := within(e.ISR, target); !containsAll(isr, required) || len(isr) < minISR {
		return false
	}
	e.setReplicas(target)
	e.Adding, e.Removing = nil, nil
	return true
}

func (d *decision) listReassignments(req *kmsg.ListPartitionReassignmentsRequest) *kmsg.ListPartitionReassignmentsResponse {
	resp := kmsg.NewPtrListPartitionReassignmentsResponse()
	wanted := req.Topics
	if wanted == nil {
		for topic := range d.image.Topics() {
			wanted = append(wanted, kmsg.ListPartitionReassignmentsRequestTopic{Topic: topic.Name, Partitions: indexesOf(topic)})
		}
	}
	for _, topic := range wanted {
		results := kmsg.NewListPartitionReassignmentsResponseTopic()
		results.Topic = topic.Topic
		stored := d.image.Topic(topic.Topic)
		for _, index := range topic.Partitions {
			if p := stored.Partition(index); p != nil && p.IsReassigning() {
				result := kmsg.NewListPartitionReassignmentsResponseTopicPartition()
				result.Partition, result.Replicas = index, p.Replicas
				result.AddingReplicas, result.RemovingReplicas = p.Adding, p.Removing
				results.Partitions = append(results.Partitions, result)
			}
		}
		if len(results.Partitions) > 0 {
			resp.Topics = append(resp.Topics, results)
		}
	}
	return resp
}
