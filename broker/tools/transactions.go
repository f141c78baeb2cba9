package tools

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// Transaction is one that has begun and is not complete.
type Transaction struct {
	// ID is the transactional id. It is empty for a transaction that hangs.
	ID string `json:"id"`
	// State is the coordinator's, such as Ongoing, or is Hanging.
	State      string `json:"state"`
	ProducerID int64  `json:"producer_id"`
	// StartedMs is when it began, or when it last wrote if it hangs.
	StartedMs  int64              `json:"started_ms"`
	TimeoutMs  int64              `json:"timeout_ms"`
	Partitions map[string][]int32 `json:"partitions"`

	open kadm.DescribedProducer // of one that hangs
}

// Hanging is the state of a transaction that is open in a partition, but that no coordinator
// will end. It holds up read_committed consumers there until it is aborted.
const Hanging = "Hanging"

const ongoing = "Ongoing"

var openStates = []string{ongoing, "PrepareCommit", "PrepareAbort", "PrepareEpochFence"}

// Transactions lists the open transactions that the coordinators know, oldest first.
func Transactions(ctx context.Context, client *kgo.Client) ([]Transaction, error) {
	admin, open := kadm.NewClient(client), []Transaction{}
	err := retry(ctx, client, func() error {
		listed, err := admin.ListTransactions(ctx, nil, openStates)
		if open = open[:0]; err != nil || len(listed) == 0 {
			return firstCause(err)
		}
		described, err := admin.DescribeTransactions(ctx, listed.TransactionalIDs()...)
		for _, d := range described.Sorted() {
			if d.Err != nil && !errors.Is(d.Err, kerr.TransactionalIDNotFound) {
				return d.Err
			}
			if slices.Contains(openStates, d.State) {
				open = append(open, newTransaction(d))
			}
		}
		return firstCause(err)
	})
	if err != nil {
		return nil, fmt.Errorf("list the transactions: %w", err)
	}
	slices.SortStableFunc(open, func(a, b Transaction) int { return cmp.Compare(a.StartedMs, b.StartedMs) })
	return open, nil
}

func newTransaction(d kadm.DescribedTransaction) Transaction {
	t := Transaction{
		ID: d.TxnID, State: d.State, ProducerID: d.ProducerID, StartedMs: d.StartTimestamp,
		TimeoutMs: int64(d.TimeoutMillis), Partitions: map[string][]int32{},
	}
	for _, topic := range d.Topics.Sorted() {
		t.Partitions[topic.Topic] = topic.Partitions
	}
	return t
}

// HangingTransactions searches the named topics, or all. The partitions are read both before
// and after the coordinators, so a transaction that begins or ends meanwhile is not taken to hang.
//
// A coordinator hides the transactional ids that the caller may not describe, and theirs then seem to hang.
func HangingTransactions(ctx context.Context, client *kgo.Client, topics ...string) ([]Transaction, error) {
	before, err := openInPartitions(ctx, client, topics)
	if err != nil || len(before) == 0 {
		return []Transaction{}, err
	}
	known, err := Transactions(ctx, client)
	if err != nil {
		return nil, err
	}
	after, err := openInPartitions(ctx, client, topics)
	hanging := []Transaction{}
	for _, p := range after {
		wasOpen := slices.ContainsFunc(before, func(q kadm.DescribedProducer) bool {
			return q.Topic == p.Topic && q.Partition == p.Partition && q.CurrentTxnStartOffset == p.CurrentTxnStartOffset
		})
		isKnown := slices.ContainsFunc(known, func(t Transaction) bool {
			// One that is being completed may have a new producer id already.
			return (t.ProducerID == p.ProducerID || t.State != ongoing) && slices.Contains(t.Partitions[p.Topic], p.Partition)
		})
		if wasOpen && !isKnown {
			hanging = append(hanging, Transaction{
				State: Hanging, ProducerID: p.ProducerID, StartedMs: p.LastTimestamp, TimeoutMs: Unknown,
				Partitions: map[string][]int32{p.Topic: {p.Partition}}, open: p,
			})
		}
	}
	return hanging, err
}

// openInPartitions waits for partitions that are just being created, or changing their leader.
func openInPartitions(ctx context.Context, client *kgo.Client, topics []string) (open []kadm.DescribedProducer, err error) {
	err = retry(ctx, client, func() error {
		open, err = askForOpen(ctx, client, topics)
		return err
	})
	return open, err
}

func askForOpen(ctx context.Context, client *kgo.Client, topics []string) (open []kadm.DescribedProducer, err error) {
	reply, err := allMetadata(ctx, client)
	if err != nil {
		return nil, err
	}
	partitions := kadm.TopicsSet{}
	for _, t := range reply.Topics {
		for _, p := range t.Partitions {
			if len(topics) == 0 || slices.Contains(topics, text(t.Topic)) {
				partitions.Add(text(t.Topic), p.Partition)
			}
		}
	}
	if len(partitions) == 0 {
		return nil, nil
	}
	described, err := kadm.NewClient(client).DescribeProducers(ctx, partitions)
	for _, p := range described.SortedPartitions() {
		if p.Err != nil && !errors.Is(p.Err, kerr.UnknownTopicOrPartition) {
			return nil, fmt.Errorf("producers of partition %d of %q: %w", p.Partition, p.Topic, p.Err)
		}
		for _, producer := range p.ActiveProducers.Sorted() {
			if producer.CurrentTxnStartOffset >= 0 {
				open = append(open, producer)
			}
		}
	}
	return open, firstCause(err)
}

// FindTransaction returns the open transaction with the given transactional id.
func FindTransaction(ctx context.Context, client *kgo.Client, id string) (Transaction, error) {
	open, err := Transactions(ctx, client)
	var ids []string
	for _, t := range open {
		if ids = append(ids, t.ID); t.ID == id {
			return t, nil
		}
	}
	return Transaction{}, cmp.Or(err, notFound("transaction", id, ids))
}

// AbortTransaction ends a transaction that this package has listed. One that hangs gets an abort
// marker. Any other is aborted as a new producer with its id would do it, which fences the old producer.
func AbortTransaction(ctx context.Context, client *kgo.Client, t Transaction) error {
	switch t.State {
	case Hanging:
		return writeAbortMarker(ctx, client, t.open)
	case "PrepareCommit":
		return fmt.Errorf("transaction %q is committed already, and only its markers are missing; "+
			"klamm doctor shows the partitions that cannot take them", t.ID)
	}
	request := kmsg.NewPtrInitProducerIDRequest()
	request.TransactionalID, request.TransactionTimeoutMillis = &t.ID, int32(t.TimeoutMs)
	return retry(ctx, client, func() error {
		reply, err := request.RequestWith(ctx, client)
		if err != nil {
			return err
		}
		if reply.ErrorCode == kerr.ConcurrentTransactions.Code {
			return refused(kerr.RequestTimedOut, fmt.Sprintf("transaction %q is still being completed", t.ID))
		}
		return kerr.ErrorForCode(reply.ErrorCode)
	})
}

func writeAbortMarker(ctx context.Context, client *kgo.Client, p kadm.DescribedProducer) error {
	marker := kadm.TxnMarkers{ProducerID: p.ProducerID, ProducerEpoch: p.ProducerEpoch, CoordinatorEpoch: max(0, p.CoordinatorEpoch)}
	marker.Topics.Add(p.Topic, p.Partition)
	replies, err := kadm.NewClient(client).WriteTxnMarkers(ctx, marker)
	for _, reply := range replies.SortedPartitions() {
		err = cmp.Or(err, reply.Err)
	}
	if err != nil {
		return fmt.Errorf("abort in partition %d of %q: %w", p.Partition, p.Topic, firstCause(err))
	}
	return nil
}
