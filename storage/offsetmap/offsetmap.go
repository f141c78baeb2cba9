// Package offsetmap is compaction's table from each key to its newest offset: Kafka's
// OffsetMap. Its memory is fixed, so a pass covers as many keys as fit and leaves the rest
// to the next.
//
// It is not offered to other programs.
package offsetmap

import (
	"encoding/binary"
	"hash/maphash"
	"math"
	"math/bits"
)

const (
	keyHashBytes = 12
	// SlotBytes is the size of an entry: a key's hash, and its offset relative to Map.base.
	SlotBytes = keyHashBytes + 4
	// maxFill is the share of slots in use beyond which probing gets slow.
	maxFill = 0.85
)

// Map finds the newest offset of a key in fixed memory. It holds 96 bits of
// a randomly seeded hash in place of the key: the chance that two of ten million
// keys share them is about one in 10^15.
type Map struct {
	slots []byte
	free  func()
	room  int
	seeds [2]maphash.Seed
	// base is one below the first offset put, so that an empty slot holds 0.
	base int64
}

// New sizes a map for so many keys, as far as the buffer allows. The caller frees it.
func New(keys, bufferBytes int64) *Map {
	maxSlots := max(min(bufferBytes, math.MaxInt)/SlotBytes, 2)
	slots := int(min(float64(keys)/maxFill+2, float64(maxSlots)))
	m := &Map{room: int(float64(slots) * maxFill), base: math.MaxInt64}
	m.seeds = [2]maphash.Seed{maphash.MakeSeed(), maphash.MakeSeed()}
	m.slots, m.free = allocateLarge(slots * SlotBytes)
	return m
}

// Free gives the memory back. The map must not be used afterwards.
func (m *Map) Free() { m.free() }

// find returns the key's slot, or the empty one where it belongs.
func (m *Map) find(key []byte) (slot []byte, hash [keyHashBytes]byte, offset uint32) {
	high := maphash.Bytes(m.seeds[0], key)
	binary.LittleEndian.PutUint64(hash[:], high)
	binary.LittleEndian.PutUint32(hash[8:], uint32(maphash.Bytes(m.seeds[1], key)))
	first, _ := bits.Mul64(high, uint64(len(m.slots)/SlotBytes))
	for at := int(first) * SlotBytes; ; at += SlotBytes {
		if at == len(m.slots) {
			at = 0
		}
		slot = m.slots[at : at+SlotBytes]
		if offset = binary.LittleEndian.Uint32(slot[keyHashBytes:]); offset == 0 || [keyHashBytes]byte(slot) == hash {
			return slot, hash, offset
		}
	}
}

// Put records a key at an offset above all earlier ones. It reports false if
// the map is full.
func (m *Map) Put(key []byte, offset int64) bool {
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

// Supersedes reports whether the key has a record after offset.
func (m *Map) Supersedes(key []byte, offset int64) bool {
	_, _, newest := m.find(key)
	return newest != 0 && m.base+int64(newest) > offset
}
