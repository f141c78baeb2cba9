package control

import (
	"fmt"

	"github.com/klamm-io/klamm/protocol"
	"github.com/klamm-io/klamm/protocol/codec"
	"github.com/klamm-io/klamm/replica/control/quorum"
	"github.com/klamm-io/klamm/replica/metadata"
)

// What the quorum's log and snapshots hold. They are in the codec.Control encoding.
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

// receiptFields copies the reply, which outlives the entry or snapshot around it.
func receiptFields(c *codec.Codec, r *receipt) {
	codec.UUID(c, &r.requestID)
	codec.Bytes(c, &r.reply)
}

type entry struct {
	base    uint64
	receipt receipt
	records []byte
}

func (e *entry) fields(c *codec.Codec) {
	versionField(c)
	codec.Int64(c, &e.base)
	receiptFields(c, &e.receipt)
	codec.Rest(c, &e.records)
}

type snapshot struct {
	index    uint64
	receipts []receipt
	records  []byte
}

func (s *snapshot) fields(c *codec.Codec) {
	versionField(c)
	codec.Int64(c, &s.index)
	codec.List(c, &s.receipts, receiptFields)
	codec.Rest(c, &s.records)
}

func versionField(c *codec.Codec) {
	version := uint8(formatVersion)
	if codec.Int8(c, &version); version > formatVersion {
		c.Fail(metadata.ErrNewerFormat)
	}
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

// machine turns committed entries into images. It implements quorum.Machine.
type machine struct{ state *latest[state] }

func newMachine() *machine { return &machine{newLatest(state{image: metadata.Empty()})} }

func encodeEntry(base *metadata.Image, r receipt, records []metadata.Record) []byte {
	return codec.Control.Append(nil, (&entry{base.Index(), r, metadata.Encode(records)}).fields)
}

func encodeSnapshot(index uint64, receipts []receipt, records []metadata.Record) []byte {
	return codec.Control.Append(nil, (&snapshot{index, receipts, metadata.Encode(records)}).fields)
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

func (m *machine) Roster() (quorum.Roster, uint64) {
	image := m.state.get().image
	stored := image.Roster()
	if stored.Epoch == 0 {
		return quorum.Roster{}, image.Index()
	}
	roster := quorum.Roster{
		Epoch: stored.Epoch, IsManaged: stored.IsManaged, Voters: map[int32]string{}, Others: map[int32]string{},
	}
	for _, c := range stored.Controllers {
		if c.Standing == metadata.Voter {
			roster.Voters[c.ID] = c.Address
		} else {
			roster.Others[c.ID] = c.Address
		}
	}
	return roster, image.Index()
}

func (m *machine) Restore(data []byte) error {
	var stored snapshot
	if err := codec.Control.Read(data, stored.fields); err != nil {
		return err
	}
	s := state{image: metadata.Empty()}
	for _, r := range stored.receipts {
		s.remember(r)
	}
	return m.advance(s, stored.index, stored.records)
}

func (m *machine) Apply(index uint64, data []byte) error {
	var e entry
	if err := codec.Control.Read(data, e.fields); err != nil {
		return err
	}
	s := m.state.get()
	if e.base != s.image.Index() {
		return fmt.Errorf("it was decided on the metadata at index %d, but follows index %d", e.base, s.image.Index())
	}
	s.remember(e.receipt)
	return m.advance(s, index, e.records)
}

func (m *machine) advance(s state, index uint64, encoded []byte) error {
	records, err := metadata.Decode(encoded)
	if err != nil {
		return err
	}
	if s.image, err = s.image.Apply(index, records); err != nil {
		return err
	}
	m.state.set(s)
	return nil
}
