package api

import (
	"context"
	"errors"
	"math"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/klamm-io/klamm/broker/config"
	"github.com/klamm-io/klamm/coordinator/txn"
	"github.com/klamm-io/klamm/protocol"
	"github.com/klamm-io/klamm/replica"
)

// txnVersions says from which version of an API its clients know of each addition to the transaction
// protocol. A field is left out where the addition cannot come up.
type txnVersions struct {
	producerFenced int16 // the error PRODUCER_FENCED (KIP-588)
	abortable      int16 // the error TRANSACTION_ABORTABLE (KIP-890)
	v2             int16 // partitions are added by writing to them, and each transaction has its own epoch (KIP-890)
}

// noVersion is above every version.
const noVersion = math.MaxInt16

// At this level clients switch to KIP-890's protocol. The older one still works.
func init() { registerFeature("transaction.version", int16(txn.V2)) }

// transactionProtocol returns the protocol that the request in hand is part of.
func transactionProtocol(c *call) txn.Protocol {
	if c.header.Version >= c.route.txn.v2 {
		return txn.V2
	}
	return txn.Explicit
}

// transactionError replaces an error that the request's version does not know.
func transactionError(c *call, err error) error {
	switch since := c.route.txn; {
	case errors.Is(err, kerr.ProducerFenced) && c.header.Version < since.producerFenced:
		return recode(kerr.InvalidProducerEpoch, err)
	case errors.Is(err, kerr.TransactionAbortable) && c.header.Version < since.abortable:
		return recode(kerr.InvalidTxnState, err)
	}
	return err
}

func recode(kind *kerr.Error, err error) error {
	return protocol.Errorf(kind, "%s", *protocol.Message(err))
}

// txnVerification clears one request's transactional writes with their coordinator (KIP-890).
//
// Data that arrived after its transaction's marker would open a transaction that
// no coordinator will ever end. So before a first write, the log gives out a
// guard, the coordinator confirms the partition, and the append then fails if a
// marker has come since the guard.
type txnVerification struct {
	txn.AddPartitionsRequest // its partitions are those still to be confirmed
	guards                   map[protocol.TopicPartition]protocol.VerificationGuard
	refusals                 txn.Refusals
}

func newTxnVerification(c *call, id string, producer txn.Producer) *txnVerification {
	p := transactionProtocol(c)
	return &txnVerification{
		AddPartitionsRequest: txn.AddPartitionsRequest{
			TransactionalID: id, Producer: producer, Protocol: p, VerifyOnly: p != txn.V2,
		},
		guards:   map[protocol.TopicPartition]protocol.VerificationGuard{},
		refusals: txn.Refusals{},
	}
}

func (v *txnVerification) guard(tp protocol.TopicPartition, partition *replica.Partition, firstSequence int32) {
	isV2 := v.Protocol == txn.V2
	guard, ongoing, err := partition.TransactionGuard(v.Producer.ID, v.Producer.Epoch, firstSequence, isV2)
	switch {
	case err != nil:
		v.refusals[tp] = err
	case !ongoing:
		v.guards[tp], v.Partitions = guard, append(v.Partitions, tp)
	}
}

// confirm asks the coordinator about all guarded partitions at once.
func (v *txnVerification) confirm(ctx context.Context, c *call) {
	if len(v.Partitions) == 0 || v.VerifyOnly && !config.TransactionVerificationEnable.Get(c.view.Settings) {
		return
	}
	for tp, err := range c.broker.Transactions.AddOrVerify(ctx, v.AddPartitionsRequest) {
		v.refusals[tp] = transactionError(c, err)
	}
}
