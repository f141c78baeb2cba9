package quorum

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"

	"github.com/twmb/franz-go/pkg/kbin"
	"go.etcd.io/raft/v3/raftpb"

	"github.com/klamm-io/klamm/protocol/codec"
)

// The log is one file. Integers are big-endian.
//
//	file    = "KLAMMLOG" version:u32 base (update | seal)* zeros
//	record  = length:u32 crc:u32 payload     crc: CRC-32C of position:u64 and payload
//	base    = record(raftID cluster snapshot change)
//	update  = record(change)
//	seal    = record()
//	change  = term vote commit entries       entries replace those from the same index on
//
// A file gets its name only once its base is synced, and a snapshot starts a
// new file. A seal is written after each sync. So a bad record with a seal
// somewhere behind it is damage, and one without is a write that never finished.
// The zeros are space in reserve, so that a full disk does not at once stop
// the changes that would free it.
const (
	logMagic          = "KLAMMLOG"
	logVersion        = 1
	logHeaderBytes    = len(logMagic) + 4
	recordHeaderBytes = 8
)

// ErrDamaged says that the log is not what was written.
var ErrDamaged = errors.New("damaged")

// hardState is Raft's, as a value.
type hardState struct{ term, vote, commit uint64 }

// logState is everything that a log file says.
type logState struct {
	identity identity
	snapshot *raftpb.Snapshot // nil before this node has joined a cluster
	hard     hardState
	entries  []*raftpb.Entry // those that follow the snapshot
}

// logEnd describes the end of a log file.
type logEnd struct {
	position int64
	isClean  bool // sealed, and followed by nothing but zeros
}

// synced leaves out the last seal, which no sync has covered.
func (e logEnd) synced() int64 {
	if e.isClean {
		return e.position - recordHeaderBytes
	}
	return e.position
}

// markAt returns the mark of a file that holds s, and ends at position.
func (s *logState) markAt(position int64) mark {
	index := s.snapshot.GetMetadata().GetIndex()
	return mark{s.identity.raftID, index, uint64(position), index + uint64(len(s.entries))}
}

func checksum(position int64, payload []byte) uint32 {
	table := crc32.MakeTable(crc32.Castagnoli)
	return crc32.Update(crc32.Checksum(kbin.AppendInt64(nil, position), table), table, payload)
}

func appendRecord(dst []byte, position int64, payload []byte) []byte {
	dst = kbin.AppendUint32(dst, uint32(len(payload)))
	return append(kbin.AppendUint32(dst, checksum(position, payload)), payload...)
}

func recordAt(file []byte, position int) (payload []byte, ok bool) {
	r := kbin.Reader{Src: file[position:]}
	length, crc := r.Int32(), r.Uint32()
	payload = r.Span(int(length))
	return payload, r.Ok() && crc == checksum(int64(position), payload)
}

// change is what one write adds to a log.
type change struct {
	hard    hardState
	entries []*raftpb.Entry
}

func (u *change) fields(c *codec.Codec) {
	codec.Int64(c, &u.hard.term)
	codec.Int64(c, &u.hard.vote)
	codec.Int64(c, &u.hard.commit)
	codec.List(c, &u.entries, entryFields)
}

// base is a file's first record. An index of zero means that it has no snapshot.
type base struct {
	identity         identity
	index, term      uint64
	voters, learners []uint64
	data             []byte
	change           change
}

func (b *base) fields(c *codec.Codec) {
	codec.Int64(c, &b.identity.raftID)
	clusterFields(c, &b.identity.cluster)
	codec.Int64(c, &b.index)
	codec.Int64(c, &b.term)
	codec.List(c, &b.voters, codec.Int64)
	codec.List(c, &b.learners, codec.Int64)
	codec.SharedBytes(c, &b.data)
	b.change.fields(c)
}

func (s *logState) encode() []byte {
	meta := s.snapshot.GetMetadata()
	b := base{
		identity: s.identity, index: meta.GetIndex(), term: meta.GetTerm(),
		voters: meta.GetConfState().GetVoters(), learners: meta.GetConfState().GetLearners(),
		data: s.snapshot.GetData(), change: change{s.hard, s.entries},
	}
	return appendRecord(kbin.AppendUint32([]byte(logMagic), logVersion), int64(logHeaderBytes), encode(b.fields))
}

func newSnapshot(index, term uint64, members *raftpb.ConfState, data []byte) *raftpb.Snapshot {
	meta := &raftpb.SnapshotMetadata{Index: &index, Term: &term, ConfState: members}
	return &raftpb.Snapshot{Metadata: meta, Data: data}
}

func (s *logState) readBase(payload []byte) bool {
	var b base
	if decode(payload, b.fields) != nil {
		return false
	}
	if s.identity = b.identity; b.index > 0 {
		s.snapshot = newSnapshot(b.index, b.term, &raftpb.ConfState{Voters: b.voters, Learners: b.learners}, b.data)
	}
	return isRaftID(s.identity.raftID) && s.apply(b.change)
}

func (s *logState) readChange(payload []byte) bool {
	var u change
	return decode(payload, u.fields) == nil && s.apply(u)
}

// apply reports whether the change's entries fit those before them.
func (s *logState) apply(u change) bool {
	s.hard = u.hard
	first := s.snapshot.GetMetadata().GetIndex() + 1
	for _, e := range u.entries {
		if e.GetIndex() < first || e.GetIndex()-first > uint64(len(s.entries)) {
			return false
		}
		s.entries = append(s.entries[:e.GetIndex()-first], e)
	}
	s.hard.commit = min(max(s.hard.commit, first-1), first-1+uint64(len(s.entries)))
	return true
}

// decodeLog reads a whole file, or all that precedes its damage. The result points into it.
func decodeLog(file []byte) (s logState, end logEnd, err error) {
	if len(file) < logHeaderBytes || !bytes.HasPrefix(file, []byte(logMagic)) {
		return s, end, fmt.Errorf("%w at byte 0", ErrDamaged)
	}
	if version := binary.BigEndian.Uint32(file[len(logMagic):]); version != logVersion {
		return s, end, newerFormatError("it", version)
	}
	position, read := logHeaderBytes, s.readBase
	for {
		payload, ok := recordAt(file, position)
		if !ok {
			break
		}
		end.isClean = len(payload) == 0 && position > logHeaderBytes
		if !end.isClean && !read(payload) {
			return s, end, fmt.Errorf("%w at byte %d", ErrDamaged, position)
		}
		position, read = position+recordHeaderBytes+len(payload), s.readChange
	}
	isTorn := bytes.Count(file[position:], []byte{0}) < len(file)-position
	if position == logHeaderBytes || isTorn && hasSealAfter(file, position) {
		return s, end, fmt.Errorf("%w at byte %d", ErrDamaged, position)
	}
	return s, logEnd{position: int64(position), isClean: end.isClean && !isTorn}, nil
}

func hasSealAfter(file []byte, position int) bool {
	for ; position+recordHeaderBytes <= len(file); position++ {
		header := binary.BigEndian.Uint64(file[position:])
		if header != 0 && header>>32 == 0 && uint32(header) == checksum(int64(position), nil) {
			return true
		}
	}
	return false
}
