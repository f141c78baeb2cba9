package storage

import (
	"hash/maphash"
	"math"
	"math/bits"
)

const (
	keySlotBytes = 16
	// keyMapFill is the share of slots in use beyond which probing gets slow.
	keyMapFill = 0.85
)

// keyMap finds the newest offset of a key in fixed memory. It holds 96 bits of
// a randomly seeded hash in place of the key: the chance that two of ten million
// keys share them is about one in 10^15.
type keyMap struct {
	maxSlots int
	slots    []keySlot
	room     int
	seeds    [2]maphash.Seed
	// base is one below the first offset put, so that an empty slot holds 0.
	base int64
}

type keySlot struct {
	high        uint64
	low, offset uint32
}

func newKeyMap(bufferBytes int64) *keyMap {
	return &keyMap{maxSlots: int(min(max(bufferBytes/keySlotBytes, 2), math.MaxInt32))}
}

// reset empties the map and sizes it for so many keys, as far as the buffer allows.
func (m *keyMap) reset(keys int64) {
	size := int(min(float64(keys)/keyMapFill+2, float64(m.maxSlots)))
	switch {
	case size <= cap(m.slots):
		m.slots = m.slots[:size]
		clear(m.slots)
	case size > m.maxSlots/8:
		// Growing by steps would leave garbage that rivals the buffer itself.
		m.slots = make([]keySlot, size, m.maxSlots)
	default:
		m.slots = make([]keySlot, size)
	}
	m.room, m.base = int(float64(size)*keyMapFill), math.MaxInt64
	m.seeds = [2]maphash.Seed{maphash.MakeSeed(), maphash.MakeSeed()}
}

// find returns the key's slot, or the empty one where it belongs.
func (m *keyMap) find(key []byte) (slot *keySlot, hash keySlot) {
	hash = keySlot{high: maphash.Bytes(m.seeds[0], key), low: uint32(maphash.Bytes(m.seeds[1], key))}
	i, _ := bits.Mul64(hash.high, uint64(len(m.slots)))
	for {
		slot = &m.slots[i]
		if slot.offset == 0 || slot.high == hash.high && slot.low == hash.low {
			return slot, hash
		}
		if i++; i == uint64(len(m.slots)) {
			i = 0
		}
	}
}

// put records a key at an offset above all earlier ones. It reports false if
// the map is full.
func (m *keyMap) put(key []byte, offset int64) bool {
	m.base = min(m.base, offset-1)
	slot, hash := m.find(key)
	if offset-m.base > math.MaxUint32 || slot.offset == 0 && m.room == 0 {
		return false
	}
	if slot.offset == 0 {
		m.room--
	}
	*slot = hash
	slot.offset = uint32(offset - m.base)
	return true
}

// supersedes reports whether the key has a record after offset.
func (m *keyMap) supersedes(key []byte, offset int64) bool {
	slot, _ := m.find(key)
	return slot.offset != 0 && m.base+int64(slot.offset) > offset
}
