package storage

import (
	"math"
	"slices"

	"go.uber.org/zap"

	"github.com/klamm-io/klamm/protocol/record"
	"github.com/klamm-io/klamm/storage/vfs"
)

// Above the recovery point, nothing says whether a batch was acknowledged. So a
// flaw there is judged by whether a crash could have made it:
//
//   - A killed process leaves the front part of its last write.
//   - Lost power also leaves files short or missing, and sectors unwritten, which
//     read as zeros. Intact batches can follow, but none of them was synced, since
//     a sync would have filled the hole.
//
// Neither changes a byte to anything but zero. A batch that is all there and
// wrong, or nonsense with intact batches behind it, is therefore damage. Damage
// can also look like a crash, so whatever is cut is kept beside the log.

// sectorBytes is the least that a disk writes or loses at once.
const sectorBytes = 512

type flawKind uint8

const (
	damaged flawKind = iota
	// cutShort bytes hold no whole batch.
	cutShort
	// hole has an unwritten sector.
	hole
)

// flawSite is a place in a segment file where the next batch should be, and is not.
type flawSite struct {
	file           *file
	position, size int64
	// offset is where the batches before it end.
	offset int64
	// isNewest says that no segment follows the file.
	isNewest bool
}

func (f flawSite) kind() (flawKind, error) {
	size := min(f.size, math.MaxInt32)
	if size-f.position < record.HeaderSize {
		return cutShort, nil
	}
	scan := newScanner(f.file, f.position, size, f.offset, true)
	defer scan.close()
	data, err := scan.read(f.position, record.HeaderSize)
	if err != nil {
		return damaged, err
	}
	header := record.Batch(slices.Clone(data))
	isFramed := header.Magic() == 2 && header.Size() >= record.HeaderSize
	isWhole, extent := isFramed && int64(header.Size()) <= size-f.position, int64(record.HeaderSize)
	if isWhole {
		extent = int64(header.Size())
	}
	if found, err := f.hasHole(scan, extent); found || err != nil {
		return hole, err
	}
	if isWhole {
		return damaged, nil
	}

	scan.endOffset = f.offset + 2*math.MaxInt32
	next, _, err := nextCandidate(scan, f.offset)
	if err != nil {
		return damaged, err
	}
	if next != nil {
		size = next.position
	}
	// The checksum covers neither the length nor the magic byte.
	if intact, err := scan.isOneBatch(f.position, size); intact || err != nil {
		return damaged, err
	}
	// Inside a batch that is cut short, what looks intact is a record's value.
	isNext := isFramed && f.offset <= header.BaseOffset() && header.BaseOffset() < scan.endOffset
	if isNext || next == nil && f.isNewest {
		return cutShort, nil
	}
	return damaged, nil
}

// hasHole looks for an unwritten sector among those that so many bytes touch. The
// first may have been written when the file ended at this position.
func (f flawSite) hasHole(scan *scanner, bytes int64) (bool, error) {
	const offsetBytes = 8
	for at := f.position; at < f.position+bytes; {
		sector, err := scan.read(at, min(sectorBytes-at%sectorBytes, scan.limit-at))
		if err != nil {
			return false, err
		}
		// An offset has leading zeros of its own.
		isOffset := at == f.position && len(sector) <= offsetBytes && f.offset>>(8*(offsetBytes-len(sector))) == 0
		if !isOffset && !slices.ContainsFunc(sector, func(b byte) bool { return b != 0 }) {
			return true, nil
		}
		at += int64(len(sector))
	}
	return false, nil
}

// cutTornTail ends the log at a flaw above the recovery point, or returns the
// flaw if it is damage. It is given the size of the active segment's file, and
// the files after that.
func (r *recovery) cutTornTail(flaw error, activeBytes int64, later []segmentFile) (err error) {
	s, kind := r.mu.segments.active(), cutShort
	if s != nil {
		if kind, err = (flawSite{s.log, s.Size, activeBytes, r.mu.end, len(later) == 0}).kind(); err != nil {
			return err
		}
	}
	if kind == damaged {
		return flaw
	}
	r.logger().Warn("cutting off records that were not completely written; they are kept in *"+droppedSuffix+" files",
		zap.Int64("offset", r.mu.end), zap.String("dir", r.folder.join("")), zap.Error(flaw))
	if err := r.dropSegments(later); err != nil {
		return err
	}
	if s == nil || activeBytes <= s.Size {
		return nil
	}
	err = r.folder.saveDropped(s.log, s.Base, byteRange{from: s.Size, to: activeBytes})
	if vfs.IsNoSpace(err) && kind == cutShort {
		// A full disk tears writes, and only a log in service can make room.
		r.logger().Warn("there is no room to keep the part of a batch that is cut off", zap.Error(err))
	} else if err != nil {
		return err
	}
	return inOrder(r.folder.sync, func() error { return s.log.cut(s.Size) })
}

// dropSegments durably takes the files behind a torn write out of the log. If the process dies
// meanwhile, a marker has the next start sync the folder, so that none can come back among new records.
func (r *recovery) dropSegments(later []segmentFile) error {
	if len(later) == 0 {
		return nil
	}
	marker := offsetName(later[0].base, logSuffix) + cuttingSuffix
	_ = r.folder.writeFile(marker, nil, false) // a shortage must not prevent the cut
	for _, f := range slices.Backward(later) {
		if f.size > 0 {
			if err := r.folder.dropFile(r.folder.file(offsetName(f.base, logSuffix)), f.base); err != nil {
				return err
			}
		}
		r.obsolete = append(r.obsolete, f.base)
	}
	if err := r.removeObsolete(); err != nil {
		return err
	}
	r.obsolete = nil
	return r.folder.remove(marker)
}
