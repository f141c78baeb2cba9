package storage

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/klamm-io/klamm/protocol"
	"github.com/klamm-io/klamm/protocol/record"
	"github.com/klamm-io/klamm/storage/epoch"
	"github.com/klamm-io/klamm/storage/sealed"
	"github.com/klamm-io/klamm/storage/vfs"
)

// Offline is a stopped node's log directories, locked for inspection and repair.
type Offline struct {
	store *Store
}

// Report is the state of one partition's files.
type Report struct {
	Partition protocol.TopicPartition
	Path      string
	// These describe the intact batches.
	Start, End, Records, Bytes int64
	// Notices are what the next start puts right by itself.
	Notices []string
	// Damage keeps the partition offline until it is repaired.
	Damage []*Damage
	// Losses are the synced records that are gone, in order.
	Losses []Loss
	// Undecided are records whose transaction marker may be among the losses.
	Undecided []*Undecided

	survey *survey
}

// Loss is a run of offsets, From up to but not including To, with no intact batch.
type Loss struct{ From, To int64 }

// OpenOffline locks the directories. If a crash has left a journal, it completes the segments
// from that, as a start would. It changes nothing else, and through vfs.Overlay not even that.
func OpenOffline(fsys vfs.FS, dirs []string) (*Offline, error) {
	s := newStore(Options{FS: fsys, Dirs: dirs})
	for _, path := range dirs {
		d := newLogDir(s, path)
		s.dirs = append(s.dirs, d)
		if err := s.inspect(d); err != nil {
			s.unlock()
			return nil, dirError(d, err)
		}
	}
	if err := inOrder(s.overlookMovedSources, s.duplicateError); err != nil {
		s.unlock()
		return nil, err
	}
	return &Offline{s}, nil
}

func (s *Store) inspect(d *logDir) error {
	if err := d.readIdentity(); err != nil {
		return err
	}
	if !d.formatted {
		return fmt.Errorf("it has no %s; name a directory from log.dirs or --data-dir", metaName)
	}
	if err := d.takeLock(); err != nil {
		return err
	}
	if err := d.journal.replay(); err != nil {
		return err
	}
	found, err := d.takeInventory()
	for _, l := range found.logs {
		s.adoptLog(l)
	}
	return err
}

// Close unlocks the directories.
func (o *Offline) Close() { o.store.unlock() }

// Partitions lists those that have files or should have, in order.
func (o *Offline) Partitions() (partitions []protocol.TopicPartition) {
	for _, l := range o.store.logsIn(nil) {
		partitions = append(partitions, l.tp)
	}
	slices.SortFunc(partitions, protocol.TopicPartition.Compare)
	return partitions
}

// Verify reads all of a partition's files. It fails only if it cannot read them.
func (o *Offline) Verify(tp protocol.TopicPartition) (*Report, error) {
	l := o.store.find(tp)
	if l == nil {
		return nil, fmt.Errorf("there is no partition %q here", tp.String())
	}
	report := &Report{Partition: tp, Path: l.folder.join("")}
	report.survey = &survey{Report: report, log: l, recoveryPoint: l.syncer.recoveryPoint.Load(), topicID: l.topicID}
	if err := report.survey.run(); err != nil {
		return nil, fmt.Errorf("cannot verify %v: %w", tp, err)
	}
	return report, nil
}

// EachBatch visits a partition's intact batches in order. Each is valid during its call.
func (o *Offline) EachBatch(report *Report, visit func(record.Batch) error) error {
	for _, f := range report.survey.files {
		for _, r := range f.intact {
			if err := eachBatchIn(report.survey.log.folder.file(f.name), r, visit); err != nil {
				return err
			}
		}
	}
	return nil
}

func eachBatchIn(f *file, r byteRange, visit func(record.Batch) error) error {
	defer f.invalidate()
	scan := newScanner(f, r.from, r.to, 0, true)
	defer scan.close()
	for scan.next() {
		b, err := scan.batch()
		if err == nil {
			err = visit(b)
		}
		if err != nil {
			return err
		}
	}
	return scan.err
}

// survey goes through a partition as recovery does, but reads everything,
// changes nothing and goes on past damage.
type survey struct {
	*Report
	log           *Log
	topicID       protocol.UUID
	found         *listing
	manifest      *manifest
	recoveryPoint int64

	// earlierRepair is how far one came that was interrupted, or "".
	earlierRepair repairStage

	files    []surveyedFile
	obsolete []int64
	epoch    int32
	// reached follows the last intact batch.
	reached place
	// lossFrom is where the loss being passed over began, or noOffset.
	lossFrom int64
	// lossCount is how many offsets its first batch claims, if that is above the recovery point.
	lossCount int64
	sites     []lossSite // one for each of Losses
	ledger    ledger
	// torn means that the rest was never synced, and recovery cuts it.
	torn bool
}

// place is a position in one of a survey's files.
type place struct {
	file     int
	position int64
}

// surveyedFile is a segment with the ranges of it that are intact.
type surveyedFile struct {
	segmentFile
	name      string
	number    int
	described *manifestSegment // nil if the manifest does not have it
	missing   bool
	intact    []byteRange
}

func (v *survey) run() (err error) {
	v.epoch, v.lossFrom = epoch.None, noOffset
	if !v.log.hasFiles.Load() {
		v.Damage = append(v.Damage, &Damage{File: v.Path, Reason: "the directory is missing"})
		v.Losses = append(v.Losses, Loss{0, v.recoveryPoint})
		return nil
	}
	if v.found, err = v.log.folder.list(); err != nil {
		return err
	}
	if err := v.readManifest(); err != nil {
		return err
	}
	if v.log.topicID.IsZero() && !v.log.syncer.isFolderDurable.Load() {
		v.notice("the directory was never synced and has no topic id; it will be set aside")
		return nil
	}
	if v.log.topicID.IsZero() {
		v.damage(topicIDName, 0, "it does not hold a topic id")
	}
	if v.earlierRepair, err = v.log.folder.repairStage(v.found); err != nil {
		return err
	}
	v.chooseFiles()
	for i := range v.files {
		v.files[i].number = i
		if err := v.checkFile(i); err != nil {
			return err
		}
	}
	v.End = max(v.End, v.Start)
	if v.End < v.recoveryPoint && v.lossFrom == noOffset {
		v.flaw(offsetName(v.End, logSuffix), 0,
			fmt.Sprintf("the log ends at offset %d, but was synced up to %d", v.End, v.recoveryPoint))
	}
	// Offsets that may have been acknowledged are not given out again.
	v.recoveryPoint = max(v.recoveryPoint, v.lossFrom+v.lossCount)
	v.endLoss(max(v.End, v.recoveryPoint), place{file: len(v.files)})
	if v.found.hasDamage && len(v.Damage) == 0 {
		v.damage(damageName, 0, "it notes damage that is no longer there")
	}
	return v.judgeTransactions()
}

func (v *survey) notice(format string, args ...any) {
	v.Notices = append(v.Notices, fmt.Sprintf(format, args...))
}

func (v *survey) damage(name string, position int64, reason string) {
	v.Damage = append(v.Damage, &Damage{v.log.folder.join(name), position, reason})
}

// flaw reports missing bytes: damage, or else a torn tail.
func (v *survey) flaw(name string, position int64, reason string) {
	if max(v.End, v.Start) >= v.recoveryPoint {
		v.notice("%s has an unfinished write at byte %d, which will be cut off", name, position)
		v.torn = true
		return
	}
	v.beginLoss(name, position, reason)
}

func (v *survey) beginLoss(name string, position int64, reason string) {
	v.damage(name, position, reason)
	if v.lossFrom == noOffset {
		v.lossFrom = max(v.End, v.Start)
	}
}

func (v *survey) endLoss(offset int64, at place) {
	if v.lossFrom != noOffset {
		loss := Loss{v.lossFrom, max(offset, v.lossFrom)}
		v.Losses = append(v.Losses, loss)
		v.sites = append(v.sites, lossSite{Loss: loss, from: v.reached, to: at, leaderEpoch: v.epoch})
		v.lossFrom, v.lossCount = noOffset, 0
	}
}

func (v *survey) readManifest() (err error) {
	v.manifest, err = v.log.folder.readManifest(v.found)
	if errors.Is(err, sealed.ErrBroken) {
		v.notice("%s is damaged and will be rebuilt", manifestName)
	} else if err != nil {
		return err
	}
	v.Start, v.recoveryPoint = v.found.bounds(v.manifest, v.recoveryPoint)
	if v.manifest != nil && v.topicID.IsZero() {
		v.topicID = v.manifest.TopicID
	}
	for _, offset := range v.found.snapshots {
		name := offsetName(offset, producersSuffix)
		if _, err := v.log.folder.readProducers(name); errors.Is(err, sealed.ErrBroken) {
			v.notice("%s is damaged; the log takes its place", name)
		} else if err != nil {
			return err
		}
	}
	return nil
}

// chooseFiles lists, in order, the segments that make up the log.
func (v *survey) chooseFiles() {
	byBase := map[int64]surveyedFile{}
	for _, f := range v.found.segments {
		byBase[f.base] = surveyedFile{segmentFile: f, name: offsetName(f.base, logSuffix)}
	}
	for _, w := range v.found.swaps {
		if v.manifest == nil {
			v.damage(swapName(w.base, w.number), 0,
				"compaction was interrupted, and the manifest that tells where is lost")
		}
		if v.manifest == nil || w.number == v.manifest.Cleaning.Swaps {
			byBase[w.base] = surveyedFile{segmentFile: w.segmentFile, name: swapName(w.base, w.number)}
		}
	}
	describedEnd := int64(0)
	if v.manifest != nil && len(v.manifest.segments) > 0 {
		describedEnd = v.manifest.End
		for i := range v.manifest.segments {
			described := &v.manifest.segments[i]
			f, present := byBase[described.Summary.Base]
			f.base, f.described, f.missing = described.Summary.Base, described, !present
			byBase[f.base] = f
		}
	}
	for _, f := range byBase {
		if f.described == nil && f.base < describedEnd {
			v.obsolete = append(v.obsolete, f.base)
		} else {
			v.files = append(v.files, f)
		}
	}
	slices.SortFunc(v.files, func(a, b surveyedFile) int { return cmp.Compare(a.base, b.base) })
	for len(v.files) > 0 && v.isBelowStart(v.files) {
		v.obsolete, v.files = append(v.obsolete, v.files[0].base), v.files[1:]
	}
}

func (v *survey) isBelowStart(files []surveyedFile) bool {
	first := files[0]
	return len(files) > 1 && files[1].base <= v.Start || first.missing && v.manifest.End <= v.Start
}

// Identity returns the node and the cluster that the directories belong to.
func (o *Offline) Identity() (nodeID int32, clusterID string) {
	return o.store.dirs[0].identity.nodeID, o.store.ClusterID()
}

// Stored returns the topic id of every partition that has files.
func (o *Offline) Stored() map[protocol.TopicPartition]protocol.UUID { return o.store.Stored() }
