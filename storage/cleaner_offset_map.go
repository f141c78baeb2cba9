package storage

import (
	"encoding/binary"
	"hash/maphash"
	"math"
	"math/bits"
)

const (
	// A slot is a key's hash and then its offset, relative to offsetMap.base.
	keyHashBytes = 12
	keySlotBytes = keyHashBytes + 4
	// offsetMapFill is the share of slots in use beyond which probing gets slow.
	offsetMapFill = 0.85
)

// offsetMap finds the newest offset of a key in fixed memory. It holds 96 bits of
// a randomly seeded hash in place of the key: the chance that two of ten million
// keys share them is about one in 10^15.
type offsetMap struct {
	slots []byte
	free  func()
	room  int
	seeds [2]maphash.Seed
	// base is one below the first offset put, so that an empty slot holds 0.
	base int64
}

// newOffsetMap sizes a map for so many keys, as far as the buffer allows. The caller frees it.
func newOffsetMap(keys, bufferBytes int64) *offsetMap {
	maxSlots := max(min(bufferBytes, math.MaxInt)/keySlotBytes, 2)
	slots := int(min(float64(keys)/offsetMapFill+2, float64(maxSlots)))
	m := &offsetMap{room: int(float64(slots) * offsetMapFill), seeds: [2]maphash.Seed{maphash.MakeSeed(), maphash.MakeSeed()}, base: math.MaxInt64}
	m.slots, m.free = allocateLarge(slots * keySlotBytes)
	return m
}

// find returns the key's slot, or the empty one where it belongs.
func (m *offsetMap) find(key []byte) (slot []byte, hash [keyHashBytes]byte, offset uint32) {
	high := maphash.Bytes(m.seeds[0], key)
	binary.LittleEndian.PutUint64(hash[:], high)
	binary.LittleEndian.PutUint32(hash[8:], uint32(maphash.Bytes(m.seeds[1], key)))
	first, _ := bits.Mul64(high, uint64(len(m.slots)/keySlotBytes))
	for at := int(first) * keySlotBytes; ; at += keySlotBytes {
		if at == len(m.slots) {
			at = 0
		}
		slot = m.slots[at : at+keySlotBytes]
		if offset = binary.LittleEndian.Uint32(slot[keyHashBytes:]); offset == 0 || [keyHashBytes]byte(slot) == hash {
			return slot, hash, offset
		}
	}
}

// put records a key at an offset above all earlier ones. It reports false if
// the map is full.
func (m *offsetMap) put(key []byte, offset int64) bool {
	m.base = min(m.base, offset-1)
	slot, hash, previous := m.find(key)
	if offset-m.base > math.MaxUint32 || previous == 0 && m.room == 0 {
		return false
	}
	if previous == 0 {
		m.room--
	}
	copy(slot, hash[:])
	binary.LittleEndian.PutUint32(slot[keyHashBytes:], uint32(offset-m.base))
	return true
}

// supersedes reports whether the key has a record after offset.
func (m *offsetMap) supersedes(key []byte, offset int64) bool {
	_, _, newest := m.find(key)
	return newest != 0 && m.base+int64(newest) > offset
}
