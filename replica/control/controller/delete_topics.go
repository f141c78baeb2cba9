package controller

import (
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/protocol"
	"github.com/klamm-io/klamm/replica/metadata"
)

// topicRef is how a request names a topic to delete: by name or by id.
type topicRef struct {
	name    string
	hasName bool
	id      protocol.UUID
}

func (r topicRef) isWellFormed() bool { return r.hasName == r.id.IsZero() }

func topicRefs(req *kmsg.DeleteTopicsRequest) []topicRef {
	var refs []topicRef
	for _, name := range req.TopicNames {
		refs = append(refs, topicRef{name: name, hasName: true})
	}
	for _, topic := range req.Topics {
		ref := topicRef{id: topic.TopicID}
		if topic.Topic != nil {
			ref.name, ref.hasName = *topic.Topic, true
		}
		refs = append(refs, ref)
	}
	return refs
}

func (d *decision) deleteTopics(req *kmsg.DeleteTopicsRequest) *kmsg.DeleteTopicsResponse {
	resp := kmsg.NewPtrDeleteTopicsResponse()
	refs := topicRefs(req)
	mentions := occurrences(refs, func(r topicRef) topicRef { return r })
	answered := map[topicRef]bool{}
	for _, ref := range refs {
		var err error
		switch {
		case d.options.DisableTopicDeletion:
			err = deletionDisabled(req.Version)
		case !ref.isWellFormed():
			err = protocol.Errorf(kerr.InvalidRequest, "give either a topic's name or its id")
		case answered[ref] || d.isAlsoNamed(ref, mentions):
			continue
		default:
			answered[ref] = true
			err = d.deleteTopic(&ref, mentions)
		}
		result := kmsg.NewDeleteTopicsResponseTopic()
		result.TopicID, result.ErrorCode, result.ErrorMessage = ref.id, protocol.Code(err), protocol.Message(err)
		if ref.hasName {
			result.Topic = new(ref.name)
		}
		resp.Topics = append(resp.Topics, result)
	}
	return resp
}

func deletionDisabled(version int16) error {
	kind := kerr.TopicDeletionDisabled
	if version < 3 {
		kind = kerr.InvalidRequest
	}
	return protocol.Errorf(kind, "topics cannot be deleted, because delete.topic.enable is false")
}

// isAlsoNamed reports whether ref is the id of a topic that the request also
// gives by name. The two get one answer, under the name.
func (d *decision) isAlsoNamed(ref topicRef, mentions map[topicRef]int) bool {
	topic := d.image.TopicByID(ref.id)
	return topic != nil && mentions[ref] == 1 && mentions[topicRef{name: topic.Name, hasName: true}] == 1
}

// deleteTopic completes ref with the name or id that it lacked.
func (d *decision) deleteTopic(ref *topicRef, mentions map[topicRef]int) error {
	errRepeated := protocol.Errorf(kerr.InvalidRequest, "the request gives the topic more than once")
	if mentions[*ref] > 1 {
		return errRepeated
	}
	byName := ref.hasName
	topic := d.image.TopicByID(ref.id)
	if byName {
		topic = d.image.Topic(ref.name)
	}
	switch {
	case topic == nil && byName:
		return unknownTopic(ref.name)
	case topic == nil:
		return protocol.Errorf(kerr.UnknownTopicID, "no topic has id %s", ref.id)
	}
	*ref = topicRef{name: topic.Name, hasName: true, id: topic.ID}
	if byName && mentions[topicRef{id: topic.ID}] > 0 {
		return errRepeated
	}
	if err := d.chargeMutations(len(topic.Partitions)); err != nil {
		return err
	}
	d.emit(&metadata.RemoveTopicRecord{ID: topic.ID})
	return nil
}
