package api

import (
	"context"
	"errors"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/broker/config"
	"github.com/klamm-io/klamm/coordinator/txn"
	"github.com/klamm-io/klamm/protocol"
	"github.com/klamm-io/klamm/replica"
)

// At this level clients switch to KIP-890's protocol. The older one still works.
func init() { registerFeature("transaction.version", int16(txn.V2)) }

// transactionVersions says from which version of an API its clients know of each
// addition to the transaction protocol. A column is left out where it cannot
// come up.
var transactionVersions = map[kmsg.Key]struct{ fenced, abortable, v2 int16 }{
	kmsg.InitProducerID:     {fenced: 4},
	kmsg.AddPartitionsToTxn: {fenced: 2, v2: 4},
	kmsg.AddOffsetsToTxn:    {fenced: 2, v2: never},
	kmsg.EndTxn:             {fenced: 2, v2: 5},
	kmsg.Produce:            {fenced: never, abortable: 11, v2: 12},
	kmsg.TxnOffsetCommit:    {fenced: never, abortable: 4, v2: 5},
}

const never = 1<<15 - 1

// transactionProtocol returns the protocol that the request in hand is part of.
func (c *caller) transactionProtocol() txn.Protocol {
	if c.header.Version >= transactionVersions[kmsg.Key(c.header.Key)].v2 {
		return txn.V2
	}
	return txn.Explicit
}

// transactionError replaces an error that the request's version does not know.
func (c *caller) transactionError(err error) error {
	switch since := transactionVersions[kmsg.Key(c.header.Key)]; {
	case errors.Is(err, kerr.ProducerFenced) && c.header.Version < since.fenced:
		return recode(kerr.InvalidProducerEpoch, err)
	case errors.Is(err, kerr.TransactionAbortable) && c.header.Version < since.abortable:
		return recode(kerr.InvalidTxnState, err)
	}
	return err
}

func recode(kind *kerr.Error, err error) error {
	return protocol.Errorf(kind, "%s", *protocol.Message(err))
}

// admission clears one request's transactional writes with their coordinator.
//
// Data that arrived after its transaction's marker would open a transaction that
// no coordinator will ever end. So before a first write, the log gives out a
// guard, the coordinator confirms the partition, and the append then fails if a
// marker has come since the guard.
type admission struct {
	txn.AddPartitionsRequest // its partitions are those still to be confirmed
	guards                   map[protocol.TopicPartition]protocol.VerificationGuard
	refusals                 txn.Refusals
}

func (c *caller) newAdmission(id string, producer txn.Producer) *admission {
	p := c.transactionProtocol()
	return &admission{
		AddPartitionsRequest: txn.AddPartitionsRequest{TransactionalID: id, Producer: producer, Protocol: p, VerifyOnly: p != txn.V2},
		guards:               map[protocol.TopicPartition]protocol.VerificationGuard{},
		refusals:             txn.Refusals{},
	}
}

func (a *admission) guard(tp protocol.TopicPartition, partition *replica.Partition, firstSequence int32) {
	guard, ongoing, err := partition.TransactionGuard(a.Producer.ID, a.Producer.Epoch, firstSequence, a.Protocol == txn.V2)
	switch {
	case err != nil:
		a.refusals[tp] = err
	case !ongoing:
		a.guards[tp], a.Partitions = guard, append(a.Partitions, tp)
	}
}

// confirm asks the coordinator about all guarded partitions at once.
func (a *admission) confirm(ctx context.Context, c *caller) {
	if len(a.Partitions) == 0 || a.VerifyOnly && !config.TransactionVerificationEnable.Get(c.view.Settings) {
		return
	}
	for tp, err := range c.Transactions.AddOrVerify(ctx, a.AddPartitionsRequest) {
		a.refusals[tp] = c.transactionError(err)
	}
}

func isAnyOf(err error, kinds ...*kerr.Error) bool {
	for _, kind := range kinds {
		if errors.Is(err, kind) {
			return true
		}
	}
	return false
}
