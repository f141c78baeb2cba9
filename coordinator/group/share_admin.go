package group

import (
	"cmp"
	"context"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/coordinator"
	"github.com/klamm-io/klamm/coordinator/share"
	"github.com/klamm-io/klamm/protocol"
	"github.com/klamm-io/klamm/replica/metadata"
)

// shareChange is an operator's change to a share group without members. It
// begins and ends as operations on the group, and calls the share coordinator
// in between.
type shareChange struct {
	mayCreate bool
	// isMoot marks a change that names no topic which exists. It succeeds without creating a group.
	isMoot bool
	begin  func(*shareGroup, *metadata.Image) []coordinator.Record
	call   func(context.Context)
	end    func(*shareGroup, *coordinator.Op) error
}

func (s *Service) changeShareGroup(ctx context.Context, id string, change shareChange) error {
	if err := checkGroupID(id); err != nil {
		return err
	}
	// Having begun, the change ends even if its client goes away. Every step has a timeout.
	ctx = context.WithoutCancel(ctx)
	var changing *shareGroup
	err := s.do(ctx, id, func(sh *shard, op *coordinator.Op) error {
		g, err := sh.shareGroupOrNew(id)
		switch {
		case err != nil:
			return err
		case sh.groups[id] == nil && change.isMoot:
			return nil
		case sh.groups[id] == nil && !change.mayCreate:
			return errNoGroup(id)
		case !g.isEmpty():
			return protocol.Errorf(kerr.NonEmptyGroup, "share group %q has members", id)
		case g.adminBusy:
			return protocol.Errorf(kerr.CoordinatorLoadInProgress, "another change to share group %q is under way", id)
		}
		if changing, err = g.write(op, change.begin(g, op.Image())...); err == nil {
			changing.adminBusy = true
		}
		return err
	})
	if changing == nil {
		return err
	}
	if err == nil {
		change.call(ctx)
	}
	ended := s.doShare(ctx, id, func(g *shareGroup, op *coordinator.Op) error {
		if g != changing {
			return protocol.Errorf(kerr.NotCoordinator, "the group moved while it was being changed")
		}
		if g.adminBusy = false; err != nil {
			return nil
		}
		return change.end(g, op)
	})
	return cmp.Or(err, ended)
}

// AlterShareGroupOffsets sets where a group without members will start, and
// forgets what it had in flight there.
func (s *Service) AlterShareGroupOffsets(
	ctx context.Context, client Client, request *kmsg.AlterShareGroupOffsetsRequest,
) *kmsg.AlterShareGroupOffsetsResponse {
	response := kmsg.NewPtrAlterShareGroupOffsetsResponse()
	var items []share.Item
	positions := map[protocol.PartitionID]int{}
	err := s.changeShareGroup(ctx, request.GroupID, shareChange{
		mayCreate: true,
		isMoot: !slices.ContainsFunc(request.Topics, func(wanted kmsg.AlterShareGroupOffsetsRequestTopic) bool {
			return s.runtime.Image().Topic(wanted.Topic) != nil && client.mayRead(wanted.Topic)
		}),
		begin: func(g *shareGroup, image *metadata.Image) []coordinator.Record {
			for _, wanted := range request.Topics {
				topic := image.Topic(wanted.Topic)
				for _, p := range wanted.Partitions {
					if topic.Partition(p.Partition) == nil || !client.mayRead(wanted.Topic) {
						continue
					}
					id := protocol.PartitionID{Topic: topic.ID, Partition: p.Partition}
					if _, repeated := positions[id]; !repeated {
						positions[id], items = len(items), append(items, share.Item{PartitionID: id})
					}
					items[positions[id]].State = share.State{
						StateEpoch: g.target.GroupEpoch() + 1, StartOffset: p.StartOffset,
					}
				}
			}
			// The new epoch fences partition leaders that still hold the old state.
			return append(g.initializingRecords(image, items), g.target.BumpEmpty()...)
		},
		call: func(ctx context.Context) { s.options.Share.State.Initialize(ctx, request.GroupID, items) },
		end: func(g *shareGroup, op *coordinator.Op) error {
			return op.Write(g.initializedRecords(op.Image(), items)...)
		},
	})
	if err != nil {
		response.ErrorCode, response.ErrorMessage = protocol.Code(err), protocol.Message(err)
		return response
	}
	for _, wanted := range request.Topics {
		results := kmsg.AlterShareGroupOffsetsResponseTopic{Topic: wanted.Topic}
		if topic := s.runtime.Image().Topic(wanted.Topic); topic != nil && client.mayRead(wanted.Topic) {
			results.TopicID = topic.ID
		}
		for _, p := range wanted.Partitions {
			var err error = kerr.UnknownTopicOrPartition
			if at, found := positions[protocol.PartitionID{Topic: results.TopicID, Partition: p.Partition}]; found {
				err = items[at].Err
			} else if !client.mayRead(wanted.Topic) {
				err = kerr.TopicAuthorizationFailed
			}
			results.Partitions = append(results.Partitions, kmsg.AlterShareGroupOffsetsResponseTopicPartition{
				Partition: p.Partition, ErrorCode: protocol.Code(err), ErrorMessage: protocol.Message(err),
			})
		}
		response.Topics = append(response.Topics, results)
	}
	return response
}

// shareDeletion deletes a group's state for some topics.
type shareDeletion struct {
	outcomes map[protocol.UUID]error // has a key for each topic
	items    []share.Item
}

// begin takes the chosen topics out of use.
func (d *shareDeletion) begin(
	g *shareGroup, image *metadata.Image, chosen func(*metadata.Topic) bool,
) []coordinator.Record {
	d.outcomes = map[protocol.UUID]error{}
	var deleting []protocol.PartitionID
	for _, known := range slices.Concat(g.partitions.initializing, g.partitions.initialized, g.partitions.deleting) {
		topic := image.TopicByID(known.id)
		if _, seen := d.outcomes[known.id]; topic == nil || seen {
			continue
		}
		isChosen := chosen(topic)
		if isChosen || g.partitions.deleting.hasTopic(topic.ID) {
			deleting = append(deleting, protocol.PartitionID{Topic: topic.ID})
		}
		if isChosen {
			d.outcomes[topic.ID] = nil
			for index := range int32(len(topic.Partitions)) {
				d.items = append(d.items, share.Item{
					PartitionID: protocol.PartitionID{Topic: topic.ID, Partition: index},
				})
			}
		}
	}
	next := statePartitions{deleting: shareAssignment{}.changed(image, deleting, nil)}
	next.initializing = g.partitions.initializing.withoutTopics(next.deleting.hasTopic)
	next.initialized = g.partitions.initialized.withoutTopics(next.deleting.hasTopic)
	return []coordinator.Record{g.partitionsRecord(next)}
}

// call returns the first failure.
func (d *shareDeletion) call(ctx context.Context, state *share.Client, groupID string) (err error) {
	state.Delete(ctx, groupID, d.items)
	for _, item := range d.items {
		d.outcomes[item.Topic], err = cmp.Or(d.outcomes[item.Topic], item.Err), cmp.Or(err, item.Err)
	}
	return err
}

func (d *shareDeletion) end(g *shareGroup, op *coordinator.Op) error {
	next := g.partitions
	next.deleting = next.deleting.withoutTopics(func(id protocol.UUID) bool {
		err, chosen := d.outcomes[id]
		return chosen && err == nil
	})
	return op.Write(g.partitionsRecords(next)...)
}

// DeleteShareGroupOffsets makes a group without members forget topics.
func (s *Service) DeleteShareGroupOffsets(
	ctx context.Context, client Client, request *kmsg.DeleteShareGroupOffsetsRequest,
) *kmsg.DeleteShareGroupOffsetsResponse {
	response := kmsg.NewPtrDeleteShareGroupOffsetsResponse()
	ids := map[string]protocol.UUID{} // of the topics asked for; zero unless the group knows them
	for _, topic := range request.Topics {
		ids[topic.Topic] = protocol.UUID{}
	}
	var deletion shareDeletion
	err := s.changeShareGroup(ctx, request.GroupID, shareChange{
		begin: func(g *shareGroup, image *metadata.Image) []coordinator.Record {
			return deletion.begin(g, image, func(topic *metadata.Topic) bool {
				if _, asked := ids[topic.Name]; asked && client.mayRead(topic.Name) {
					ids[topic.Name] = topic.ID
				}
				return !ids[topic.Name].IsZero()
			})
		},
		// A failure is told by topic.
		call: func(ctx context.Context) { _ = deletion.call(ctx, s.options.Share.State, request.GroupID) },
		end:  deletion.end,
	})
	if err != nil {
		response.ErrorCode, response.ErrorMessage = protocol.Code(err), protocol.Message(err)
		return response
	}
	for _, topic := range request.Topics {
		err, deleted := deletion.outcomes[ids[topic.Topic]]
		if !client.mayRead(topic.Topic) {
			err = kerr.TopicAuthorizationFailed
		} else if !deleted {
			err = protocol.Errorf(kerr.UnknownTopicOrPartition,
				"the group has no offsets in a topic named %q", topic.Topic)
		}
		response.Topics = append(response.Topics, kmsg.DeleteShareGroupOffsetsResponseTopic{
			Topic: topic.Topic, TopicID: ids[topic.Topic],
			ErrorCode: protocol.Code(err), ErrorMessage: protocol.Message(err),
		})
	}
	return response
}

// deleteShareGroup deletes a group's state first, and the group only if that succeeds.
func (s *Service) deleteShareGroup(ctx context.Context, id string) error {
	var deletion shareDeletion
	var failure error
	return s.changeShareGroup(ctx, id, shareChange{
		begin: func(g *shareGroup, image *metadata.Image) []coordinator.Record {
			return deletion.begin(g, image, func(*metadata.Topic) bool { return true })
		},
		call: func(ctx context.Context) { failure = deletion.call(ctx, s.options.Share.State, id) },
		end: func(g *shareGroup, op *coordinator.Op) error {
			if err := cmp.Or(deletion.end(g, op), failure); err != nil {
				return err
			}
			return g.shard.deleteGroup(op, id)
		},
	})
}
