package sim

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/klamm-io/klamm/compat-tests/chaos/history"
	"github.com/klamm-io/klamm/protocol"
	"github.com/klamm-io/klamm/protocol/record"
	"github.com/klamm-io/klamm/replica"
	"github.com/klamm-io/klamm/replica/metadata"
	"github.com/klamm-io/klamm/storage"
)

// auditor checks the replicas from inside, where a loss shows long before a
// client could meet it. It runs while every other goroutine waits.
type auditor struct {
	*cluster
	ledgers map[protocol.PartitionID]*ledger
	// checked is how far each replica has been compared with its ledger. A
	// restart makes a new replica, which is compared from its start.
	checked map[*replica.Partition]int64
	buffer  []byte
	// acksOneIsVoid ends the audit of the topic that is written with acks=1.
	acksOneIsVoid bool
}

// ledger is what has been committed to one partition, by anyone's account.
type ledger struct {
	state       *metadata.Partition // as last written to the journal
	isCompacted bool
	committed   int64
	batches     []fingerprint // by offset
}

// fingerprint tells batches apart. Compaction changes only crc.
type fingerprint struct {
	base, last, producerID int64
	leaderEpoch, sequence  int32
	crc                    uint32
	isKnown                bool
}

// holding is a running broker's replica.
type holding struct {
	brokerID int32
	replica  *replica.Partition
	storage.Offsets
}

func newAuditor(c *cluster) *auditor {
	return &auditor{cluster: c, ledgers: map[protocol.PartitionID]*ledger{}, checked: map[*replica.Partition]int64{}}
}

// check asserts that no two replicas differ in a committed batch, that none
// drops one, and that each running member of an ISR or ELR has them all.
func (a *auditor) check() {
	image := a.image()
	a.acksOneIsVoid = a.acksOneIsVoid || a.mayLoseAcksOne()
	for _, p := range partitionsOf(image) {
		if p.name.Topic == fleetingTopic && a.acksOneIsVoid {
			continue
		}
		l := a.ledgerOf(image, p)
		holdings := a.holdings(p)
		for _, h := range holdings {
			l.committed = max(l.committed, h.HighWatermark)
		}
		for _, h := range holdings {
			isTrusted, vouchedFor := slices.Contains(p.ISR, h.brokerID) || slices.Contains(p.ELR, h.brokerID), h.HighWatermark
			if isTrusted {
				vouchedFor = min(l.committed, h.End)
			}
			if isTrusted && h.End < l.committed {
				a.journal.report(incompleteReplica, "node %d ends at offset %d of %s, but %d was committed", h.brokerID, h.End, p, l.committed)
			}
			a.compare(p, l, h, vouchedFor)
		}
	}
}

// mayLoseAcksOne reports whether every copy of a committed acks=1 record may be gone. By
// default its leader has not synced it, and it may have only one other copy, or none.
func (a *auditor) mayLoseAcksOne() bool {
	return a.scenario.durability == onDefaults && slices.ContainsFunc(a.machines, func(m *machine) bool {
		return m.mayLackUnsynced.Load() && (a.scenario.copies == loneNode ||
			slices.ContainsFunc(a.machines, func(other *machine) bool { return other != m && other.wound.isOpen }))
	})
}

func (a *auditor) ledgerOf(image *metadata.Image, p partition) *ledger {
	l := a.ledgers[p.id]
	if l == nil {
		l = &ledger{}
		a.ledgers[p.id] = l
	}
	l.isCompacted = l.isCompacted || strings.Contains(image.Configs(metadata.TopicResource(p.name.Topic))["cleanup.policy"], "compact")
	if l.state == nil || l.state.PartitionEpoch != p.PartitionEpoch {
		l.state = p.Partition
		a.journal.add("metadata", fmt.Sprintf("%s, committed %d", p, l.committed))
	}
	return l
}

// holdings leaves out a broker with damaged files, which it is not yet to know of.
func (a *auditor) holdings(p partition) (holdings []holding) {
	for _, id := range p.Replicas {
		m := a.machines[id-1]
		n := m.node()
		if n == nil || m.hasBadBlocks {
			continue
		}
		if r := n.Audit().Replica(p.id); r != nil {
			holdings = append(holdings, holding{id, r, r.Offsets()})
		}
	}
	return holdings
}

// each visits the batches that reach into [from, to). It returns where it
// stopped, which is early if the replica has failed.
func (a *auditor) each(h holding, from, to int64, visit func(record.Batch)) int64 {
	for from < to {
		result, err := h.replica.Read(replica.ReadRequest{
			Offset: from, MaxBytes: 1 << 20, AtLeastOne: true, Isolation: storage.ToEnd,
			CurrentLeaderEpoch: -1, LastFetchedEpoch: -1, ReplicaID: replica.DebuggingConsumer,
		})
		if err != nil {
			return from
		}
		a.buffer, err = result.Region.AppendTo(a.buffer[:0])
		result.Region.Release()
		if err != nil || len(a.buffer) == 0 {
			return from
		}
		for rest := a.buffer; len(rest) > 0 && from < to; {
			var batch record.Batch
			if batch, rest, err = record.Next(rest); err != nil {
				a.journal.report(history.ReplicaDivergence, "node %d serves a broken batch after offset %d: %v", h.brokerID, from, err)
				return to
			}
			if batch.BaseOffset() >= to {
				return to
			}
			visit(batch)
			from = batch.LastOffset() + 1
		}
	}
	return from
}

func (a *auditor) compare(p partition, l *ledger, h holding, upTo int64) {
	if checked := a.checked[h.replica]; h.End < checked {
		a.journal.report(incompleteReplica, "node %d has cut %s from committed offset %d back to %d", h.brokerID, p, checked, h.End)
		a.checked[h.replica] = h.End
	}
	next := max(a.checked[h.replica], h.Start)
	a.checked[h.replica] = a.each(h, next, upTo, func(batch record.Batch) {
		if batch.BaseOffset() > next && !l.isCompacted {
			a.journal.report(incompleteReplica, "node %d lacks offsets %d to %d of %s", h.brokerID, next, batch.BaseOffset()-1, p)
		}
		next = batch.LastOffset() + 1
		if found, committed := l.enter(batch); found != committed {
			a.journal.report(history.ReplicaDivergence, "node %d has batch %+v of %s where %+v was committed", h.brokerID, found, p, committed)
		}
	})
}

// enter records a committed batch, and returns what was there if that differs.
func (l *ledger) enter(batch record.Batch) (found, committed fingerprint) {
	found = fingerprint{
		base: batch.BaseOffset(), last: batch.LastOffset(), producerID: batch.ProducerID(),
		leaderEpoch: batch.LeaderEpoch(), sequence: batch.BaseSequence(), isKnown: true,
	}
	if !l.isCompacted {
		found.crc = batch.CRC()
	}
	for int64(len(l.batches)) <= found.last {
		l.batches = append(l.batches, fingerprint{})
	}
	for offset := found.base; offset <= found.last; offset++ {
		if committed = l.batches[offset]; committed.isKnown && committed != found {
			return found, committed
		}
		l.batches[offset] = found
	}
	return found, found
}

// checkAtRest reads every replica of a cluster that has settled once more. It
// also asserts that compaction has left all of them the same live keys.
func (a *auditor) checkAtRest() {
	clear(a.checked)
	a.check()
	for _, p := range partitionsOf(a.image()) {
		holdings := a.holdings(p)
		if p.name.Topic == fleetingTopic || !a.ledgers[p.id].isCompacted || len(holdings) == 0 {
			continue
		}
		first := holdings[0]
		for _, h := range holdings[1:] {
			if h.Offsets != first.Offsets || h.LastStable != h.End {
				continue // a coordinator is still writing
			}
			if ours, theirs := a.liveKeys(first), a.liveKeys(h); !maps.Equal(ours, theirs) {
				maps.DeleteFunc(ours, func(key string, offset int64) bool {
					same := theirs[key] == offset
					if same {
						delete(theirs, key)
					}
					return same
				})
				a.journal.report(history.ReplicaDivergence, "the live keys of %s are at %#v on node %d, and at %#v on node %d", p, ours, first.brokerID, theirs, h.brokerID)
			}
		}
	}
}

// liveKeys returns the offset of each key's value, as a read_committed consumer would end up with.
func (a *auditor) liveKeys(h holding) map[string]int64 {
	type write struct {
		key         string
		offset      int64
		isTombstone bool
	}
	var writes []write
	undecided := map[int64][]write{} // by producer id
	a.each(h, h.Start, h.End, func(batch record.Batch) {
		producer := batch.ProducerID()
		if batch.IsControl() {
			// A marker that compaction has emptied has no records before it.
			if marker, err := batch.Marker(); err == nil && marker.Commit {
				writes = append(writes, undecided[producer]...)
			}
			delete(undecided, producer)
			return
		}
		_ = batch.Each(func(r *record.Record) error { // records that cannot be read show as a difference
			if w := (write{string(r.Key), r.Offset, r.Value == nil}); batch.IsTransactional() {
				undecided[producer] = append(undecided[producer], w)
			} else {
				writes = append(writes, w)
			}
			return nil
		})
	})
	slices.SortFunc(writes, func(a, b write) int { return int(a.offset - b.offset) })
	live := map[string]int64{}
	for _, w := range writes {
		if live[w.key] = w.offset; w.isTombstone {
			delete(live, w.key)
		}
	}
	return live
}
