package storage

import (
	"cmp"
	"slices"

	"github.com/klamm-io/klamm/protocol"
	"github.com/klamm-io/klamm/storage/producer"
)

// ProducerInfo describes an active producer.
type ProducerInfo = producer.Info

// Producers lists the active producers by id.
func (l *Log) Producers() []ProducerInfo {
	l.mu.Lock()
	infos := l.mu.producers.Describe()
	l.mu.Unlock()
	slices.SortFunc(infos, func(a, b ProducerInfo) int { return cmp.Compare(a.ProducerID, b.ProducerID) })
	return infos
}

// TransactionGuard prepares a transactional write. If ongoing, the partition is
// already in the producer's transaction. Otherwise the caller confirms that at
// the coordinator and passes the guard to Append.
func (l *Log) TransactionGuard(
	producerID int64, producerEpoch int16, firstSequence int32, v2 bool,
) (guard protocol.VerificationGuard, ongoing bool, err error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if err := l.Err(); err != nil {
		return guard, false, err
	}
	return l.mu.producers.StartVerification(producerID, producerEpoch, firstSequence, v2, l.folder.clock.NowMs())
}
