package storage

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"slices"
	"strconv"
	"strings"

	"go.uber.org/zap"

	"github.com/klamm-io/klamm/protocol"
	"github.com/klamm-io/klamm/storage/vfs"
)

// offsetTable is the content of one of a log directory's checkpoint files.
type offsetTable map[protocol.TopicPartition]int64

func (t offsetTable) encode() []byte {
	text := fmt.Appendf(nil, "0\n%d\n", len(t))
	for _, tp := range slices.SortedFunc(maps.Keys(t), protocol.TopicPartition.Compare) {
		text = fmt.Appendf(text, "%s %d %d\n", tp.Topic, tp.Partition, t[tp])
	}
	return text
}

func parseOffsetTable(data []byte) (offsetTable, error) {
	lines := strings.Split(string(data), "\n")
	if len(lines) < 3 || lines[0] != "0" || lines[1] != strconv.Itoa(len(lines)-3) || lines[len(lines)-1] != "" {
		return nil, errors.New("the version or the count of entries is wrong")
	}
	table := offsetTable{}
	for i, line := range lines[2 : len(lines)-1] {
		topic, rest, _ := strings.Cut(line, " ")
		partitionText, offsetText, _ := strings.Cut(rest, " ")
		tp, ok := parsePartitionDir(topic + "-" + partitionText)
		offset, err := strconv.ParseUint(offsetText, 10, 62)
		if !ok || tp.Topic != topic || err != nil {
			return nil, fmt.Errorf("line %d is not a topic, a partition and an offset", i+3)
		}
		table[tp] = int64(offset)
	}
	return table, nil
}

// checkpointFile remembers what a file holds, so that it is rewritten only for a change.
type checkpointFile struct {
	name    string
	written offsetTable
}

// read treats a damaged file as empty, which is safe but proves less.
func (c *checkpointFile) read(d *logDir) (intact bool, err error) {
	path := d.join(c.name)
	data, err := vfs.ReadFile(d.store.fs, path)
	if errors.Is(err, fs.ErrNotExist) {
		return true, nil
	}
	if err != nil {
		return false, err
	}
	if c.written, err = parseOffsetTable(data); err != nil {
		d.store.logger.Warn("ignoring a damaged checkpoint file", zap.String("file", path), zap.Error(err))
	}
	return err == nil, nil
}

func (c *checkpointFile) write(d *logDir, table offsetTable) error {
	if err := d.err(); err != nil || maps.Equal(table, c.written) {
		return err
	}
	if err := d.replace(d.join(c.name), table.encode()); err != nil {
		return d.writeFailed(err)
	}
	c.written = table
	return nil
}

// writeCheckpoints brings all of the directory's checkpoint files up to date.
func (d *logDir) writeCheckpoints() error {
	d.turn.Take()
	defer d.turn.Give()
	return errors.Join(d.writeRecoveryPoints(), d.writeHighWatermarks(), d.writeCopies())
}

// collect returns the offsets of those logs for which value reports one.
func (d *logDir) collect(value func(*Log) (int64, bool)) offsetTable {
	table := offsetTable{}
	for _, l := range d.store.logsIn(d) {
		if offset, ok := value(l); ok {
			table[l.tp] = offset
		}
	}
	return table
}

func (d *logDir) writeRecoveryPoints() error {
	return d.recoveryPoints.write(d, d.collect(func(l *Log) (int64, bool) {
		listed := l.syncer.isFolderDurable.Load()
		return l.syncer.recoveryPoint.Load(), listed
	}))
}

func (d *logDir) writeHighWatermarks() error {
	d.highWatermarksMoved.Store(false)
	err := d.highWatermarks.write(d, d.collect(func(l *Log) (int64, bool) {
		offset := l.highWatermark.Load()
		if !l.loaded.Load() {
			// Recovery may find less, and one rewrite then serves all such logs.
			offset = min(offset, l.syncer.recoveryPoint.Load())
		}
		return offset, offset > 0
	}))
	if err != nil {
		d.highWatermarksMoved.Store(true)
	}
	return err
}

// writeCopies writes the files that repeat what each partition's own directory says.
func (d *logDir) writeCopies() error {
	starts := d.collect(func(l *Log) (int64, bool) {
		offset := d.logStarts.written[l.tp]
		if l.loaded.Load() {
			offset = l.Offsets().Start
		}
		return offset, offset > 0
	})
	cleaned := d.collect(func(l *Log) (int64, bool) {
		offset := d.cleanedOffsets.written[l.tp]
		if l.loaded.Load() {
			l.mu.Lock()
			defer l.mu.Unlock()
			offset = l.mu.cleaner.progress.CleanedOffset
		}
		return offset, offset > 0
	})
	return errors.Join(d.logStarts.write(d, starts), d.cleanedOffsets.write(d, cleaned))
}

// lowerRecoveryPoint makes sure that the file claims no more than offset for a
// log whose own recovery point has already been lowered.
func (d *logDir) lowerRecoveryPoint(tp protocol.TopicPartition, offset int64) error {
	d.turn.Take()
	defer d.turn.Give()
	if d.recoveryPoints.written[tp] <= offset {
		return nil
	}
	return d.writeRecoveryPoints()
}

// lowerHighWatermark keeps a checkpointed high watermark that lies beyond the
// log end from later vouching for other records. On a full disk the next
// periodic checkpoint does it.
func (l *Log) lowerHighWatermark() {
	d, end := l.dir, l.Offsets().End
	d.turn.Take()
	defer d.turn.Give()
	if d.highWatermarks.written[l.tp] > end {
		_ = d.writeHighWatermarks()
	}
}
