package txn

import (
	"math"
	"slices"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/protocol"
)

// The states that a transactional id moves through. Init leads from any resting
// state back to empty.
//
//	empty ─add→ ongoing ─end→ prepareCommit ─markers→ completeCommit ─add→ ongoing …
//	                    ─end, timeout or init→ prepareAbort ─markers→ completeAbort …
const (
	empty          = kmsg.TransactionStateEmpty
	ongoing        = kmsg.TransactionStateOngoing
	prepareCommit  = kmsg.TransactionStatePrepareCommit
	prepareAbort   = kmsg.TransactionStatePrepareAbort
	completeCommit = kmsg.TransactionStateCompleteCommit
	completeAbort  = kmsg.TransactionStateCompleteAbort
)

const (
	none = -1 // for producer ids, epochs and times

	// lastUsableEpoch leaves one more epoch for the markers that fence it.
	lastUsableEpoch = math.MaxInt16 - 1
)

// Producer is one incarnation of a transactional producer.
type Producer struct {
	ID    int64
	Epoch int16
}

// NoProducer is what a client sends before it has an id, and gets with an error.
var NoProducer = Producer{ID: none, Epoch: none}

// Protocol is a level of the feature transaction.version.
type Protocol int16

// The two protocols. Level 1 changed only the format of the coordinator's log.
const (
	// Explicit is levels 0 and 1: clients add partitions themselves, and keep their
	// epoch from one transaction to the next.
	Explicit Protocol = 0
	// V2 is KIP-890: brokers add partitions, and every end bumps the epoch.
	V2 Protocol = 2
)

// transaction is all that is known of one transactional id: Kafka's
// TransactionMetadata. It is a value: its partitions are never modified, only replaced.
type transaction struct {
	producer Producer
	// previousID and previousEpoch recognize the retry of a request that moved the
	// producer on. nextID replaces the id at completion, once its epochs run out.
	previousID    int64
	previousEpoch int16
	nextID        int64

	state      kmsg.TransactionState
	protocol   Protocol
	partitions []protocol.TopicPartition // sorted
	timeoutMs  int32
	startMs    int64
	updatedMs  int64
}

// unknownTransaction stands for an id that has never been initialized, or has expired.
var unknownTransaction = transaction{
	producer: NoProducer, previousID: none, previousEpoch: none, nextID: none, startMs: none,
}

func (t transaction) exists() bool { return t.producer.ID != none }

// isCompleting reports whether the outcome is decided and markers are under way.
func (t transaction) isCompleting() bool { return t.state == prepareCommit || t.state == prepareAbort }

func (t transaction) isAtRest() bool { return t.state != ongoing && !t.isCompleting() }

func (t transaction) commits() bool { return t.state == prepareCommit || t.state == completeCommit }

func (t transaction) includes(partition protocol.TopicPartition) bool {
	_, found := slices.BinarySearchFunc(t.partitions, partition, protocol.TopicPartition.Compare)
	return found
}

// completedProducer is the producer that starts the next transaction.
func (t transaction) completedProducer() Producer {
	if t.nextID != none {
		return Producer{ID: t.nextID}
	}
	return t.producer
}

func sortedSet(partitions []protocol.TopicPartition) []protocol.TopicPartition {
	slices.SortFunc(partitions, protocol.TopicPartition.Compare)
	return slices.Compact(partitions)
}

// byTopic turns each run of partitions of one topic into an element of a message.
func byTopic[T any](partitions []protocol.TopicPartition, element func(topic string, indexes []int32) T) []T {
	var elements []T
	var indexes []int32
	for i, p := range partitions {
		indexes = append(indexes, p.Partition)
		if i+1 == len(partitions) || partitions[i+1].Topic != p.Topic {
			elements, indexes = append(elements, element(p.Topic, indexes)), nil
		}
	}
	return elements
}

// AppendPartitions adds one topic's partitions to a list.
func AppendPartitions(list []protocol.TopicPartition, topic string, indexes []int32) []protocol.TopicPartition {
	for _, index := range indexes {
		list = append(list, protocol.TopicPartition{Topic: topic, Partition: index})
	}
	return list
}
