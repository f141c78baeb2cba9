package quorum

import (
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/twmb/franz-go/pkg/kbin"
	"go.etcd.io/raft/v3/raftpb"
)

var errMalformed = errors.New("malformed data")

func appendUint64(dst []byte, value uint64) []byte { return kbin.AppendInt64(dst, int64(value)) }

func readUint64(r *kbin.Reader) uint64 { return uint64(r.Int64()) }

func appendRaftIDs(dst []byte, ids []uint64) []byte {
	dst = kbin.AppendArrayLen(dst, len(ids))
	for _, id := range ids {
		dst = appendUint64(dst, id)
	}
	return dst
}

func readRaftIDs(r *kbin.Reader) (ids []uint64) {
	for count := r.ArrayLen(); count > 0 && r.Ok(); count-- {
		ids = append(ids, readUint64(r))
	}
	return ids
}

func appendAddresses(dst []byte, addresses map[int32]string) []byte {
	dst = kbin.AppendArrayLen(dst, len(addresses))
	for _, id := range slices.Sorted(maps.Keys(addresses)) {
		dst = kbin.AppendCompactString(kbin.AppendInt32(dst, id), addresses[id])
	}
	return dst
}

func readAddresses(r *kbin.Reader) (addresses map[int32]string) {
	for count := r.ArrayLen(); count > 0 && r.Ok(); count-- {
		if addresses == nil {
			addresses = map[int32]string{}
		}
		id := r.Int32()
		addresses[id] = r.CompactString()
	}
	return addresses
}

func appendCluster(dst []byte, c cluster) []byte {
	return kbin.AppendUuid(kbin.AppendCompactString(dst, c.id), c.founding)
}

func readCluster(r *kbin.Reader) cluster {
	return cluster{id: r.CompactString(), founding: r.Uuid()}
}

func appendEntries(dst []byte, entries []*raftpb.Entry) []byte {
	dst = kbin.AppendArrayLen(dst, len(entries))
	for _, e := range entries {
		dst = appendUint64(dst, e.GetIndex())
		dst = appendUint64(dst, e.GetTerm())
		dst = kbin.AppendInt8(dst, int8(e.GetType()))
		dst = kbin.AppendBytes(dst, e.GetData())
	}
	return dst
}

func readEntries(r *kbin.Reader) (entries []*raftpb.Entry) {
	for count := r.ArrayLen(); count > 0 && r.Ok(); count-- {
		entries = append(entries, &raftpb.Entry{
			Index: new(readUint64(r)),
			Term:  new(readUint64(r)),
			Type:  raftpb.EntryType(r.Int8()).Enum(),
			Data:  r.Bytes(),
		})
	}
	return entries
}

// hasData reports whether an entry is for the Machine, rather than for Raft.
func hasData(e *raftpb.Entry) bool {
	return e.GetType() == raftpb.EntryNormal && len(e.GetData()) > 0
}

const snapshotVersion = 1

// snapshotData is the content of a Raft snapshot.
type snapshotData struct {
	cluster     cluster
	votersIndex uint64 // of the last change of members
	machine     []byte
}

func (s snapshotData) encode() []byte {
	dst := appendCluster([]byte{snapshotVersion}, s.cluster)
	return append(appendUint64(dst, s.votersIndex), s.machine...)
}

func decodeSnapshotData(data []byte) (snapshotData, error) {
	r := kbin.Reader{Src: data}
	if version := uint8(r.Int8()); version > snapshotVersion {
		return snapshotData{}, newerFormatError("a metadata snapshot", uint32(version))
	}
	s := snapshotData{cluster: readCluster(&r), votersIndex: readUint64(&r)}
	s.machine = r.Src
	if !r.Ok() {
		return snapshotData{}, fmt.Errorf("a metadata snapshot: %w", errMalformed)
	}
	return s, nil
}

func newerFormatError(what string, version uint32) error {
	return fmt.Errorf("%s has format version %d, from a newer release of Klamm; run that release", what, version)
}
