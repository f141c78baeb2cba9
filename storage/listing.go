package storage

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"strings"

	"github.com/klamm-io/klamm/protocol"
)

// listing is a partition's directory, sorted by kind. Offsets ascend.
type listing struct {
	segments  []segmentFile
	snapshots []int64
	starts    []int64
	swaps     []swap
	indexes   map[string]bool
	// leftovers belong to work that a crash cut short.
	leftovers   []string
	hasManifest bool
	hasDamage   bool
	hasRepair   bool
}

type segmentFile struct {
	base, size, modifiedMs int64
}

// swap is a compacted segment that is complete but not yet in place.
type swap struct {
	segmentFile
	number int64
}

func (d *folder) list() (*listing, error) {
	entries, err := d.cache.fs.ReadDir(d.join(""))
	if err != nil {
		return nil, err
	}
	found := &listing{indexes: map[string]bool{}}
	for _, entry := range entries {
		if err := found.add(entry); err != nil {
			return nil, err
		}
	}
	return found, nil
}

func (found *listing) add(entry fs.DirEntry) error {
	name := entry.Name()
	offset, suffix, named := parseOffsetName(name)
	number, rest, numbered := parseOffsetName(strings.TrimPrefix(suffix, "."))
	switch {
	case name == manifestName:
		found.hasManifest = true
	case name == damageName:
		found.hasDamage = true
	case name == repairName:
		found.hasRepair = true
	case !named || offset > maxOffset:
	case suffix == logSuffix || numbered && rest == swapSuffix:
		info, err := entry.Info()
		if err != nil {
			return err
		}
		file := segmentFile{offset, info.Size(), info.ModTime().UnixMilli()}
		if numbered {
			found.swaps = append(found.swaps, swap{file, number})
		} else {
			found.segments = append(found.segments, file)
		}
	case suffix == offsetIndexSuffix || suffix == timeIndexSuffix || suffix == abortIndexSuffix:
		found.indexes[name] = true
	case suffix == producersSuffix:
		found.snapshots = append(found.snapshots, offset)
	case suffix == startSuffix:
		found.starts = append(found.starts, offset)
	case strings.HasSuffix(suffix, cleanedSuffix) || strings.HasSuffix(suffix, deletedSuffix):
		found.leftovers = append(found.leftovers, name)
	}
	return nil
}

// bounds returns the log start, and how far the log is known to have been
// synced, given the manifest if there is one and the directory's recovery point.
func (found *listing) bounds(m *manifest, recoveryPoint int64) (start, synced int64) {
	if n := len(found.starts); n > 0 {
		start = found.starts[n-1]
	}
	if m != nil {
		return max(start, m.Start), max(recoveryPoint, m.End)
	}
	if n := len(found.snapshots); n > 0 {
		// A snapshot is written only after the records below it are synced.
		recoveryPoint = max(recoveryPoint, found.snapshots[n-1])
	}
	return start, recoveryPoint
}

// readManifest returns nil if there is none.
func (d *folder) readManifest(found *listing) (*manifest, error) {
	if !found.hasManifest {
		return nil, nil
	}
	data, err := d.readFile(manifestName)
	if err != nil {
		return nil, err
	}
	m, err := parseManifest(data)
	if err != nil {
		return nil, fmt.Errorf("cannot read %s: %w", d.join(manifestName), err)
	}
	return m, nil
}

const topicIDPrefix = "version: 0\ntopic_id: "

func encodeTopicID(id protocol.UUID) []byte { return []byte(topicIDPrefix + id.String()) }

func parseTopicID(data []byte) (protocol.UUID, bool) {
	text, ok := bytes.CutPrefix(bytes.TrimSpace(data), []byte(topicIDPrefix))
	id, err := protocol.ParseUUID(string(text))
	return id, ok && err == nil
}

// topicID returns the zero id if partition.metadata is missing or damaged.
func (d *folder) topicID() (protocol.UUID, error) {
	data, err := d.readFile(topicIDName)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return protocol.UUID{}, err
	}
	if id, ok := parseTopicID(data); ok {
		return id, nil
	}
	return protocol.UUID{}, nil
}
