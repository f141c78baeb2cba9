package storage

import (
	"errors"
	"fmt"
	"io/fs"

	"github.com/klamm-io/klamm/protocol/record"
)

// droppedSuffix marks bytes that recovery or a repair took out of the log. They
// are kept until an operator deletes them.
const droppedSuffix = ".dropped"

// byteRange is a part of a segment file.
type byteRange struct {
	from, to int64
	// afterLoss says that records are missing somewhere before it.
	afterLoss bool
	// marker, in an empty range, is a batch that a repair puts there.
	marker record.Batch
}

// droppedName returns a name that is not in use, for bytes from a position in a segment.
func (d *folder) droppedName(base, position int64) (string, error) {
	for tag := nowMs(); ; tag++ {
		name := fmt.Sprintf("%s.%d.%d%s", offsetName(base, logSuffix), tag, position, droppedSuffix)
		if _, err := d.cache.fs.Stat(d.join(name)); errors.Is(err, fs.ErrNotExist) {
			return name, nil
		} else if err != nil {
			return "", err
		}
	}
}

// dropFile takes a whole segment file out of the log.
func (d *folder) dropFile(source *file, base int64) error {
	name, err := d.droppedName(base, 0)
	if err != nil {
		return err
	}
	return source.rename(name)
}

// saveDropped copies bytes that are about to leave a segment.
func (d *folder) saveDropped(source *file, base int64, r byteRange) error {
	name, err := d.droppedName(base, r.from)
	if err != nil {
		return err
	}
	return d.copyRanges(source, name, r)
}

// copyRanges makes a synced file of the ranges, or else none.
func (d *folder) copyRanges(source *file, name string, ranges ...byteRange) (err error) {
	target, err := d.create(name)
	if err != nil {
		return err
	}
	defer func() {
		if target.invalidate(); err != nil {
			err = errors.Join(err, d.remove(name))
		}
	}()
	buffer, written := make([]byte, scanChunkBytes), int64(0)
	write := func(data []byte) error {
		written += int64(len(data))
		return target.writeAt(data, written-int64(len(data)))
	}
	for _, r := range ranges {
		if r.marker != nil {
			err = write(r.marker)
		}
		for at := r.from; at < r.to && err == nil; at += scanChunkBytes {
			chunk := buffer[:min(r.to-at, scanChunkBytes)]
			if err = source.readAt(chunk, at); err == nil {
				err = write(chunk)
			}
		}
		if err != nil {
			return err
		}
	}
	return target.sync()
}
