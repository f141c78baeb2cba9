package workload

import (
	"errors"
	"fmt"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/compat-tests/chaos/history"
)

// maxCopiesPerTxn keeps a backlog from making every transaction outlast its timeout.
const maxCopiesPerTxn = 100

// errExposed ends a client of the older protocol. That protocol cannot tell one
// transaction from the next, so a request that is still under way could act on
// the wrong one. Only a new epoch rules it out.
var errExposed = errors.New("a commit request went unanswered, so the producer takes a new epoch")

func (r *Run) startTransactions() {
	for _, protocol := range []struct {
		prefix                string
		older                 bool
		transactors, pipeline bool
	}{
		{"older-", true, r.plan.OlderTransactions, r.plan.OlderPipeline},
		{"", false, r.plan.Transactions, r.plan.Pipeline},
	} {
		for i := 1; protocol.transactors && i <= 2; i++ {
			name := fmt.Sprint(protocol.prefix, "transactor", i)
			r.spawn(&r.writers, name, name, func(w *worker) error { return transact(w, protocol.older) })
		}
		if protocol.pipeline {
			g := r.addGroup(protocol.prefix+"pipeline", exactlyOnce, r.ledger)
			options := []kgo.Opt{kgo.Balancers(kgo.RangeBalancer())}
			if !protocol.older && r.random.IntN(2) == 0 {
				options = append(options, kgo.ServerSideBalancer())
			}
			r.spawnMembers(protocol.prefix+"pipeline", func(w *worker) error { return copyExactlyOnce(w, g, protocol.older, options) })
		}
	}
}

func transactionalOptions(id string, older bool, more ...kgo.Opt) []kgo.Opt {
	options := append([]kgo.Opt{kgo.TransactionalID(id), kgo.TransactionTimeout(transactionTimeout)}, more...)
	if older {
		options = append(options, olderProtocols())
	}
	return options
}

// transact runs transactions that write, read what others wrote, and then commit
// or abort. A life that changes its id leaves its predecessor's work to time out.
func transact(w *worker, older bool) error {
	c, err := w.connect(transactionalOptions(fmt.Sprint(w.name, pick(w.random, "", "", "-other")), older,
		kgo.ConsumeTopics(w.ledger.name), kgo.ConsumeResetOffset(kgo.NewOffset().AtEnd()), kgo.FetchIsolationLevel(kgo.ReadCommitted()))...)
	if err != nil {
		return err
	}
	defer c.end()
	w.doom(c)
	steady := map[history.Partition]bool{}
	for w.pause(1) {
		txn, err := w.beginAndWrite(c)
		if err != nil {
			return err
		}
		w.pause(1)
		w.addPolls(history.Poll{Client: c.name, Txn: txn, Committed: true}, c.PollFetches(nil), steady) //nolint:staticcheck // nil means not to wait
		if err := w.endTxn(c, txn, !w.oneIn(4)); err != nil {
			return err
		}
		w.completed.Add(1)
		if older && c.unanswered.Load() != 0 {
			return errExposed
		}
	}
	return nil
}

// beginAndWrite always writes to the ledger, where the final read shows the outcome.
func (w *worker) beginAndWrite(c *client) (history.TxnID, error) {
	if err := c.BeginTransaction(); err != nil {
		return 0, err
	}
	txn := w.log.BeginTxn(c.name)
	sends := []history.Send{w.newSend(w.ledger)}
	for range w.random.IntN(4) {
		sends = append(sends, w.newSend(pick(w.random, present(w.ledger, w.table)...)))
	}
	return txn, w.sendAll(c, txn, sends...)
}

func (w *worker) endTxn(c *client, txn history.TxnID, commit bool) error {
	if commit {
		w.log.RequestCommit(txn)
	}
	err := c.EndTransaction(c.life, kgo.TransactionEndTry(commit))
	if commit && err == nil { // an error may answer the retry of a commit that was stored
		w.log.EndTxn(txn, history.Succeeded)
	}
	return err
}

// copyExactlyOnce writes one record for each that it reads, and commits both together.
func copyExactlyOnce(w *worker, g group, older bool, options []kgo.Opt) error {
	var session *kgo.GroupTransactSession
	c, err := w.connectWith(func(options ...kgo.Opt) (_ *kgo.Client, err error) {
		if session, err = kgo.NewGroupTransactSession(options...); err != nil {
			return nil, err
		}
		return session.Client(), nil
	}, memberOptions(g, transactionalOptions(w.name, older, options...)...)...)
	if err != nil {
		return err
	}
	defer c.end()
	w.doom(c)
	// Taking over the id aborts what the last life left open, which may be holding back the group's offsets.
	_, _, err = c.ProducerID(c.life)
	for err == nil && w.pause(1) {
		if err = w.copyOnePoll(c, session, g); err == nil && older && c.unanswered.Load() != 0 {
			err = errExposed
		}
	}
	return err
}

func (w *worker) copyOnePoll(c *client, session *kgo.GroupTransactSession, g group) error {
	fetches := session.PollRecords(c.life, maxCopiesPerTxn)
	if err := errors.Join(c.life.Err(), w.lostPosition(fetches)); err != nil || fetches.NumRecords() == 0 {
		return err
	}
	if err := session.Begin(); err != nil {
		return err
	}
	txn := w.log.BeginTxn(c.name)
	w.addPolls(history.Poll{Client: c.name, Group: g.name, Txn: txn, Committed: true, Jumped: true}, fetches, nil)
	var copies []history.Send
	for range fetches.NumRecords() {
		copies = append(copies, w.newSend(w.copies))
	}
	if err := w.sendAll(c, txn, copies...); err != nil {
		return err
	}
	commit := !w.oneIn(8)
	if commit {
		w.log.RequestCommit(txn)
	}
	committed, err := session.End(kgo.PreTxnCommitFnContext(c.life, func(req *kmsg.TxnOffsetCommitRequest) error {
		for _, t := range req.Topics {
			for _, p := range t.Partitions {
				w.log.BeginCommit(history.Commit{Client: c.name, Group: g.name, Partition: w.ledger.partition(p.Partition), Offset: p.Offset, Txn: txn})
			}
		}
		return nil
	}), kgo.TransactionEndTry(commit))
	switch {
	case committed:
		w.log.EndTxn(txn, history.Succeeded)
		w.completed.Add(1)
	case err == nil:
		w.log.EndTxn(txn, history.Failed)
	}
	return err
}
