package delivery

import (
	"errors"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/klamm-io/klamm/protocol"
	"github.com/klamm-io/klamm/protocol/record"
)

const (
	// A fetch is limited by a count of records, whose size is not known before
	// they are read. Reads therefore start at what the last fetch took, and double.
	firstReadBytes = 32 << 10
	maxReadBytes   = 1 << 20
	// maxReadsPerPass bounds how long one fetch keeps a partition to itself while
	// it passes over aborted records.
	maxReadsPerPass = 128
)

// partitionFetch is the records that one fetch takes from one partition.
type partitionFetch struct {
	acquisition
	records  []byte // the batches that hold an acquired offset
	maxBytes int
	isFirst  bool // no other partition has records for this fetch, so one batch may exceed maxBytes
	stopped  bool // by maxBytes
}

// acquire reads the log and locks records for f. It finds none while the partition is loading.
func (p *sharePartition) acquire(f *partitionFetch) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	if !p.isServing() {
		return p.err
	}
	pass := reader{sharePartition: p, partitionFetch: f}
	err := pass.run()
	p.lastFetchBytes = len(f.records)
	if cap(f.records) > 2*len(f.records) { // a reply's memory is counted by its length
		f.records = append([]byte(nil), f.records...)
	}
	p.inFlight.endAcquisition(&f.acquisition)
	if pass.skipped {
		p.changed() // which also brings back a fetch that ran out of reads
	}
	if len(f.acquired) > 0 {
		p.setLockTimer()
		return nil // the error will recur once these records are out of the way
	}
	return err
}

// reader is one pass of a fetch over a partition's log, all of it under the partition's mu.
type reader struct {
	*sharePartition
	*partitionFetch
	next    int64 // offsets below it have been dealt with
	skipped bool  // offsets were given up without a delivery
}

func (r *reader) advance() (ok bool) {
	r.next, ok = r.inFlight.nextFetchOffset(r.next, r.settings.MaxLocks)
	return ok && !r.isFullAt(r.next) && !r.stopped
}

func (r *reader) run() error {
	size := min(firstReadBytes+r.lastFetchBytes, maxReadBytes)
	for reads := 0; reads < maxReadsPerPass && r.advance(); reads++ {
		chunk, err := r.log.Read(r.next, size, r.settings.CommittedOnly)
		if errors.Is(err, kerr.OffsetOutOfRange) {
			return r.followLogStart()
		}
		if err != nil {
			return err
		}
		// The chunk is read to where its batches will be, so taking them all moves nothing.
		withChunk, err := chunk.Region.AppendTo(r.records)
		chunk.Region.Release()
		if err != nil {
			return protocol.Errorf(kerr.KafkaStorageError, "the log cannot be read: %v", err)
		}
		taken := len(r.records)
		if len(withChunk) == taken {
			return nil
		}
		r.records = withChunk[:taken]
		if err := r.offer(withChunk[taken:], chunk.Aborted); err != nil {
			return err
		}
		size = min(2*size, maxReadBytes)
	}
	return nil
}

// followLogStart gives up the records that retention has deleted. A start offset
// that is past the log's end just waits for it.
func (r *reader) followLogStart() error {
	logStart, err := r.log.ListOffset(Earliest)
	if err == nil && logStart > r.next {
		r.inFlight.skipTo(logStart)
		r.skipped = true
	}
	return err
}

// offer goes through consecutive batches of the log, of which the first holds or
// follows r.next. It drops aborted records here, where a Fetch leaves that to the
// consumer: their offsets must be archived, or the start offset would stick at them.
func (r *reader) offer(data []byte, aborted []AbortedTransaction) error {
	for len(data) > 0 && r.advance() {
		batch, rest, err := record.Next(data)
		if err != nil {
			return protocol.Errorf(kerr.CorruptMessage, "the log is damaged near offset %d: %v", r.next, err)
		}
		if r.next < batch.BaseOffset() {
			r.skip(batch.BaseOffset() - 1) // compacted away
			continue
		}
		data = rest
		at := slices.IndexFunc(aborted, func(t AbortedTransaction) bool {
			return batch.IsTransactional() && t.ProducerID == batch.ProducerID() && t.FirstOffset <= batch.LastOffset()
		})
		if at >= 0 && batch.IsControl() {
			aborted = slices.Delete(aborted, at, at+1)
		}
		switch {
		case batch.LastOffset() < r.next:
		case at >= 0 && !batch.IsControl() || batch.Count() == 0:
			r.skip(batch.LastOffset())
		default:
			r.offerBatch(batch)
		}
	}
	return nil
}

func (r *reader) skip(last int64) {
	r.inFlight.archive(r.next, last)
	r.next, r.skipped = last+1, true
}

func (r *reader) offerBatch(batch record.Batch) {
	mayExceed := r.isFirst && len(r.records) == 0
	if r.stopped = len(r.records)+len(batch) > r.maxBytes && !mayExceed; r.stopped {
		return
	}
	last := batch.LastOffset() // the append may write over the batch
	if r.inFlight.acquire(&r.acquisition, r.next, last) {
		r.records = append(r.records, batch...)
	}
	r.next = last + 1
}

// availableBytes returns about how many bytes a fetch would find, up to enough.
func (p *sharePartition) availableBytes(enough int, settings *Settings) int {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.err != nil {
		return enough // so that the error is found
	}
	offset, ok := p.inFlight.nextFetchOffset(0, settings.MaxLocks)
	if !p.isLoaded || !ok {
		return 0
	}
	chunk, err := p.log.Read(offset, enough, settings.CommittedOnly)
	defer chunk.Region.Release()
	if err != nil || chunk.More {
		return enough
	}
	return chunk.Region.Size
}
