package suite

import (
	"crypto/sha256"
	"fmt"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

const maxReplicas = 3

// Topic names a topic both ways, so that a request built from it suits every version.
type Topic struct {
	Name string
	ID   [16]byte
}

// Name returns a name that no other run uses. The same kind of call in the
// same order gives the same name on both clusters of a comparison.
func (t *T) Name(kind string) string {
	t.names++
	return fmt.Sprintf("%s%s%d", t.transcript.Prefix, kind, t.names)
}

// TopicName returns the name for a topic that the case will create. It is deleted afterwards.
func (t *T) TopicName() string { return t.OwnTopic(t.Name("t")) }

// OwnTopic deletes the named topic after the case, and returns the name.
func (t *T) OwnTopic(name string) string {
	if _, ok := t.Cluster.Served(kmsg.DeleteTopics); ok {
		t.Cleanup(func() { Do(t.Dial(), DeleteTopics(name)) })
	}
	return name
}

// MissingTopic returns a name and an id that no topic has.
func (t *T) MissingTopic() Topic {
	name := t.Name("missing")
	sum := sha256.Sum256([]byte(name))
	topic := Topic{Name: name, ID: [16]byte(sum[:16])}
	t.transcript.Aliases[string(topic.ID[:])] = name
	return topic
}

// Topic creates a topic with up to three replicas, all its partitions led by
// the home broker, and waits until they serve. Configs are "name=value".
func (t *T) Topic(partitions int32, configs ...string) Topic {
	req := CreateTopic(t.TopicName(), partitions, 1, configs...)
	if len(t.Cluster.Brokers) > 1 {
		req.Topics[0].NumPartitions, req.Topics[0].ReplicationFactor = -1, -1
		for p := range partitions {
			req.Topics[0].ReplicaAssignment = append(req.Topics[0].ReplicaAssignment,
				kmsg.CreateTopicsRequestTopicReplicaAssignment{Partition: p, Replicas: t.Replicas()})
		}
	}
	t.Unrecorded(func() { OK(t, req) })
	return t.AwaitTopic(req.Topics[0].Topic, partitions)
}

// Replicas returns the assignment that Topic gives each partition, home broker first.
func (t *T) Replicas() []int32 {
	replicas := []int32{t.Home.ID}
	for _, b := range t.Cluster.Brokers {
		if b != t.Home && len(replicas) < maxReplicas {
			replicas = append(replicas, b.ID)
		}
	}
	return replicas
}

// AwaitTopic waits until every broker knows a topic's partitions and their leaders serve them.
func (t *T) AwaitTopic(name string, partitions int32) Topic {
	topic := Topic{Name: name}
	t.AwaitEveryBroker("topic "+name+" serves", func(b Broker, via Via) bool {
		resp := Do(via, Metadata(name))
		if FirstError(resp) != nil || len(resp.Topics[0].Partitions) != int(partitions) {
			return false
		}
		topic.ID = resp.Topics[0].TopicID
		req := ListOffsets(topic, 0, Latest)
		template := req.Topics[0].Partitions[0]
		req.Topics[0].Partitions = nil
		for _, p := range resp.Topics[0].Partitions {
			if template.Partition = p.Partition; p.Leader == b.ID {
				req.Topics[0].Partitions = append(req.Topics[0].Partitions, template)
			}
		}
		return len(req.Topics[0].Partitions) == 0 || FirstError(Do(via, req)) == nil
	})
	if topic.ID != [16]byte{} {
		t.transcript.Aliases[string(topic.ID[:])] = t.Name("id")
	}
	return topic
}

// AwaitTopicGone waits until no broker knows a topic.
func (t *T) AwaitTopicGone(name string) {
	t.AwaitEveryBroker("topic "+name+" is gone", func(_ Broker, via Via) bool {
		return FirstError(Do(via, Metadata(name))) == kerr.UnknownTopicOrPartition
	})
}

// AwaitEveryBroker waits, unrecorded, until attempt has held on each broker in turn.
func (t *T) AwaitEveryBroker(what string, attempt func(Broker, Via) bool) {
	t.Unrecorded(func() {
		for _, b := range t.Cluster.Brokers {
			c := t.conn()
			if b != t.Home {
				c = t.DialBroker(b)
				defer c.Close()
			}
			t.Await(what, func() bool { return attempt(b, c) })
		}
	})
}

// Broker returns the broker with an id, such as one of Replicas.
func (t *T) Broker(id int32) Broker {
	return t.Cluster.Brokers[slices.IndexFunc(t.Cluster.Brokers, func(b Broker) bool { return b.ID == id })]
}
