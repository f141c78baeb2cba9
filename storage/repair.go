package storage

import (
	"errors"
	"fmt"
)

// repairStage is what klamm.damaged says while a repair is under way.
type repairStage string

const (
	rewriting repairStage = "a repair was interrupted\n"
	// rebuilding: the segments are final, and what told of lost markers may be gone.
	rebuilding repairStage = "a repair was interrupted after it had rewritten the segments\n"
)

func (d *folder) repairStage(found *listing) (repairStage, error) {
	if !found.hasDamage {
		return "", nil
	}
	note, err := d.readFile(damageName)
	if stage := repairStage(note); stage == rewriting || stage == rebuilding {
		return stage, nil
	}
	return "", err
}

// RepairMode says what becomes of the intact records that follow damage.
type RepairMode uint8

const (
	// KeepIntact drops only what is damaged, leaving gaps in the offsets.
	KeepIntact RepairMode = iota
	// TruncateAtDamage ends the log at the first damage, so that a follower
	// fetches the rest from a healthy replica.
	TruncateAtDamage
)

// Drops returns the offsets that a repair takes out of the log.
func (r *Report) Drops(mode RepairMode) []Loss {
	switch end := max(r.End, r.survey.recoveryPoint); {
	case r.survey.topicID.IsZero():
		return []Loss{{r.Start, end}}
	case mode == TruncateAtDamage && len(r.Losses) > 0:
		return []Loss{{r.Losses[0].From, end}}
	}
	return r.Losses
}

// Repair makes a damaged partition fit to serve, dropping what Drops lists. If
// it is interrupted, the partition stays offline and it can be run again.
func (o *Offline) Repair(report *Report, mode RepairMode) error {
	if len(report.Damage) == 0 {
		return nil
	}
	v := report.survey
	l, d := v.log, v.log.dir
	// The node must not claim to have lost nothing.
	err := inOrder(func() error { _, err := d.takeCleanShutdown(); return err }, func() error {
		switch {
		case !l.hasFiles.Load():
			o.store.forget(l)
			return d.writeCheckpoints()
		case v.topicID.IsZero():
			return o.store.setAside(l, "it has no topic id")
		}
		return v.repair(mode)
	})
	if err != nil {
		return fmt.Errorf("cannot repair %v: %w", report.Partition, err)
	}
	return nil
}

func (v *survey) repair(mode RepairMode) error {
	l := v.log
	dir := &l.folder
	l.topicID = v.topicID
	l.config.Store(DefaultConfig())
	markers, note, err := v.planRepair(mode)
	if err != nil {
		return err
	}
	enter := func(stage repairStage) func() error {
		return func() error {
			if v.earlierRepair == rebuilding {
				return nil
			}
			return l.dir.replace(dir.join(damageName), []byte(stage))
		}
	}
	return inOrder(
		enter(rewriting),
		func() error { return l.dir.replace(dir.join(topicIDName), encodeTopicID(v.topicID)) },
		func() error { return l.readRepairNote(v.found) },
		func() error { return l.writeRepairNote(note) },
		func() error { return v.rewriteFiles(mode, markers) }, dir.sync,
		enter(rebuilding),
		func() error { return v.rebuild(mode) },
		l.dir.writeCheckpoints,
		func() error { return dir.remove(damageName) }, dir.sync,
	)
}

// rewriteFiles leaves the abort indexes, which a repeated repair needs.
func (v *survey) rewriteFiles(mode RepairMode, markers map[int][]placedMarker) error {
	dir := &v.log.folder
	for _, base := range v.obsolete {
		if err := dir.removeSegment(base); err != nil {
			return err
		}
	}
	for i, f := range v.files {
		var kept []byteRange
		for _, r := range f.intact {
			if mode == KeepIntact || !r.afterLoss {
				kept = append(kept, r)
			}
		}
		if err := dir.remove(offsetName(f.base, offsetIndexSuffix)); err != nil {
			return err
		}
		if err := dir.keepRanges(f, withMarkers(kept, markers[i])); err != nil {
			return err
		}
	}
	return nil
}

// keepRanges reduces a segment file to some of its bytes, and saves the others beside it.
func (d *folder) keepRanges(f surveyedFile, kept []byteRange) error {
	name := offsetName(f.base, logSuffix)
	if f.missing {
		f.name = name
	}
	source := d.file(f.name)
	defer source.invalidate()
	switch {
	case len(kept) == 0 && f.size == 0:
		return d.remove(f.name)
	case len(kept) == 0:
		return d.dropFile(source, f.base)
	case len(kept) == 1 && kept[0].marker == nil && kept[0].from == 0 && kept[0].to == f.size:
		return source.rename(name)
	}
	position := int64(0)
	for _, r := range append(kept, byteRange{from: f.size}) {
		if r.marker != nil {
			continue
		}
		if r.from > position {
			if err := d.saveDropped(source, f.base, byteRange{from: position, to: r.from}); err != nil {
				return err
			}
		}
		position = r.to
	}
	return inOrder(
		func() error { return d.copyRanges(source, name+cleanedSuffix, kept...) }, d.sync,
		func() error { return d.file(name + cleanedSuffix).rename(f.name) },
		func() error { return source.rename(name) },
	)
}

// rebuild recovers the log from its segments alone and checkpoints it.
func (v *survey) rebuild(mode RepairMode) (err error) {
	l := v.log
	for _, f := range v.files {
		if err := l.folder.remove(indexNames(f.base)...); err != nil {
			return err
		}
	}
	r := &recovery{Log: l, repaired: true}
	if r.found, err = l.folder.list(); err != nil {
		return err
	}
	l.mu.startMarker, _ = r.found.bounds(nil, 0)
	l.mu.start = v.Start
	if err := inOrder(r.removeLeftovers, r.scanTail, r.removeObsolete); err != nil {
		return err
	}
	if mode == KeepIntact && l.mu.end < v.recoveryPoint {
		// Offsets that consumers may have seen are not given out again.
		l.mu.lockForFiles()
		_, err := l.rollLocked(v.recoveryPoint, l.Config())
		l.mu.Unlock()
		if err != nil {
			return err
		}
	}
	l.mu.epochs.TruncateFromStart(l.mu.start)
	l.checkpointer.snapshots = r.found.snapshots
	// As in recovery, what was never proved is written again. The checkpoint then syncs every file.
	l.syncer.recoveryPoint.Store(min(v.recoveryPoint, l.mu.end))
	l.syncer.isSuspect.Store(true)
	if err := l.syncer.syncInTurn(); err != nil {
		return err
	}
	l.syncer.recoveryPoint.Store(0)
	committed := l.highWatermark.Load()
	if note := l.repair.Load(); note != nil && note.firstLost >= v.End {
		// A log that lacks its end may be an older copy, whose last records were replaced and never committed.
		committed = l.mu.start
	}
	l.setHighWatermarkLocked(committed)
	l.mu.sync.hasNewNames = true
	err = inOrder(func() error { return l.markStartLocked(l.mu.start) }, l.restoreRepairedProducers, l.folder.sync)
	if err != nil {
		return err
	}
	return errors.Join(l.checkpointer.checkpointInTurn(nil), l.Err())
}

// restoreRepairedProducers takes sequences from the snapshots, which outlive
// records, but transactions from the scan: a snapshot may know one as open whose
// marker is gone.
func (l *Log) restoreRepairedProducers() error {
	scanned := l.mu.producers
	if err := l.checkpointer.restoreProducersLocked(); err != nil || !l.IsRepaired() {
		return err
	}
	l.mu.producers.TakeTransactions(scanned)
	return l.checkpointer.removeSnapshotsAbove(l.repair.Load().firstLost)
}
