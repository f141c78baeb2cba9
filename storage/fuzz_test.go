package storage

import (
	"bufio"
	"encoding/binary"
	"hash/crc32"
	"io"
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/klamm-io/klamm/protocol/record"
	"github.com/klamm-io/klamm/storage/epoch"
	"github.com/klamm-io/klamm/storage/producer"
	"github.com/klamm-io/klamm/storage/sealed"
	"github.com/klamm-io/klamm/storage/vfs"
)

// resealed gives mutated bytes a valid checksum, so that the parser behind it is reached.
func resealed(data []byte) []byte {
	if data = slices.Clone(data); len(data) >= sealed.HeaderBytes {
		binary.BigEndian.PutUint32(data[2:], crc32.Checksum(data[sealed.HeaderBytes:], castagnoli))
	}
	return data
}

// FuzzCheckpoints requires that whatever a parser accepts survives being written again.
func FuzzCheckpoints(f *testing.F) {
	var state producer.State
	state.Apply(transactional(1, 2, 3, "k=v"))
	described := newSegment(0, nil, 0)
	described.note(stamped(0, 0, "k=v"), 0)
	f.Add(encodeSnapshot(f, state.Snapshot()))
	f.Add((&manifest{manifestHeader{End: 1}, epoch.History{{Epoch: 1}}, []manifestSegment{described.describe()}}).encode())
	f.Add(offsetTable{orders: 5, payments: 0}.encode())
	f.Add(identity{1, topicID, "cluster", true}.encode())
	f.Add(encodeTopicID(topicID))
	f.Add(cleanShutdown{BrokerEpoch: 4}.encode())
	f.Fuzz(func(t *testing.T, data []byte) {
		roundTrip(t, data, parseOffsetTable, offsetTable.encode)
		roundTrip(t, data, parseIdentity, identity.encode)
		roundTrip(t, resealed(data), parseManifest, (*manifest).encode)
		roundTrip(t, resealed(data), parseSnapshot, func(s producer.Snapshot) []byte { return encodeSnapshot(t, s) })
		roundTrip(t, resealed(data), parseRepairNote, (*repairNote).encode)
		require.Equal(t, parseCleanShutdown(data).encode(), parseCleanShutdown(parseCleanShutdown(data).encode()).encode())
		if id, ok := parseTopicID(data); ok {
			again, _ := parseTopicID(encodeTopicID(id))
			require.Equal(t, id, again)
		}
		if tp, ok := parsePartitionDir(string(data)); ok {
			stem, _ := parseAsideName(asideName(tp, deleteDirSuffix), deleteDirSuffix)
			require.Equal(t, asideStem(tp), stem)
		}
	})
}

func parseSnapshot(data []byte) (producer.Snapshot, error) {
	state, err := producer.ReadSnapshot(sealed.Decode(data))
	parsed := state.Snapshot()
	parsed.Encode(bufio.NewWriter(io.Discard)) // which puts it in order
	return parsed, err
}

func encodeSnapshot(t testing.TB, s producer.Snapshot) []byte {
	dir := &folder{cache: newFileCache(vfs.NewMem(), 1), path: "."}
	require.NoError(t, dir.writeSealed(snapshotSuffix, s.EncodeForKafka, false))
	require.NoError(t, dir.writeSealed(producersSuffix, s.Encode, false))
	data, err := dir.readFile(producersSuffix)
	require.NoError(t, err)
	return data
}

func roundTrip[T any](t *testing.T, data []byte, parse func([]byte) (T, error), encode func(T) []byte) {
	if parsed, err := parse(data); err == nil {
		again, err := parse(encode(parsed))
		require.NoError(t, err)
		require.Equal(t, parsed, again)
	}
}

// fuzzedLog returns a stopped log with every kind of index entry.
func fuzzedLog(t *testing.T) (f *fixture, contents []string) {
	f = newFixture(t, func(f *fixture) {
		f.cfg.SegmentBytes, f.cfg.SegmentMs, f.cfg.IndexIntervalBytes = 500, math.MaxInt64, 50
	})
	f.putInTransaction(1, 0, "k=aborted")
	for i := range int64(10) {
		f.add(batchOf(record.NoProducer, math.MaxInt64/4+i, "k=v"), AppendOptions{})
		if i == 1 {
			f.endTransaction(1, false)
		}
	}
	f.SetHighWatermark(math.MaxInt64)
	contents = f.contents(ToLastStable)
	f.stop()
	return f, contents
}

func overwrite(position uint16, patch []byte, cut bool) func([]byte) []byte {
	return func(data []byte) []byte {
		at := int(position) % (len(data) + 1)
		rest := data[min(at+len(patch), len(data)):]
		if cut {
			rest = nil
		}
		return slices.Concat(data[:at], patch, rest)
	}
}

// FuzzIndexes requires that no bytes in an index change what a client is told.
func FuzzIndexes(f *testing.F) {
	for which := range uint8(3) {
		f.Add(which, uint16(3), []byte{0xff, 1}, which == 1)
	}
	f.Fuzz(func(t *testing.T, which uint8, position uint16, patch []byte, cut bool) {
		log, contents := fuzzedLog(t)
		log.edit(pathOf(indexNames(0)[which%3]), overwrite(position, patch, cut))
		require.NoError(t, log.start())
		require.Equal(t, contents, log.contents(ToLastStable))
		found, _, err := log.OffsetForTime(math.MaxInt64/4+2, math.MaxInt64)
		require.NoError(t, err)
		require.EqualValues(t, 4, found.Offset)
		require.NoError(t, log.TruncateTo(5))
		require.Equal(t, contents[:3], log.contents(ToLastStable))
	})
}

// FuzzSegments requires that bytes in a synced segment give the right records
// or a storage error, and that a repair then serves only records that were written.
func FuzzSegments(f *testing.F) {
	f.Add(uint16(7), []byte{1}, false)
	f.Add(uint16(90), []byte{0xff, 0xff}, false)
	f.Add(uint16(200), []byte{}, true)
	f.Fuzz(func(t *testing.T, position uint16, patch []byte, cut bool) {
		log, _ := fuzzedLog(t)
		require.NoError(t, log.start())
		contents := log.contents(ToEnd)
		log.stop()
		log.edit(segmentPath(0), overwrite(position, patch, cut))
		err := log.startAndRead()
		if err == nil {
			require.Equal(t, contents, log.contents(ToEnd))
			return
		}
		require.ErrorIs(t, err, kerr.KafkaStorageError)
		log.stop()
		log.inspect(log.mem, func(offline *Offline, report *Report) { require.NoError(t, offline.Repair(report, KeepIntact)) })
		require.NoError(t, log.start())
		isMarker := func(text string) bool { return strings.HasSuffix(text, ":marker") } // a repair may move one
		require.Subset(t, contents, slices.DeleteFunc(log.contents(ToEnd), isMarker))
		require.NotContains(t, log.contents(ToLastStable), "0:k=aborted")
	})
}
