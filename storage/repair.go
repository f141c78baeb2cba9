package storage

import (
	"errors"
	"fmt"
	"strconv"
)

// droppedSuffix marks bytes that a repair took out of the log. They are kept
// until an operator deletes them.
const droppedSuffix = ".dropped"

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
			return o.store.setAside(l)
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
	return inOrder(
		func() error { return dir.writeFile(damageName, []byte("a repair was interrupted\n"), true) }, dir.sync,
		func() error { return l.dir.replace(dir.join(topicIDName), encodeTopicID(v.topicID)) },
		func() error { return v.rewriteFiles(mode) }, dir.sync,
		func() error { return v.rebuild(mode) },
		l.dir.writeCheckpoints,
		func() error { return dir.remove(damageName) }, dir.sync,
	)
}

func (v *survey) rewriteFiles(mode RepairMode) error {
	dir := &v.log.folder
	for _, base := range v.obsolete {
		if err := dir.removeSegment(base); err != nil {
			return err
		}
	}
	tag := strconv.FormatInt(nowMs(), 10)
	for _, f := range v.files {
		var kept []byteRange
		for _, r := range f.intact {
			if mode == KeepIntact || !r.afterLoss {
				kept = append(kept, r)
			}
		}
		if err := dir.remove(indexNames(f.base)...); err != nil {
			return err
		}
		if err := dir.keepRanges(f, kept, tag); err != nil {
			return err
		}
	}
	return nil
}

// keepRanges reduces a segment file to some of its bytes, and saves the others beside it.
func (d *folder) keepRanges(f surveyedFile, kept []byteRange, tag string) error {
	source, name := d.file(f.name), offsetName(f.base, logSuffix)
	defer source.invalidate()
	droppedName := func(position int64) string { return fmt.Sprintf("%s.%s.%d%s", name, tag, position, droppedSuffix) }
	switch {
	case f.missing:
		return nil
	case len(kept) == 0 && f.size == 0:
		return d.remove(f.name)
	case len(kept) == 0:
		return source.rename(droppedName(0))
	case kept[0].from == 0 && kept[0].to == f.size:
		return source.rename(name)
	}
	position := int64(0)
	for _, r := range append(kept, byteRange{from: f.size}) {
		if r.from > position {
			if err := d.copyRanges(source, droppedName(position), byteRange{from: position, to: r.from}); err != nil {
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

func (d *folder) copyRanges(source *file, name string, ranges ...byteRange) error {
	target, err := d.create(name)
	if err != nil {
		return err
	}
	defer target.invalidate()
	buffer, written := make([]byte, scanChunkBytes), int64(0)
	for _, r := range ranges {
		for at := r.from; at < r.to; at += scanChunkBytes {
			chunk := buffer[:min(r.to-at, scanChunkBytes)]
			if err := source.readAt(chunk, at); err != nil {
				return err
			}
			if err := target.writeAt(chunk, written); err != nil {
				return err
			}
			written += int64(len(chunk))
		}
	}
	return target.sync()
}

// rebuild recovers the log from its segments alone and checkpoints it.
func (v *survey) rebuild(mode RepairMode) (err error) {
	l := v.log
	r := &recovery{Log: l, repaired: true}
	if r.found, err = l.folder.list(); err != nil {
		return err
	}
	l.startMarker, _ = r.found.bounds(nil, 0)
	l.start = v.Start
	if err := inOrder(r.removeLeftovers, r.scanTail, r.removeObsolete); err != nil {
		return err
	}
	if mode == KeepIntact && l.end < v.recoveryPoint {
		// Offsets that consumers may have seen are not given out again.
		if _, err := l.roll(v.recoveryPoint, l.Config()); err != nil {
			return err
		}
	}
	l.epochs.dropBelow(l.start)
	l.snapshots = r.found.snapshots
	l.synced.Store(0)
	l.setHighWatermark(l.highWatermark.Load())
	l.namesUnsynced = true
	if err := inOrder(func() error { return l.markStart(l.start) }, l.restoreProducers, l.folder.sync); err != nil {
		return err
	}
	return errors.Join(l.checkpoint(nil), l.Err())
}
