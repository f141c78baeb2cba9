package doctor

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"

	"github.com/klamm-io/klamm/broker/tools"
)

// examineTransactions names the producers whose open transactions hold partitions back.
func (e *examination) examineTransactions(ctx context.Context, first, last snapshot) error {
	held, partitions := heldBack(first, last), kadm.TopicsSet{}
	if len(held) == 0 {
		return nil
	}
	for at := range held {
		partitions.Add(at.topic, at.partition)
	}
	admin := kadm.NewClient(e.client)
	described, err := admin.DescribeProducers(ctx, partitions)
	if err != nil {
		return err
	}
	blockers := map[int64][]kadm.DescribedProducer{}
	for _, partition := range described.SortedPartitions() {
		if partition.Err != nil {
			return partition.Err
		}
		for _, producer := range partition.ActiveProducers {
			if start := producer.CurrentTxnStartOffset; start >= 0 && start <= held[place{partition.Topic, partition.Partition}].StableOffset {
				blockers[producer.ProducerID] = append(blockers[producer.ProducerID], producer)
			}
		}
	}
	for _, id := range slices.Sorted(maps.Keys(blockers)) {
		transaction, err := describeTransaction(ctx, admin, id)
		if err != nil {
			return err
		}
		if blocked := blockers[id][0]; !transaction.Topics.Lookup(blocked.Topic, blocked.Partition) {
			transaction = kadm.DescribedTransaction{} // It is a later one of the same producer.
		}
		began := time.UnixMilli(blockers[id][0].LastTimestamp)
		if transaction.State == ongoing {
			began = time.UnixMilli(transaction.StartTimestamp)
		}
		if e.Watch > 0 || time.Since(began) >= DefaultWatch {
			e.add(blockingTransaction(transaction, blockers[id], held))
		}
	}
	return nil
}

const ongoing = "Ongoing"

// describeTransaction returns the zero value if no coordinator shows the producer.
func describeTransaction(ctx context.Context, admin *kadm.Client, producerID int64) (kadm.DescribedTransaction, error) {
	listed, err := admin.ListTransactions(ctx, []int64{producerID}, nil)
	if err != nil || len(listed) == 0 {
		return kadm.DescribedTransaction{}, err
	}
	id := listed.TransactionalIDs()[0]
	described, err := admin.DescribeTransactions(ctx, id)
	if err != nil {
		return kadm.DescribedTransaction{}, err
	}
	return described[id], described[id].Err
}

func blockingTransaction(transaction kadm.DescribedTransaction, blocked []kadm.DescribedProducer, held map[place]tools.Partition) Finding {
	var evidence []string
	for _, b := range blocked {
		p := held[place{b.Topic, b.Partition}]
		evidence = append(evidence, fmt.Sprintf("partition %d of %q: readers stop at offset %d, with %s waiting",
			b.Partition, b.Topic, p.StableOffset, tools.Plural(p.EndOffset-p.StableOffset, "record")))
	}
	finding := Finding{Kind: BlockingTransaction, Severity: Warning, Topic: blocked[0].Topic, Evidence: examples(evidence)}
	if transaction.State != ongoing {
		finding.Summary = fmt.Sprintf("A transaction of producer %d blocks read_committed consumers of topic %q", blocked[0].ProducerID, finding.Topic)
		finding.Evidence = append(finding.Evidence, "no coordinator shows it as ongoing to this user")
		finding.Remedy = "If it stays, it is hanging and will never time out. klamm transaction abort --hanging ends it."
		return finding
	}
	began := time.UnixMilli(transaction.StartTimestamp)
	timeout := time.Duration(transaction.TimeoutMillis) * time.Millisecond
	finding.Summary = fmt.Sprintf("Transaction %q blocks read_committed consumers of topic %q", transaction.TxnID, finding.Topic)
	finding.Evidence = append(finding.Evidence, fmt.Sprintf("open for %v, with a timeout of %v", max(0, time.Since(began)).Round(time.Second), timeout))
	finding.Remedy = "Have its producer commit or abort sooner. If the producer is gone, starting one with the same transactional.id aborts it at once; otherwise its timeout does."
	return finding
}
