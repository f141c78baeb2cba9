package storage

import (
	"errors"
	"math"
	"slices"

	"github.com/klamm-io/klamm/storage/producer"
)

// checkpointer saves the next start from scanning a log. A checkpoint is a snapshot of the
// producers and a manifest of the segments, both for an offset below which all is synced.
// The manifest is written last and replaced atomically, so it never names what is not there.
// Log.turn guards the fields.
type checkpointer struct {
	log         *Log
	snapshots   []int64 // offsets, ascending
	manifestEnd int64   // noOffset without a manifest
}

// manifestState is the checkpointer's part of Log.mu: how far the log is ahead of its manifest.
type manifestState struct {
	// isStale asks for a checkpoint however few bytes have been appended.
	isStale    bool
	bytesSince int64
}

// A checkpoint costs several fsyncs, so a log with less than this to scan at
// the next start is only synced.
const (
	periodicCheckpointBytes = 4 << 20
	closingCheckpointBytes  = 64 << 10
)

// flush syncs the log, and also checkpoints it if its segments have changed or
// minBytes have been appended since the last time. With no limit, it does so only if that is cheap.
func (c *checkpointer) flush(minBytes int64) error {
	c.log.turn.Take()
	defer c.log.turn.Give()
	return c.flushInTurn(minBytes)
}

func (c *checkpointer) flushInTurn(minBytes int64) error {
	l := c.log
	l.mu.lockForFiles()
	ahead := l.mu.manifest
	due := ahead.isStale && (minBytes != math.MaxInt64 || c.isCheapLocked()) || ahead.bytesSince >= minBytes
	l.mu.Unlock()
	if err := l.syncer.syncInTurn(); err != nil || !due {
		return err
	}
	return c.checkpointInTurn(nil)
}

// isCheapLocked keeps a log with very many segments or producers from describing them all
// again at each roll. The periodic checkpoint makes up for it.
func (c *checkpointer) isCheapLocked() bool {
	l := c.log
	const segmentBytes, producerBytes = 128, 200
	cost := segmentBytes*len(l.mu.segments.all) + producerBytes*l.mu.producers.Len()
	return int64(cost) <= max(l.mu.manifest.bytesSince, closingCheckpointBytes)
}

// checkpointWork is a log's state at one instant, ready to be written.
type checkpointWork struct {
	manifest *manifest
	snapshot producer.Snapshot
	indexes  []*file
}

// checkpointInTurn writes a manifest, after syncing all that it describes.
// If it fails and the log is still in service, the old manifest stands.
func (c *checkpointer) checkpointInTurn(amend func(*manifest)) error {
	l := c.log
	var work checkpointWork
	l.mu.lockForFiles()
	err := l.withIndexesLocked(func() (err error) {
		work, err = c.takeWorkLocked()
		return err
	})
	l.mu.Unlock()
	if err == nil && amend != nil {
		amend(work.manifest)
	}
	if err == nil {
		err = l.syncer.syncInTurn()
	}
	if err == nil {
		err = c.writeInTurn(work)
	}
	if err == nil {
		return nil
	}
	l.mu.lockForFiles()
	l.mu.manifest.isStale = true
	l.mu.Unlock()
	return l.maintenanceFailed(err)
}

func (c *checkpointer) takeWorkLocked() (work checkpointWork, err error) {
	l := c.log
	for _, s := range l.mu.segments.all {
		if err := s.writeIndexes(0, ""); err != nil {
			return work, err
		}
	}
	// An index that then fails to sync is caught by its checksum.
	for _, s := range l.mu.segments.all {
		for _, x := range s.indexes() {
			if x.dirty {
				work.indexes, x.dirty = append(work.indexes, x.file), false
			}
		}
	}
	work.manifest, work.snapshot = c.describeLocked(), l.mu.producers.Snapshot()
	l.mu.manifest.isStale, l.mu.manifest.bytesSince = false, 0
	return work, nil
}

func (c *checkpointer) writeInTurn(work checkpointWork) error {
	l := c.log
	for _, f := range work.indexes {
		if err := f.sync(); err != nil && !errors.Is(err, errStale) {
			return err
		}
	}
	if err := c.writeSnapshot(work.manifest.End, work.snapshot); err != nil {
		return err
	}
	if err := l.folder.writeFile(epochsName, work.manifest.epochs.CheckpointText(), false); err != nil {
		return err
	}
	if err := l.dir.replace(l.folder.join(manifestName), work.manifest.encode()); err != nil {
		return err
	}
	c.manifestEnd = work.manifest.End
	l.store.reportLeftover(c.pruneSnapshots())
	return nil
}

func (c *checkpointer) describeLocked() *manifest {
	l := c.log
	m := &manifest{
		manifestHeader: manifestHeader{l.topicID, l.mu.start, l.mu.end, l.mu.cleaner.progress},
		epochs:         slices.Clone(l.mu.epochs.Below(l.mu.end)),
	}
	for _, s := range l.mu.segments.all {
		m.segments = append(m.segments, s.describe())
	}
	return m
}

// ensureManifestInTurn lets recovery tell that a swap file is not yet committed.
func (c *checkpointer) ensureManifestInTurn() error {
	if c.manifestEnd != noOffset {
		return nil
	}
	return c.checkpointInTurn(nil)
}
