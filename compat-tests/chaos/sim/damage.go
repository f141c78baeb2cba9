package sim

import (
	"bytes"
	"errors"
	"fmt"
	"math/rand/v2"
	"path"
	"strings"

	"github.com/klamm-io/klamm/protocol/record"
	"github.com/klamm-io/klamm/storage"
	"github.com/klamm-io/klamm/storage/vfs"
)

// metadataLog is a voter's Raft log.
const metadataLog = dataDir + "/raft/metadata.log"

// damagePartitions ends with the repair that the manual prescribes.
func (b *blow) damagePartitions() func() {
	if !b.victim.role.isBroker() {
		return nil
	}
	return b.damage(func(disk vfs.FS) ([]string, error) { return spoilFiles(disk, b.rng) }, repair)
}

// damageMetadata ends with the file moved away, as the manual says.
func (b *blow) damageMetadata() func() {
	if !b.victim.role.isVoter() || len(b.quorum()) == 1 {
		return nil
	}
	return b.damage(func(disk vfs.FS) ([]string, error) {
		data, err := vfs.ReadFile(disk, metadataLog)
		written := len(bytes.TrimRight(data, "\x00"))
		if err != nil || written == 0 {
			return nil, nil // it has just been wiped
		}
		how, err := flipBit(disk, metadataLog, data, b.rng.IntN(written), b.rng)
		return []string{metadataLog, how}, err
	}, func(disk vfs.FS) error {
		if err := disk.Remove(metadataLog); err != nil {
			return nil // it has been wiped since
		}
		return disk.SyncDir(path.Dir(metadataLog)) // or lost power could bring the file back
	})
}

// damage stops or kills the victim, spoils its files and starts it on them. At
// the fault's end an operator mends them.
func (b *blow) damage(spoil func(vfs.FS) (done []string, err error), mend func(vfs.FS) error) func() {
	m := b.victim
	if m.hasBadBlocks || m.beforeStart != nil {
		return nil
	}
	release, ok := b.mayWound(m)
	if !ok {
		return nil
	}
	if b.rng.IntN(2) == 0 {
		b.journal.note("stopping %s, to damage its files", m.host)
		m.stop()
	} else {
		b.journal.note("killing %s, to damage its files", m.host)
		m.crash((*vfs.Mem).Kill)
	}
	m.beforeStart = func() {
		done, err := spoil(m.disk)
		if err != nil {
			panic(err) // the simulation's own mistake
		}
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

func spoilFiles(disk vfs.FS, rng *rand.Rand) (done []string, err error) {
	for range 1 + rng.IntN(3) {
		files := partitionFiles(disk, pick(rng, ".log", ".log", ".log", "index", ".producers", ".manifest"))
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

// partitionFiles lists the files with an ending that are not empty.
func partitionFiles(disk vfs.FS, ending string) (names []string) {
	folders, _ := disk.ReadDir(dataDir) // a wiped disk has none
	for _, folder := range folders {
		if !folder.IsDir() || folder.Name() == "raft" {
			continue
		}
		files, _ := disk.ReadDir(path.Join(dataDir, folder.Name()))
		for _, file := range files {
			if info, err := file.Info(); err == nil && info.Size() > 0 && strings.HasSuffix(file.Name(), ending) {
				names = append(names, path.Join(dataDir, folder.Name(), file.Name()))
			}
		}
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

// repair is `klamm log repair --truncate --yes`.
func repair(disk vfs.FS) error {
	if len(partitionFiles(disk, "")) == 0 {
		return nil // it has been wiped since
	}
	offline, err := storage.OpenOffline(disk, []string{dataDir})
	if err != nil {
		return err
	}
	defer offline.Close()
	for _, partition := range offline.Partitions() {
		report, err := offline.Verify(partition)
		if err == nil {
			err = offline.Repair(report, storage.TruncateAtDamage)
		}
		if err != nil {
			return err
		}
	}
	return nil
}
