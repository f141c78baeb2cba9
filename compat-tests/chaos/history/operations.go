// Package history records what the clients of a cluster asked and were told,
// and finds in that record what a correct cluster cannot have done. It knows
// nothing of Kafka's protocol, of clients or of how faults are made.
//
// It is not offered to other programs.
package history

import (
	"fmt"
	"math"
	"time"
)

// Moment is the time since the log began. No two moments are equal, even under
// a fake clock, so they order all events. Zero means that the event never came.
type Moment time.Duration

const never = Moment(math.MaxInt64)

func (m Moment) String() string { return fmt.Sprintf("%.3fs", time.Duration(m).Seconds()) }

// Outcome is what a client knows of an operation.
type Outcome uint8

const (
	// Unknown operations may take effect at any later time, or never. Timeouts,
	// crashes and errors that can follow an append leave an operation so.
	Unknown Outcome = iota
	// Succeeded operations were acknowledged.
	Succeeded
	// Failed operations must never take effect.
	Failed
)

// Value identifies one send, and is what its record carries. Zero stands for
// content that no client made, such as a marker or a damaged record.
type Value int64

// TxnID identifies a transaction. Zero means none.
type TxnID int64

// NoOffset is the offset of a send that got none, and of a group that has none.
const NoOffset = -1

// Partition names a partition. A topic that is made again has another name here.
type Partition struct {
	Topic  string
	Number int32
}

func (p Partition) String() string { return fmt.Sprintf("%s-%d", p.Topic, p.Number) }

// Policy says which records a topic may drop by itself.
type Policy uint8

const (
	// Retained topics drop nothing.
	Retained Policy = iota
	// Compacted topics drop superseded records, aborted ones, tombstones and markers.
	Compacted
	// Internal topics are compacted, and hold no sends.
	Internal
)

// Send is one record given to an idempotent producer.
type Send struct {
	// Client is one life of one producer, whose sends must keep their order.
	Client    string
	Partition Partition
	Key       string
	Tombstone bool
	Txn       TxnID

	began   Moment
	outcome Outcome
	offset  int64
}

type transaction struct {
	client          string
	commitRequested Moment
	ended           Moment
	outcome         Outcome // of committing: an abort is a failure
}

// Record is what a reader found at an offset.
type Record struct {
	Offset int64
	Value  Value
}

// Poll is what a consumer got from one partition in one call, in the order given.
type Poll struct {
	// Client is one life of one consumer. It starts at the beginning.
	Client    string
	Group     string
	Txn       TxnID // the transaction that processed the records
	Partition Partition
	Committed bool // whether it reads with read_committed
	// Jumped is set if a rebalance or seek may have moved the consumer since its
	// last poll of this partition.
	Jumped bool
	// Shared is set for a share group, which keeps no order.
	Shared  bool
	Records []Record

	at Moment
}

// Commit is an attempt to store a group's offset for one partition.
type Commit struct {
	Client    string
	Group     string
	Partition Partition
	Offset    int64
	// Txn, if set, decides the outcome.
	Txn TxnID

	began, ended Moment
	outcome      Outcome
	repeated     bool
}

// GroupOffset is a group's stable offset, as told by a coordinator that was asked after Began.
type GroupOffset struct {
	Group     string
	Partition Partition
	Offset    int64
	Began     Moment

	ended Moment
}

// EndOffset is a leader's report of the high watermark or last stable offset.
type EndOffset struct {
	Partition Partition
	Stable    bool
	// LeaderEpoch is the epoch in which it answered.
	LeaderEpoch int32
	Offset      int64
	Began       Moment

	ended Moment
}

// Acceptance is a share group's confirmation that one delivery finished a record.
type Acceptance struct {
	Group     string
	Partition Partition
	Offset    int64
	// Fetched is when the fetch that brought this delivery was sent.
	Fetched Moment

	at Moment
}

// Drained says that, in the end, a group claimed to be done with all records
// below Offset.
type Drained struct {
	Group     string
	Partition Partition
	Offset    int64
	// ExactlyOnce is set if the group commits only in transactions.
	ExactlyOnce bool
	// Began is when it was asked.
	Began Moment
}

// Copy is all that one replica held below End after the last write. The first
// copy of a partition, at each isolation level, is the final read.
type Copy struct {
	Partition Partition
	Node      int32
	Committed bool
	End       int64
	Entries   []Entry
}

// Entry is a record or marker in a Copy.
type Entry struct {
	Record
	// Digest covers the content, the producer and the leader epoch.
	Digest uint32
	Marker bool
}
