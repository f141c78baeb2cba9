package coordinator

import (
	"context"
	"math"
	"unicode/utf16"

	"github.com/klamm-io/klamm/protocol"
	"github.com/klamm-io/klamm/protocol/record"
	"github.com/klamm-io/klamm/replica/metadata"
)

// Log is one partition of an internal topic, at one leader epoch.
type Log interface {
	// Append stores b by the rules of acks=all, without waiting for followers.
	// It assigns b's offsets in place. An error with an endOffset above zero means
	// that b is in the log all the same.
	Append(b record.Batch) (endOffset int64, err error)
	// IsCommitted reports whether AwaitCommit would succeed without waiting.
	IsCommitted(endOffset int64) bool
	// AwaitCommit returns once the high watermark has reached endOffset.
	AwaitCommit(ctx context.Context, endOffset int64) error
	// Confirm returns nil once it is known that no later leader had committed
	// anything when ctx's request arrived.
	Confirm(ctx context.Context) error
	// Replay calls fn with every batch from the log's start through its end.
	Replay(ctx context.Context, fn func(record.Batch) error) error
	// MaxBatchBytes is the size of the largest batch that Append takes.
	MaxBatchBytes() int
}

// Permit is what a log needs to know before it takes part of a transaction.
type Permit struct {
	// Guard is the log's own token, from before the transaction coordinator was
	// asked. The log refuses the data if a marker has voided it since. A marker needs none.
	Guard protocol.VerificationGuard
	// V2 is set for KIP-890's protocol, whose markers raise the producer's epoch.
	V2 bool
}

// TransactionalLog is a Log that checks transactional batches against the state
// of their producers. Any other Log takes them unchecked.
type TransactionalLog interface {
	AppendTransactional(b record.Batch, permit Permit) (endOffset int64, err error)
}

// Shards is how a node tells a coordinator what it leads. Every call is quick.
// ImageChanged comes before the Lead and Resign calls that follow from it.
type Shards interface {
	Lead(partition, leaderEpoch int32, log Log)
	// Resign gives up a partition. A negative epoch matches any: the partition
	// was deleted or went offline.
	Resign(partition, leaderEpoch int32)
	ImageChanged(metadata.Change)
}

// Record is a key and its new value. A nil value deletes the key.
type Record struct{ Key, Value []byte }

// NoProducer is the ProducerID of an Entry that is not part of a transaction.
const NoProducer int64 = -1

// Entry is a record that is in the log. Its bytes are valid only during Apply.
type Entry struct {
	Record
	Offset     int64
	ProducerID int64
}

// Machine is the state of one shard: Kafka's CoordinatorShard. The runtime never
// calls it concurrently.
type Machine interface {
	// Apply makes one record take effect. An error means that the record cannot
	// be understood, and keeps the shard out of service.
	Apply(Entry) error
	// Loaded is the first operation after replay: the place to start timers.
	Loaded(*Op)
}

// Transactional is a Machine whose log holds transactions.
type Transactional interface {
	// ApplyMarker ends the transaction of the entries with m's producer id.
	ApplyMarker(m record.Marker)
}

// ImageWatcher is a Machine that reacts to changes of the cluster's metadata.
type ImageWatcher interface {
	// ImageChanged runs before any other operation sees the new image. Several
	// changes may arrive as one.
	ImageChanged(*Op, metadata.Change)
}

// PartitionFor returns the partition that holds key. Kafka takes the absolute
// value of Java's String.hashCode, which runs over UTF-16 code units.
func PartitionFor(key string, partitions int) int32 {
	var hash int32
	for _, r := range key {
		if utf16.RuneLen(r) == 2 {
			var high rune
			high, r = utf16.EncodeRune(r)
			hash = 31*hash + high
		}
		hash = 31*hash + r
	}
	if hash == math.MinInt32 {
		return 0
	}
	return max(hash, -hash) % int32(partitions)
}
