package record

import "encoding/binary"

// Marker ends a producer's transaction in one partition.
type Marker struct {
	ProducerID       int64
	ProducerEpoch    int16
	Commit           bool
	CoordinatorEpoch int32
}

// A marker is the one record of a control batch, whose header names the producer. It
// takes an offset, but clients never pass it to applications.
//
//	key:   version:2 │ type:2
//	value: version:2 │ coordinator epoch:4
//
// Later versions may only add fields.
const (
	abortType        = 0
	commitType       = 1
	markerKeyBytes   = 4
	markerValueBytes = 6
)

// NewMarkerBatch returns the control batch for m.
func NewMarkerBatch(m Marker, nowMs int64) Batch {
	var key [markerKeyBytes]byte
	var value [markerValueBytes]byte
	if m.Commit {
		binary.BigEndian.PutUint16(key[2:], commitType)
	}
	binary.BigEndian.PutUint32(value[2:], uint32(m.CoordinatorEpoch))
	w := NewBuilder(Header{
		ProducerID: m.ProducerID, ProducerEpoch: m.ProducerEpoch, BaseSequence: -1, Transactional: true,
	})
	w.batch.setAttributes(controlBit, controlBit)
	w.Add(nowMs, key[:], value[:])
	return w.Finish()
}

// Marker decodes a control batch. It is an error if compaction has emptied the
// batch, which Count tells beforehand.
func (b Batch) Marker() (Marker, error) {
	if !b.IsControl() || b.Count() != 1 {
		return Marker{}, invalid("the batch at offset %d holds no transaction marker", b.BaseOffset())
	}
	m := Marker{ProducerID: b.ProducerID(), ProducerEpoch: b.ProducerEpoch()}
	err := b.Each(func(r *Record) error {
		isShort := len(r.Key) < markerKeyBytes || len(r.Value) < markerValueBytes
		if isShort || int8(r.Key[0]) < 0 || int8(r.Value[0]) < 0 { // or has a negative version
			return invalid("the control record at offset %d is malformed", r.Offset)
		}
		kind := binary.BigEndian.Uint16(r.Key[2:])
		if kind != abortType && kind != commitType {
			return invalid("the control record at offset %d has type %d, which is no transaction marker",
				r.Offset, kind)
		}
		m.Commit, m.CoordinatorEpoch = kind == commitType, int32(binary.BigEndian.Uint32(r.Value[2:]))
		return nil
	})
	return m, err
}
