package storage

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/klamm-io/klamm/protocol/record"
)

// A transaction's records take the outcome of their producer's next marker. If a
// repair only dropped a damaged marker, they would take the next transaction's, or
// stay open for ever. So a survey keeps a ledger of runs: one producer's
// transactional batches with no loss and no marker of its own among them. For each
// run that a loss follows, the evidence (repair_evidence.go) gives its outcome, and
// where the log would now give it another, the repair puts a marker into the loss.

type txnOutcome uint8

const (
	// txnContinues: no marker has ended the transaction by this point.
	txnContinues txnOutcome = iota
	txnCommitted
	txnAborted
	txnUnknown
)

func outcomeOf(commit bool) txnOutcome {
	if commit {
		return txnCommitted
	}
	return txnAborted
}

// Undecided is a producer's records, of one transaction, whose outcome the
// partition's files no longer tell. A repair aborts them unless Commit has been set.
type Undecided struct {
	ProducerID              int64
	ProducerEpoch           int16
	FirstOffset, LastOffset int64
	Commit                  bool
}

// transactionalBatch is what the ledger needs of a batch.
type transactionalBatch struct {
	producerID                  int64
	epoch                       int16
	firstSequence, lastSequence int32
	timestampMs                 int64
	ends                        txnOutcome // txnContinues, unless it is a marker
}

func asTransactional(b record.Batch) *transactionalBatch {
	if !b.IsTransactional() {
		return nil
	}
	t := &transactionalBatch{
		producerID: b.ProducerID(), epoch: b.ProducerEpoch(), timestampMs: b.MaxTimestamp(),
		firstSequence: b.BaseSequence(), lastSequence: b.LastSequence(),
	}
	if b.IsControl() {
		marker, err := b.Marker()
		if err != nil {
			return nil // compaction has emptied it
		}
		t.ends = outcomeOf(marker.Commit)
	}
	return t
}

type run struct {
	first, last *candidate
	lastFile    int
	// The losses numbered [lossesBefore, lossesAfter) lie between the run and its
	// producer's next batch. That begins the run next, or is a marker that says ends.
	lossesBefore, lossesAfter int
	next                      *run
	ends                      txnOutcome
	// verdict is what became of the run within those losses.
	verdict   txnOutcome
	undecided *Undecided // set if that is unknown
	fate      txnOutcome
}

func (r *run) producerID() int64 { return r.last.transactional.producerID }

// inLog returns the outcome that the run takes if no marker is added.
func (r *run) inLog() txnOutcome {
	if r.next != nil {
		return r.next.fate
	}
	return r.ends
}

type ledger struct {
	open map[int64]*run
	// interrupted are the runs that a loss follows, each before its producer's next.
	interrupted []*run
}

// add takes an intact batch, which has so many losses before it.
func (g *ledger) add(c *candidate, file, losses int) {
	t := c.transactional
	if t == nil {
		return
	}
	r := g.open[t.producerID]
	switch {
	case t.ends != txnContinues && r != nil:
		r.ends = t.ends
		g.close(r, losses)
	case t.ends != txnContinues:
	case r != nil && r.lossesBefore == losses:
		r.last, r.lastFile = c, file
	default:
		next := &run{first: c, last: c, lastFile: file, lossesBefore: losses}
		if r != nil {
			r.next = next
			g.close(r, losses)
		}
		if g.open == nil {
			g.open = map[int64]*run{}
		}
		g.open[t.producerID] = next
	}
}

func (g *ledger) close(r *run, losses int) {
	delete(g.open, r.producerID())
	if r.lossesAfter, r.fate = losses, r.ends; r.lossesBefore < losses {
		g.interrupted = append(g.interrupted, r)
	}
}

func (g *ledger) closeAll(losses int) {
	for _, id := range slices.Sorted(maps.Keys(g.open)) {
		g.close(g.open[id], losses)
	}
}

// decide gives each run its fate. Records are committed only on evidence.
func (g *ledger) decide() {
	for _, r := range slices.Backward(g.interrupted) {
		switch r.fate = r.verdict; r.verdict {
		case txnContinues:
			r.fate = r.inLog()
		case txnUnknown:
			r.fate = outcomeOf(r.undecided.Commit)
		}
	}
}

// placedMarker goes at a position in a file, in place of so many intact bytes.
type placedMarker struct {
	batch                   record.Batch
	position, replacedBytes int64
}

// planRepair returns the markers to add to each file, and the note to leave, if any.
func (v *survey) planRepair(mode RepairMode) (map[int][]placedMarker, *repairNote, error) {
	first := slices.IndexFunc(v.Losses, func(l Loss) bool { return l.To > l.From || mode == TruncateAtDamage })
	if first < 0 {
		return nil, nil, nil
	}
	v.ledger.decide()
	note := &repairNote{firstLost: v.Losses[first].From}
	if mode == KeepIntact {
		markers, err := v.placeMarkers()
		return markers, note, err
	}
	for _, r := range v.ledger.interrupted {
		if r.lossesBefore == 0 && r.fate != txnContinues {
			note.endings = append(note.endings, ending{r.producerID(), r.last.last, r.fate == txnCommitted})
		}
	}
	return nil, note, nil
}

// placeMarkers gives out lost offsets, to commits first, and among those to the
// one with the least choice. Every commit had an offset, so all of them fit. An
// abort that finds none takes the place of a batch that it would have hidden.
func (v *survey) placeMarkers() (map[int][]placedMarker, error) {
	runs := slices.DeleteFunc(slices.Clone(v.ledger.interrupted), func(r *run) bool { return r.fate == r.inLog() })
	slices.SortStableFunc(runs, func(a, b *run) int {
		return cmp.Or(cmp.Compare(a.fate, b.fate), cmp.Compare(a.lossesAfter, b.lossesAfter))
	})
	markers, free := map[int][]placedMarker{}, slices.Clone(v.sites)
	for _, r := range runs {
		choice := free[r.lossesBefore:r.lossesAfter]
		switch i := slices.IndexFunc(choice, func(s lossSite) bool { return s.From < s.To }); {
		case i >= 0:
			site := &choice[i]
			at := site.from
			for at.file+1 < len(v.files) && v.files[at.file+1].base <= site.From {
				at = place{file: at.file + 1}
			}
			marker := placedMarker{batch: r.marker(site.From, site.leaderEpoch), position: at.position}
			markers[at.file] = append(markers[at.file], marker)
			site.From++
		case r.fate == txnAborted:
			marker := placedMarker{r.marker(r.last.last, r.last.epoch), r.last.position, r.last.size}
			markers[r.lastFile] = append(markers[r.lastFile], marker)
		default:
			return nil, fmt.Errorf("no lost offset is left for a commit of the records at offset %d", r.first.base)
		}
	}
	return markers, nil
}

func (r *run) marker(offset int64, leaderEpoch int32) record.Batch {
	t := r.last.transactional
	marker := record.Marker{ProducerID: t.producerID, ProducerEpoch: t.epoch, Commit: r.fate == txnCommitted}
	b := record.NewMarkerBatch(marker, t.timestampMs)
	b.Stamp(offset, leaderEpoch)
	return b
}

// withMarkers returns what a file is to hold.
func withMarkers(kept []byteRange, markers []placedMarker) (content []byteRange) {
	slices.SortFunc(markers, func(a, b placedMarker) int {
		return cmp.Compare(a.batch.BaseOffset(), b.batch.BaseOffset())
	})
	for _, r := range kept {
		for ; len(markers) > 0 && markers[0].position < r.to; markers = markers[1:] {
			m := markers[0]
			if m.position > r.from {
				content = append(content, byteRange{from: r.from, to: m.position})
			}
			content, r.from = append(content, byteRange{marker: m.batch}), max(r.from, m.position+m.replacedBytes)
		}
		if r.from < r.to {
			content = append(content, r)
		}
	}
	for _, m := range markers {
		content = append(content, byteRange{marker: m.batch})
	}
	return content
}
