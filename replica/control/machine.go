package control

import (
	"fmt"

	"github.com/twmb/franz-go/pkg/kbin"

	"github.com/klamm-io/klamm/protocol"
	"github.com/klamm-io/klamm/replica/metadata"
)

// What the quorum's log and snapshots hold. Integers are big-endian.
//
//	entry    = version:u8 base:u64 receipt records     base: the index of the image it was decided on
//	snapshot = version:u8 index:u64 count:i32 receipt* records
//	receipt  = requestID:16 reply:bytes
const formatVersion = 1

const (
	maxReceipts     = 1024
	maxReceiptBytes = 1 << 20
)

// receipt is the reply to a request that changed the metadata. It is committed
// with the change, so any later controller can repeat it to a retry.
type receipt struct {
	requestID protocol.UUID
	reply     []byte
}

func (r receipt) appendTo(dst []byte) []byte {
	return kbin.AppendBytes(kbin.AppendUuid(dst, r.requestID), r.reply)
}

// readReceipt copies the reply, which outlives the entry or snapshot around it.
func readReceipt(r *kbin.Reader) receipt {
	return receipt{requestID: r.Uuid(), reply: append([]byte(nil), r.Bytes()...)}
}

// state is immutable. Successive states share the receipts' array, and only
// ever write beyond the end of those before.
type state struct {
	image        *metadata.Image
	receipts     []receipt // oldest first
	receiptBytes int
}

func (s *state) remember(r receipt) {
	if r.requestID.IsZero() {
		return
	}
	s.receipts, s.receiptBytes = append(s.receipts, r), s.receiptBytes+len(r.reply)
	for len(s.receipts) > maxReceipts || s.receiptBytes > maxReceiptBytes && len(s.receipts) > 1 {
		s.receipts, s.receiptBytes = s.receipts[1:], s.receiptBytes-len(s.receipts[0].reply)
	}
}

func (s *state) recall(requestID protocol.UUID) (reply []byte, ok bool) {
	for _, r := range s.receipts {
		if r.requestID == requestID {
			return r.reply, true
		}
	}
	return nil, false
}

// machine implements quorum.Machine.
type machine struct{ state *latest[state] }

func newMachine() *machine { return &machine{newLatest(state{image: metadata.Empty()})} }

func appendHeader(index uint64) []byte { return kbin.AppendInt64([]byte{formatVersion}, int64(index)) }

func readHeader(r *kbin.Reader) (index uint64, err error) {
	if version := uint8(r.Int8()); version > formatVersion {
		return 0, metadata.ErrNewerFormat
	}
	return uint64(r.Int64()), nil
}

func encodeEntry(base *metadata.Image, r receipt, records []metadata.Record) []byte {
	return append(r.appendTo(appendHeader(base.Index())), metadata.Encode(records)...)
}

func encodeSnapshot(index uint64, receipts []receipt, records []metadata.Record) []byte {
	dst := kbin.AppendArrayLen(appendHeader(index), len(receipts))
	for _, r := range receipts {
		dst = r.appendTo(dst)
	}
	return append(dst, metadata.Encode(records)...)
}

func (m *machine) Genesis(clusterID string, foundersLevel int16) []byte {
	records := []metadata.Record{&metadata.ClusterRecord{ID: clusterID}}
	if level := levelOf(foundersLevel); level > metadata.Level1 {
		records = append(records, &metadata.LevelRecord{Level: level})
	}
	return encodeSnapshot(1, nil, records)
}

func (m *machine) Snapshot() func() []byte {
	s := m.state.get()
	return func() []byte { return encodeSnapshot(s.image.Index(), s.receipts, s.image.Records()) }
}

func (m *machine) Restore(snapshot []byte) error {
	r := &kbin.Reader{Src: snapshot}
	index, err := readHeader(r)
	if err != nil {
		return err
	}
	s := state{image: metadata.Empty()}
	for count := r.ArrayLen(); count > 0 && r.Ok(); count-- {
		s.remember(readReceipt(r))
	}
	return m.advance(s, index, r)
}

func (m *machine) Apply(index uint64, entry []byte) error {
	r := &kbin.Reader{Src: entry}
	base, err := readHeader(r)
	if err != nil {
		return err
	}
	s := m.state.get()
	if base != s.image.Index() {
		return fmt.Errorf("it was decided on the metadata at index %d, but follows index %d", base, s.image.Index())
	}
	s.remember(readReceipt(r))
	return m.advance(s, index, r)
}

// advance applies the records that remain in r.
func (m *machine) advance(s state, index uint64, r *kbin.Reader) error {
	if !r.Ok() {
		return errMalformed
	}
	records, err := metadata.Decode(r.Src)
	if err != nil {
		return err
	}
	if s.image, err = s.image.Apply(index, records); err != nil {
		return err
	}
	m.state.set(s)
	return nil
}
