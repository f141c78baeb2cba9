package sim

import (
	"bytes"
	"errors"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/klamm-io/klamm/replica/control/quorum"
	"github.com/klamm-io/klamm/storage/vfs"
)

// mishap is a mistake with a node's files that leaves each of them well formed: a
// disk that is not mounted, or a backup that is put back. Unlike damage it excuses
// nothing. The auditor goes on, and the node either copes by itself or refuses to
// start. Only a refusal brings the operator. The machine's mutex guards it.
type mishap struct {
	// remedy is what the operator does after a refusal. Nil means that none may come.
	remedy func(vfs.FS)
	// isHeld keeps the operator away, and other faults off the files.
	isHeld           bool
	hasRefused, isOK bool
}

// explains reports whether a process may have ended for that cause.
func (h *mishap) explains(cause error) bool {
	if h == nil || h.remedy == nil || h.isOK || !isRefusal(cause) {
		return false
	}
	h.hasRefused = true
	return true
}

// isRefusal recognizes a start that failed over the metadata log.
func isRefusal(cause error) bool {
	return errors.Is(cause, quorum.ErrWentBack) || errors.Is(cause, quorum.ErrDamaged) || errors.Is(cause, quorum.ErrMajorityLost)
}

func (h *mishap) survived() {
	if h != nil {
		h.isOK = true
	}
}

func (m *machine) remedyLocked() {
	if h := m.mishap; h != nil && !h.isHeld && h.hasRefused && !h.isOK {
		m.cluster.journal.note("the operator attends to %s", m.host)
		h.remedy(m.disk)
		m.mishap = nil
	}
}

// isTamperedWith reports whether a fault is still at work on the machine's files.
func (m *machine) isTamperedWith() (is bool) {
	m.locked(func() {
		if h := m.mishap; h != nil && h.isOK && !h.isHeld {
			m.mishap = nil
		}
		is = m.hasBadBlocks || m.beforeStart != nil || m.mishap != nil
	})
	return is
}

// mishandle stops or kills the victim and starts it on what change leaves. change
// returns what it did, or "" if it found nothing to do, and the mishap's remedy.
func (b *blow) mishandle(change func(vfs.FS) (done string, remedy func(vfs.FS))) func() {
	m, h := b.victim, &mishap{isHeld: true}
	if m.isTamperedWith() {
		return nil
	}
	release, ok := b.mayWound(m)
	if !ok {
		return nil
	}
	b.halt("mishandle its files")
	m.beforeStart = func() {
		writeBack(m.disk)
		var done string
		if done, h.remedy = change(m.disk); done != "" {
			m.mishap = h
			b.fired(m.host, done)
		}
	}
	return func() {
		m.locked(func() { h.isHeld, m.beforeStart = false, nil })
		release()
	}
}

// takeMetadataBack changes a voter's raft/ directory. If the node then refuses to
// start, a sole voter gets the right one back, and any other has its log removed.
func (b *blow) takeMetadataBack(change func(disk vfs.FS, metadataLog string) (done string)) func() {
	m := b.victim
	if !m.role.isVoter() {
		return nil
	}
	return b.mishandle(func(disk vfs.FS) (string, func(vfs.FS)) {
		name := b.metadataLog(disk)
		if m.lostPower || !exists(disk, name) {
			return "", nil // nothing on the disk need know how long the log was
		}
		right := copyOf(disk, path.Dir(name))
		return change(disk, name), func(disk vfs.FS) {
			if m.isSoleVoter() {
				right.restore(disk, path.Dir(name))
			} else {
				must(b.removeMetadataLog(disk))
			}
		}
	})
}

func (b *blow) shortenMetadata() func() {
	return b.takeMetadataBack(func(disk vfs.FS, name string) string {
		data, err := vfs.ReadFile(disk, name)
		must(err)
		written := len(bytes.TrimRight(data, "\x00"))
		if written == 0 {
			return ""
		}
		size := written - 1 - b.rng.IntN(min(written, pick(b.rng, 50, 500, written)))
		must(changeFile(disk, name, func(file vfs.File) error { return file.Truncate(int64(size)) }))
		return fmt.Sprintf("%s cut from %d to %d", name, written, size)
	})
}

func (b *blow) restoreMetadata() func() {
	return b.takeMetadataBack(func(disk vfs.FS, name string) string { return b.restore(disk, path.Dir(name)) })
}

// restore puts back the roots from one of the victim's backups, if any differs.
func (b *blow) restore(disk vfs.FS, roots ...string) (done string) {
	older := slices.DeleteFunc(slices.Clone(b.victim.backups), func(from backup) bool {
		return !from.differs(disk, roots[0])
	})
	if len(older) == 0 {
		return ""
	}
	from := pick(b.rng, older...)
	for _, root := range roots {
		from.restore(disk, root)
	}
	return fmt.Sprintf("%s as of %.3f", strings.Join(roots, " and "), from.takenAt.Sub(b.journal.began).Seconds())
}

// restoreFile takes back one file, or a partition's directory. That can look like
// damage, so it ends with a repair.
func (b *blow) restoreFile() func() {
	if !b.victim.role.isBroker() {
		return nil
	}
	return b.damage(func(disk vfs.FS) ([]string, error) {
		names := slices.Sorted(maps.Keys(copyOf(disk, b.scenario.logDirs...).files))
		b.rng.Shuffle(len(names), func(i, j int) { names[i], names[j] = names[j], names[i] })
		for _, name := range names {
			if isInPartition(name) && b.rng.IntN(3) == 0 {
				name = path.Dir(name)
			}
			if path.Base(path.Dir(name)) == raftDir {
				continue
			}
			if done := b.restore(disk, name); done != "" {
				return []string{done}, nil
			}
		}
		return nil, nil
	}, b.repair)
}

// restoreDirs takes back one log directory or all. Nothing on a voter's disk need
// then tell it what it has forgotten, so the other voters must know.
func (b *blow) restoreDirs() func() {
	m := b.victim
	if m.isSoleVoter() {
		return nil
	}
	dirs := pick(b.rng, b.scenario.logDirs, []string{pick(b.rng, b.scenario.logDirs...)})
	return b.mishandle(func(disk vfs.FS) (string, func(vfs.FS)) {
		if m.role.isVoter() && !b.otherVotersKnowAll() {
			return "", nil
		}
		return b.restore(disk, dirs...), nil
	})
}

func (b *blow) otherVotersKnowAll() bool {
	var indexes []uint64
	for _, m := range b.quorum() {
		if m == b.victim {
			continue
		}
		n := m.node()
		if n == nil {
			return false
		}
		indexes = append(indexes, n.Audit().Image().Index())
	}
	return slices.Min(indexes) >= max(slices.Max(indexes), b.newest.Load().Index())
}

// unmount starts the victim without one of its disks, and at its end restarts it
// with that disk back. Meanwhile the node finds an empty mount point, or none.
// What it leaves there is hidden by the disk, until that is away again.
func (b *blow) unmount() func() {
	m, dir := b.victim, pick(b.rng, b.scenario.logDirs...)
	if m.isSoleVoter() && len(m.logDirs) == 1 {
		return nil // it would be a new node, and found a new cluster
	}
	away, hidden := dir+".away", dir+".hidden"
	end := b.mishandle(func(disk vfs.FS) (string, func(vfs.FS)) {
		if !exists(disk, dir) {
			return "", nil
		}
		exchange(disk, dir, away, hidden)
		m.bareDir, m.bareStarts = dir, 0
		if b.rng.IntN(2) == 0 {
			must(disk.MkdirAll(dir))
		}
		return dir, func(vfs.FS) {} // the disk is back by then
	})
	if end == nil {
		return nil
	}
	return func() {
		var isAway bool
		m.locked(func() { isAway = exists(m.disk, away) }) // unless it never left, or has been wiped
		if end(); !isAway {
			return
		}
		b.halt("mount " + dir + " again")
		m.beforeStart = func() {
			if exists(m.disk, away) {
				exchange(m.disk, dir, hidden, away)
			}
			m.mishap, m.bareDir = nil, ""
		}
	}
}

// exchange moves dir to out, and in to its place.
func exchange(disk vfs.FS, dir, out, in string) {
	if exists(disk, dir) {
		must(disk.Rename(dir, out))
	}
	if exists(disk, in) {
		must(disk.Rename(in, dir))
	}
	writeBack(disk)
}

// reorderDirs lasts: the order of log.dirs means nothing.
func (b *blow) reorderDirs() func() {
	slices.Reverse(b.victim.logDirs)
	b.fired(b.victim.host)
	b.halt("start it with log.dirs=" + strings.Join(b.victim.logDirs, ","))
	return func() {}
}
