package controller

import (
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/protocol"
	"github.com/klamm-io/klamm/replica/metadata"
)

func (d *decision) alterAssignments(
	req *kmsg.AlterPartitionAssignmentsRequest,
) *kmsg.AlterPartitionAssignmentsResponse {
	resp := kmsg.NewPtrAlterPartitionAssignmentsResponse()
	resp.AllowReplicationFactorChange = req.Version == 0 || req.AllowReplicationFactorChange
	for _, topic := range req.Topics {
		results := kmsg.NewAlterPartitionAssignmentsResponseTopic()
		results.Topic = topic.Topic
		for _, target := range topic.Partitions {
			err := d.alterAssignment(topic.Topic, target, resp.AllowReplicationFactorChange)
			result := kmsg.NewAlterPartitionAssignmentsResponseTopicPartition()
			result.Partition, result.ErrorCode, result.ErrorMessage =
				target.Partition, protocol.Code(err), protocol.Message(err)
			results.Partitions = append(results.Partitions, result)
		}
		resp.Topics = append(resp.Topics, results)
	}
	return resp
}

func (d *decision) alterAssignment(
	name string, target kmsg.AlterPartitionAssignmentsRequestTopicPartition, mayResize bool,
) error {
	topic, err := d.existingTopic(name, target.Partition)
	if err != nil {
		return err
	}
	pc := d.changePartition(topic, target.Partition)
	if target.Replicas == nil {
		err = pc.cancelReassignment()
	} else {
		err = pc.reassign(target.Replicas, mayResize)
	}
	if err == nil {
		pc.save()
	}
	return err
}

func (pc *partitionChange) reassign(target []int32, mayResize bool) error {
	if err := pc.d.checkReplicas(target); err != nil {
		return err
	}
	if err := pc.d.checkNotCordoned(target, pc.Replicas); err != nil {
		return err
	}
	if size := len(pc.Replicas) - len(pc.Removing); !mayResize && len(target) != size {
		return protocol.Errorf(kerr.InvalidReplicationFactor,
			"the request forbids changing the replication factor, here from %d to %d", size, len(target))
	}
	pc.startReassignment(target)
	return nil
}

// startReassignment starts a move to target, or redirects the one under way. Adding
// keeps every replica added since the first, so cancelling restores the original set.
func (pc *partitionChange) startReassignment(target []int32) {
	pc.Adding = union(pc.Adding, without(target, pc.Replicas...))
	pc.Removing = without(pc.Replicas, target...)
	slices.Sort(pc.Adding)
	slices.Sort(pc.Removing)
	pc.setReplicas(slices.Concat(target, pc.Removing))
}

func (pc *partitionChange) cancelReassignment() error {
	if !pc.IsReassigning() {
		return protocol.Errorf(kerr.NoReassignmentInProgress, "the partition is not being reassigned")
	}
	original := without(pc.Replicas, pc.Adding...)
	if len(within(pc.ISR, original)) == 0 {
		if !pc.d.options.Policy.UncleanElection(pc.d.image, pc.topic.Name) {
			return protocol.Errorf(kerr.InvalidReplicaAssignment,
				"none of the original replicas %v is in sync, so cancelling would need an unclean election", original)
		}
		pc.allowUnclean = true
	}
	pc.setReplicas(original)
	pc.Adding, pc.Removing = nil, nil
	return nil
}

// completeReassignment drops the old replicas once the new ones are in sync and
// enough copies would remain. When the replica count falls, all that stay must
// be in sync.
func (pc *partitionChange) completeReassignment() bool {
	if !pc.IsReassigning() {
		return false
	}
	target := without(pc.Replicas, pc.Removing...)
	required := within(pc.Adding, target)
	if len(pc.Adding) < len(pc.Removing) {
		required = target
	}
	minISR := (&metadata.Partition{Replicas: target}).MinISR(pc.minISRSetting())
	if isr := within(pc.ISR, target); !containsAll(isr, required) || len(isr) < minISR {
		return false
	}
	pc.setReplicas(target)
	pc.Adding, pc.Removing = nil, nil
	return true
}

func (d *decision) listReassignments(
	req *kmsg.ListPartitionReassignmentsRequest,
) *kmsg.ListPartitionReassignmentsResponse {
	resp := kmsg.NewPtrListPartitionReassignmentsResponse()
	wanted := req.Topics
	if wanted == nil {
		for topic := range d.image.Topics() {
			wanted = append(wanted, kmsg.ListPartitionReassignmentsRequestTopic{
				Topic: topic.Name, Partitions: indexesOf(topic),
			})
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
