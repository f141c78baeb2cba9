package sim

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"math/rand/v2"
	"path"
	"strings"

	"github.com/klamm-io/klamm/protocol/record"
	"github.com/klamm-io/klamm/storage"
	"github.com/klamm-io/klamm/storage/vfs"
)

// damagePartitions ends with the repair that the manual prescribes.
func (b *blow) damagePartitions() func() {
	if !b.victim.role.isBroker() {
		return nil
	}
	return b.damage(func(disk vfs.FS) ([]string, error) { return spoilFiles(disk, b.scenario.logDirs, b.rng) }, b.repair)
}

// damageMetadata ends with the file moved away, as the manual says.
func (b *blow) damageMetadata() func() {
	if !b.victim.role.isVoter() || b.victim.isSoleVoter() {
		return nil
	}
	return b.damage(func(disk vfs.FS) ([]string, error) {
		metadataLog := b.metadataLog(disk)
		data, err := vfs.ReadFile(disk, metadataLog)
		written := len(bytes.TrimRight(data, "\x00"))
		if err != nil || written == 0 {
			return nil, nil // it has just been wiped
		}
		how, err := flipBit(disk, metadataLog, data, b.rng.IntN(written), b.rng)
		return []string{metadataLog, how}, err
	}, b.removeMetadataLog)
}

func (c *cluster) removeMetadataLog(disk vfs.FS) error {
	name := c.metadataLog(disk)
	if err := disk.Remove(name); err != nil {
		return nil // it has been wiped since
	}
	return disk.SyncDir(path.Dir(name)) // or lost power could bring the file back
}

// metadataLog returns the name of a voter's Raft log, which is in one of its directories.
func (c *cluster) metadataLog(disk vfs.FS) (name string) {
	for _, dir := range c.scenario.logDirs {
		if name = path.Join(dir, raftDir, "metadata.log"); exists(disk, name) {
			break
		}
	}
	return name
}

// halt stops or kills the victim.
func (b *blow) halt(purpose string) {
	if m := b.victim; b.rng.IntN(2) == 0 {
		b.journal.note("stopping %s, to %s", m.host, purpose)
		m.stop()
	} else {
		b.journal.note("killing %s, to %s", m.host, purpose)
		m.crash((*vfs.Mem).Kill)
	}
}

// damage stops or kills the victim, spoils its files and starts it on them. At
// the fault's end an operator mends them.
func (b *blow) damage(spoil func(vfs.FS) (done []string, err error), mend func(vfs.FS) error) func() {
	m := b.victim
	if m.isTamperedWith() {
		return nil
	}
	release, ok := b.mayWound(m)
	if !ok {
		return nil
	}
	b.halt("damage its files")
	m.beforeStart = func() {
		done, err := spoil(m.disk)
		must(err)
		if m.hasBadBlocks = len(done) > 0; m.hasBadBlocks {
			b.fired(append([]string{m.host}, done...)...)
		}
	}
	return func() {
		defer release()
		if m.beforeStart = nil; !m.hasBadBlocks {
			return
		}
		m.locked(func() {
			m.crashLocked((*vfs.Mem).Kill)
			if err := mend(m.disk); err != nil {
				b.journal.report(nodeFailure, "node %d cannot be repaired: %v", m.id, err)
			}
			m.hasBadBlocks = false
		})
	}
}

func spoilFiles(disk vfs.FS, dirs []string, rng *rand.Rand) (done []string, err error) {
	for range 1 + rng.IntN(3) {
		files := partitionFiles(disk, dirs, pick(rng, ".log", ".log", ".log", "index", ".producers", ".manifest", ".journal.0"))
		if len(files) == 0 {
			continue
		}
		name := pick(rng, files...)
		how, err := spoilFile(disk, name, rng)
		if err != nil {
			return nil, err
		}
		done = append(done, name+" "+how)
	}
	return done, nil
}

// partitionFiles lists the files of partitions and journals that have an ending and are not empty.
func partitionFiles(disk vfs.FS, dirs []string, ending string) (names []string) {
	for _, dir := range dirs {
		walk(disk, dir, func(name string, info fs.FileInfo) {
			holdsRecords := isInPartition(name) || strings.Contains(name, ".journal.")
			if info.Size() > 0 && holdsRecords && strings.HasSuffix(name, ending) {
				names = append(names, name)
			}
		})
	}
	return names
}

func spoilFile(disk vfs.FS, name string, rng *rand.Rand) (how string, err error) {
	data, err := vfs.ReadFile(disk, name)
	if err != nil {
		return "", err
	}
	at := rng.IntN(len(data))
	switch rng.IntN(4) {
	case 0:
		return "removed", errors.Join(disk.Remove(name), disk.SyncDir(path.Dir(name)))
	case 1:
		return fmt.Sprint("cut at ", at), changeFile(disk, name, func(file vfs.File) error { return file.Truncate(int64(at)) })
	}
	if strings.HasSuffix(name, ".log") {
		at = underChecksum(data, at)
	}
	return flipBit(disk, name, data, at, rng)
}

func flipBit(disk vfs.FS, name string, data []byte, at int, rng *rand.Rand) (how string, err error) {
	return fmt.Sprint("flipped at ", at), changeFile(disk, name, func(file vfs.File) error {
		_, err := file.WriteAt([]byte{data[at] ^ 1<<rng.IntN(8)}, int64(at))
		return err
	})
}

func changeFile(disk vfs.FS, name string, change func(vfs.File) error) error {
	file, err := disk.Open(name)
	if err != nil {
		return err
	}
	return errors.Join(change(file), file.Sync(), file.Close())
}

// underChecksum moves a position in a segment off a batch's base offset and
// leader epoch, which Kafka's format leaves unprotected.
func underChecksum(segment []byte, at int) int {
	const lengthAt, leaderEpochAt, magicAt = 8, 12, 16
	for rest := segment; ; {
		_, after, err := record.Next(rest)
		within := at - (len(segment) - len(rest))
		switch {
		case err != nil || within < 0:
			return at
		case within < lengthAt || within >= leaderEpochAt && within < magicAt:
			return at - within + magicAt + 1
		}
		rest = after
	}
}

// repair is `klamm log repair --yes`, with or without --truncate.
func (b *blow) repair(disk vfs.FS) error {
	if len(partitionFiles(disk, b.scenario.logDirs, "")) == 0 {
		return nil // it has been wiped since
	}
	if _, err := storage.RepairJournals(disk, b.scenario.logDirs); err != nil {
		return err
	}
	offline, err := storage.OpenOffline(disk, b.scenario.logDirs)
	if err != nil {
		return err
	}
	defer offline.Close()
	mode := pick(b.rng, storage.KeepIntact, storage.TruncateAtDamage)
	b.journal.note("repairing %s, truncating: %t", b.victim.host, mode == storage.TruncateAtDamage)
	for _, partition := range offline.Partitions() {
		report, err := offline.Verify(partition)
		if err == nil {
			err = offline.Repair(report, mode)
		}
		if err != nil {
			return err
		}
	}
	return nil
}
