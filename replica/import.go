package replica

import (
	"context"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/klamm-io/klamm/protocol"
	"github.com/klamm-io/klamm/protocol/imported"
	"github.com/klamm-io/klamm/protocol/record"
	"github.com/klamm-io/klamm/storage"
)

// How batches from another cluster keep their offsets.
//
// While a topic has the setting imported.Setting, its leaders append the way followers do: they take
// the offsets that the batches bring, gaps included, and refuse every other write. They stamp their
// own leader epoch, so replication, syncs and truncation work as for any write with acks=all.
//
// The log's end is all the state that an import has. A step says which range of the source it
// covers. What the log has of that range is skipped, so a step may be repeated, and one that
// would leave a hole is refused. Two empty batches keep the rest of the broker unaware:
//
//   - One ends a range whose last offsets have no batch, as in a log that was trimmed to its end.
//   - One begins a leader epoch whose first batch lies beyond a gap. Followers learn where an epoch
//     begins from its first batch, and must all see it begin where the one before it ended.

// Import takes one step, and begins its sync. The batches are changed in place. The result
// stands for the whole log, and goes to AwaitImport.
func (p *Partition) Import(step imported.Step, data []byte) (Appended, error) {
	if err := p.checkLeader(); err != nil {
		return Appended{}, err
	}
	if err := adoptBatches(step, data); err != nil {
		return Appended{}, err
	}
	if step.Until > 0 {
		if err := p.log().Prepare(); err != nil {
			return Appended{}, p.checkLog(err)
		}
	}
	appended, err := p.writeImported(step, data)
	p.notify()
	if err == nil && !p.log().Config().SyncBeforeAck {
		err = p.log().FlushIfDue()
	}
	if err != nil {
		return Appended{}, p.checkLog(err)
	}
	p.SyncSoon()
	return appended, nil
}

func adoptBatches(step imported.Step, data []byte) (err error) {
	for end := int64(0); len(data) > 0; {
		var b record.Batch
		if b, data, err = record.Next(data); err != nil {
			return protocol.Errorf(kerr.CorruptMessage, "%s", *protocol.Message(err))
		}
		if b.BaseOffset() < end || b.LastOffset() < max(b.BaseOffset(), step.From) || b.LastOffset() >= step.Until {
			return protocol.Errorf(kerr.InvalidRecord, "the batch at offset %d is out of order, or not between %d and %d",
				b.BaseOffset(), step.From, step.Until)
		}
		if err := b.Adopt(); err != nil {
			return err
		}
		end = b.LastOffset() + 1
	}
	return nil
}

func (p *Partition) writeImported(step imported.Step, data []byte) (appended Appended, err error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.awaitSwitchLocked()
	// A step with no source asks whether the import is over, which needs no replicas.
	if err := p.checkWriteLocked(AppendRequest{RequireMinISR: step.Source != "", LeaderEpoch: unknown}); err != nil {
		return appended, err
	}
	if step.Source != p.settings.importSource || step.Source == "" && step != (imported.Step{}) {
		return appended, protocol.Errorf(kerr.PolicyViolation, "%s is not being imported from %.200q", p.name, step.Source)
	}
	before := p.log().Offsets().End
	if step.From > before {
		return appended, protocol.Errorf(kerr.OffsetOutOfRange,
			"%s ends at offset %d, so the import cannot go on from %d", p.name, before, step.From)
	}
	err = p.appendImportedLocked(data)
	if err == nil && p.log().Offsets().End < step.Until {
		err = p.appendImportedLocked(placed(record.NewEmptyBatch(), step.Until-1))
	}
	if err == nil && step.AbortsOpen {
		err = p.abortImportedLocked()
	}
	s := p.situationLocked()
	if s.end > before {
		p.leading.appended(before, s.now)
	}
	p.maybeIncrementHighWatermarkLocked(s)
	appended.LeaderEpoch, appended.EndOffset = p.state.LeaderEpoch, s.end
	return appended, err
}

func placed(b record.Batch, offset int64) record.Batch {
	b.Stamp(offset, unknown)
	return b
}

// appendImportedLocked appends those of the batches that the log lacks. A gap too wide for
// a segment, as before a log start above 2³¹, costs the one sync that is made under mu.
func (p *Partition) appendImportedLocked(data []byte) error {
	end, epoch := p.log().Offsets().End, p.state.LeaderEpoch
	for len(data) > 0 && record.Batch(data).LastOffset() < end {
		data = data[record.Batch(data).Size():]
	}
	if len(data) == 0 {
		return nil
	}
	switch base := record.Batch(data).BaseOffset(); {
	case base < end:
		return protocol.Errorf(kerr.InvalidRecord,
			"%s ends at offset %d, inside the batch at %d, so it is no copy of this source", p.name, end, base)
	case base > end && end == p.leading.epochStart:
		data = slices.Concat(placed(record.NewEmptyBatch(), end), data)
	}
	for rest := record.Batch(data); len(rest) > 0; rest = rest[rest.Size():] {
		rest.Stamp(rest.BaseOffset(), epoch)
	}
	p.expectWriteLocked()
	err := p.log().AppendReplicated(data)
	if err != nil {
		p.isPrepared = false
		_, _ = p.log().BeginEpoch(epoch) // the log forgets an epoch without records; err says what failed
	}
	return err
}

func (p *Partition) abortImportedLocked() error {
	var markers []byte
	next := p.log().Offsets().End
	for _, producer := range p.log().Producers() {
		if producer.TransactionStart >= 0 {
			marker := record.Marker{ProducerID: producer.ProducerID, ProducerEpoch: producer.Epoch}
			markers = append(markers, placed(record.NewMarkerBatch(marker, producer.LastTimestamp), next)...)
			next++
		}
	}
	return p.appendImportedLocked(markers)
}

// AwaitImport waits until a step is committed. Only then can the log start follow the source's.
func (p *Partition) AwaitImport(ctx context.Context, step imported.Step, appended Appended) error {
	if step.Source == "" {
		return nil
	}
	start := min(step.Start, appended.EndOffset)
	if err := p.AwaitCommit(ctx, appended); err != nil || start == 0 {
		return err
	}
	if err := p.advanceImportedStart(step.Source, start); err != nil {
		return p.checkLog(err)
	}
	p.notify()
	_, err := p.AwaitLowWatermark(ctx, start)
	return err
}

func (p *Partition) advanceImportedStart(source string, start int64) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.awaitSwitchLocked()
	if err := p.checkLocked(unknown, true); err != nil {
		return err
	}
	if source != p.settings.importSource {
		return protocol.Errorf(kerr.PolicyViolation, "the import of %s has ended", p.name)
	}
	return p.log().AdvanceStart(start)
}

// endsOwnTransaction picks the marker of a transaction that wrote here before the topic got
// its setting. Such a topic is not empty, so it cannot be imported, and the transaction must not hang.
func (p *Partition) endsOwnTransaction(b record.Batch) bool {
	return b.IsControl() && b.ProducerID()&record.ImportedProducerBit == 0 &&
		slices.ContainsFunc(p.log().Producers(), func(known storage.ProducerInfo) bool {
			return known.ProducerID == b.ProducerID() && known.TransactionStart >= 0
		})
}

// turnAwayLocked answers any other write during an import. A transaction may have enlisted the
// partition, though it could write nothing there. Its marker is dropped, since it would take an offset.
func (p *Partition) turnAwayLocked(request AppendRequest) (Appended, bool, error) {
	if request.Batch.IsControl() {
		return Appended{LeaderEpoch: p.state.LeaderEpoch}, true, nil
	}
	return Appended{}, false, protocol.Errorf(kerr.PolicyViolation,
		"topic %s takes no writes until its import or restore has finished", p.name.Topic)
}
