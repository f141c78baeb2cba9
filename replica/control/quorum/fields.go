package quorum

import (
	"encoding/binary"
	"errors"
	"fmt"
	"maps"
	"slices"

	"go.etcd.io/raft/v3/raftpb"

	"github.com/klamm-io/klamm/protocol/codec"
)

var errMalformed = errors.New("malformed data")

// All that the quorum stores and sends is in the codec.Control encoding, apart from
// Raft's own messages. These are the structures that several formats share.

func encode(fields func(*codec.Codec)) []byte { return codec.Control.Append(nil, fields) }

func decode(data []byte, fields func(*codec.Codec)) error { return codec.Control.Read(data, fields) }

func appendUint64(dst []byte, value uint64) []byte { return binary.BigEndian.AppendUint64(dst, value) }

// versionField refuses a version above the one that this release writes.
func versionField(c *codec.Codec, what string, newest uint8) {
	version := newest
	if codec.Int8(c, &version); version > newest {
		c.Fail(newerFormatError(what, uint32(version)))
	}
}

func clusterFields(c *codec.Codec, named *cluster) {
	codec.String(c, &named.id)
	codec.UUID(c, &named.founding)
}

// addressesField is a list of node ids, each with its address.
func addressesField(c *codec.Codec, addresses *map[int32]string) {
	ids := slices.Sorted(maps.Keys(*addresses))
	codec.List(c, &ids, func(c *codec.Codec, id *int32) {
		address := (*addresses)[*id]
		codec.Int32(c, id)
		if codec.String(c, &address); c.IsReading() {
			if *addresses == nil {
				*addresses = map[int32]string{}
			}
			(*addresses)[*id] = address
		}
	})
}

// entryFields leaves the data of an entry that it reads pointing into the input.
func entryFields(c *codec.Codec, e **raftpb.Entry) {
	index, term, kind, data := (*e).GetIndex(), (*e).GetTerm(), int8((*e).GetType()), (*e).GetData()
	codec.Int64(c, &index)
	codec.Int64(c, &term)
	codec.Int8(c, &kind)
	if codec.SharedBytes(c, &data); c.IsReading() {
		*e = &raftpb.Entry{Index: new(index), Term: new(term), Type: raftpb.EntryType(kind).Enum(), Data: data}
	}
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

func (s *snapshotData) fields(c *codec.Codec) {
	versionField(c, "a metadata snapshot", snapshotVersion)
	clusterFields(c, &s.cluster)
	codec.Int64(c, &s.votersIndex)
	codec.Rest(c, &s.machine)
}

func (s snapshotData) encode() []byte { return encode(s.fields) }

func decodeSnapshotData(data []byte) (s snapshotData, err error) {
	if err = decode(data, s.fields); errors.Is(err, codec.ErrDamaged) {
		err = fmt.Errorf("a metadata snapshot: %w", errMalformed)
	}
	return s, err
}

func newerFormatError(what string, version uint32) error {
	return fmt.Errorf("%s has format version %d, from a newer release of Klamm; run that release", what, version)
}
