// Package partitioner knows where each family of Kafka clients puts a key by
// default. It is not offered to other programs.
package partitioner

import (
	"encoding/binary"
	"fmt"
	"hash/crc32"
	"hash/fnv"
	"strings"
)

// Partitioner is a way to turn a key into a partition. Its value is its name in flags and JSON.
type Partitioner string

// The default partitioners.
const (
	Murmur2 Partitioner = "murmur2"
	CRC32   Partitioner = "crc32"
	FNV1a   Partitioner = "fnv1a"
)

// All returns the partitioners, the most common first.
func All() []Partitioner { return []Partitioner{Murmur2, CRC32, FNV1a} }

// Parse returns the partitioner of a name.
func Parse(name string) (Partitioner, error) {
	for _, p := range All() {
		if strings.EqualFold(strings.ReplaceAll(name, "-", ""), string(p)) {
			return p, nil
		}
	}
	return "", fmt.Errorf("there is no partitioner %q; choose murmur2, crc32 or fnv1a", name)
}

// Clients names the clients that use p by default.
func (p Partitioner) Clients() string {
	switch p {
	case CRC32:
		return "librdkafka"
	case FNV1a:
		return "sarama"
	default:
		return "Java, franz-go"
	}
}

// Hashes reports whether p's clients place a key by its hash. All of them spread
// records with a null key, and librdkafka also those with an empty one.
func (p Partitioner) Hashes(key []byte) bool {
	return key != nil && (len(key) > 0 || p != CRC32)
}

// Partition returns where a key lands among so many partitions, which must be at least one.
func (p Partitioner) Partition(key []byte, partitions int32) int32 {
	return int32(p.Hash(key) % uint32(partitions))
}

// Hash returns the number whose remainder is the key's partition.
func (p Partitioner) Hash(key []byte) uint32 {
	switch p {
	case CRC32:
		return crc32.ChecksumIEEE(key)
	case FNV1a:
		hash := fnv.New32a()
		hash.Write(key)
		// sarama takes the remainder of the signed hash, and drops its sign.
		signed := int64(int32(hash.Sum32()))
		return uint32(max(signed, -signed))
	default:
		return murmur2(key) &^ (1 << 31)
	}
}

// murmur2 is Austin Appleby's 32-bit MurmurHash2, with Kafka's seed.
func murmur2(data []byte) uint32 {
	const seed, multiplier = 0x9747b28c, 0x5bd1e995
	hash := seed ^ uint32(len(data))
	for ; len(data) >= 4; data = data[4:] {
		word := binary.LittleEndian.Uint32(data) * multiplier
		hash = hash*multiplier ^ (word^word>>24)*multiplier
	}
	if len(data) > 0 {
		var rest [4]byte
		copy(rest[:], data)
		hash = (hash ^ binary.LittleEndian.Uint32(rest[:])) * multiplier
	}
	hash = (hash ^ hash>>13) * multiplier
	return hash ^ hash>>15
}
