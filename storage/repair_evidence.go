package storage

import (
	"errors"
	"hash/crc32"
	"io/fs"
	"math"
	"slices"

	"github.com/klamm-io/klamm/protocol/record"
	"github.com/klamm-io/klamm/storage/producer"
	"github.com/klamm-io/klamm/storage/sealed"
)

// A marker's batch has 78 bytes, and up to nine more with a delete horizon.
const minMarkerBytes, maxMarkerBytes = 78, 87

// lossSite is a loss, with what is left of it.
type lossSite struct {
	Loss
	// Its bytes, if any, lie between from and to.
	from, to    place
	leaderEpoch int32 // of the batch before it
	// isExplained says that it held no markers but these.
	isExplained bool
	markers     []*transactionalBatch
}

// judgeTransactions finds the verdict on each run that a loss follows.
func (v *survey) judgeTransactions() error {
	v.ledger.closeAll(len(v.Losses))
	if len(v.ledger.interrupted) == 0 || v.earlierRepair == rebuilding {
		v.ledger.interrupted = nil
		return nil
	}
	for i := range v.sites {
		if err := v.examine(&v.sites[i]); err != nil {
			return err
		}
	}
	v.explainBySequences()
	checkpoint, err := v.readCheckpointed()
	if err != nil {
		return err
	}
	for _, r := range v.ledger.interrupted {
		sites := v.sites[r.lossesBefore:r.lossesAfter]
		if r.verdict = verdictOfRemains(r, sites); r.verdict == txnUnknown {
			r.verdict = checkpoint.verdict(r, sites[len(sites)-1].To)
		}
		if r.verdict == txnUnknown {
			r.undecided = &Undecided{
				ProducerID: r.producerID(), ProducerEpoch: r.last.transactional.epoch,
				FirstOffset: r.first.base, LastOffset: r.last.last,
			}
			v.Undecided = append(v.Undecided, r.undecided)
		}
	}
	return nil
}

func verdictOfRemains(r *run, sites []lossSite) txnOutcome {
	for _, site := range sites {
		if !site.isExplained {
			return txnUnknown
		}
		for _, marker := range site.markers {
			if marker.producerID == r.producerID() {
				return marker.ends
			}
		}
	}
	return txnContinues
}

// remains sums up the damaged batches of one loss. A header gives the number of
// offsets twice, and damage may have spared only one of the two.
type remains struct {
	byCount, byDelta int64
	markers          []*transactionalBatch
}

// examine explains a loss if its bytes divide into batches that account for all
// its offsets, each of which can be mended or has the wrong size for a marker.
func (v *survey) examine(site *lossSite) error {
	var found remains
	for i := site.from.file; i <= site.to.file && i < len(v.files); i++ {
		bytes := byteRange{to: min(v.files[i].size, math.MaxInt32)}
		if i == site.from.file {
			bytes.from = site.from.position
		}
		if i == site.to.file {
			bytes.to = site.to.position
		}
		isClear, err := found.add(v.log.folder.file(v.files[i].name), bytes)
		if err != nil || !isClear && site.To > site.From {
			return err
		}
	}
	count := site.To - site.From
	site.isExplained, site.markers = count == 0 || found.byCount == count || found.byDelta == count, found.markers
	return nil
}

// add reports whether the bytes are batches of which it can tell that much.
func (r *remains) add(f *file, bytes byteRange) (isClear bool, err error) {
	defer f.invalidate()
	scan := newScanner(f, bytes.from, bytes.to, 0, true)
	defer scan.close()
	isOne, err := scan.isOneBatch(bytes.from, bytes.to)
	if err != nil {
		return false, err
	}
	for at := bytes.from; at < bytes.to; {
		data, err := scan.read(at, min(bytes.to-at, maxMarkerBytes))
		if err != nil || len(data) < record.HeaderSize {
			return false, err
		}
		b := record.Batch(slices.Clone(data))
		size := int64(b.Size())
		if isOne {
			size = bytes.to - at
		}
		if size < record.HeaderSize || size > bytes.to-at {
			return false, nil
		}
		if minMarkerBytes <= size && size <= maxMarkerBytes {
			if b = b[:size]; !mend(b) {
				return false, nil
			}
			if t := asTransactional(b); t != nil && t.ends != txnContinues {
				r.markers = append(r.markers, t)
			}
		}
		r.byCount, r.byDelta = r.byCount+int64(b.Count()), r.byDelta+b.LastOffset()-b.BaseOffset()+1
		at += size
	}
	return true, nil
}

// mend makes a small batch match its checksum, if changing one byte at most does.
// Any other damage passes for that about once in 250,000 times.
func mend(b record.Batch) bool {
	matches := func() bool { return crc32.Checksum(b[checkedFrom:], castagnoli) == b.CRC() }
	for at := checksumPosition; at < len(b); at++ {
		for range 256 { // which brings the byte back to where it was
			if matches() {
				return true
			}
			b[at]++
		}
	}
	return false
}

// explainBySequences explains a loss if producers' sequences skip as many records as it has offsets.
func (v *survey) explainBySequences() {
	skipped := make([]int64, len(v.sites))
	for _, r := range v.ledger.interrupted {
		if r.next == nil || r.lossesAfter != r.lossesBefore+1 {
			continue
		}
		before, after := r.last.transactional, r.next.first.transactional
		if before.epoch == after.epoch && before.lastSequence >= 0 && after.firstSequence > before.lastSequence {
			skipped[r.lossesBefore] += int64(after.firstSequence - before.lastSequence - 1)
		}
	}
	for i := range v.sites {
		if site := &v.sites[i]; skipped[i] == site.To-site.From {
			site.isExplained, site.markers = true, nil
		}
	}
}

// checkpointed is what the last checkpoint recorded of transactions.
type checkpointed struct {
	end    int64
	aborts map[int64][]producer.Abort // by producer
	// aborts has all whose markers lie from abortsFrom to end.
	abortsFrom int64
	producers  *producer.State // at end; nil if the snapshot is lost
}

func (v *survey) readCheckpointed() (*checkpointed, error) {
	c := &checkpointed{aborts: map[int64][]producer.Abort{}}
	if v.manifest == nil {
		return c, nil
	}
	c.end = v.manifest.End
	for i := range v.manifest.segments {
		s := v.manifest.segments[i].open(&v.log.folder)
		err := s.aborts.each(0, func(entry []byte) bool {
			a := parseAbort(entry)
			c.aborts[a.ProducerID] = append(c.aborts[a.ProducerID], a)
			return true
		})
		if s.invalidateIndexes(); errors.Is(err, errBadIndex) {
			c.abortsFrom = s.End
		} else if err != nil {
			return nil, err
		}
	}
	producers, err := v.log.folder.readProducers(offsetName(c.end, producersSuffix))
	if errors.Is(err, sealed.ErrBroken) || errors.Is(err, fs.ErrNotExist) {
		return c, nil
	}
	c.producers = &producers
	return c, err
}

// verdict is for a run whose losses end at an offset.
func (c *checkpointed) verdict(r *run, lossesEnd int64) txnOutcome {
	offset, aborts := r.last.last, c.aborts[r.producerID()]
	covers := func(a producer.Abort) bool { return a.FirstOffset <= offset && offset < a.MarkerOffset }
	if slices.ContainsFunc(aborts, covers) {
		return txnAborted
	}
	if c.producers == nil || offset >= c.end {
		return txnUnknown
	}
	switch _, wasOpen := c.producers.InTransactionAt(r.producerID(), offset); {
	case wasOpen && lossesEnd <= c.end:
		return txnContinues
	case !wasOpen && offset >= c.abortsFrom:
		return txnCommitted
	}
	return txnUnknown
}
