package storage

import (
	"encoding/binary"
	"errors"
	"hash/crc32"
)

// A sealed file starts with an int16 version and the CRC-32C of the rest, as
// Kafka's .snapshot does. Its fields are big-endian and of fixed size.
const (
	sealBytes     = 6
	sealedVersion = 1
)

var errBrokenSeal = errors.New("the file is cut short or fails its checksum")

// seal encodes fields, each a fixed-size value or a slice of such.
func seal(fields ...any) []byte {
	data := make([]byte, sealBytes, 256)
	for _, field := range fields {
		// Append fails only for a type of no fixed size, which no caller passes.
		data, _ = binary.Append(data, binary.BigEndian, field)
	}
	binary.BigEndian.PutUint16(data, sealedVersion)
	binary.BigEndian.PutUint32(data[2:], sealChecksum(data))
	return data
}

// sealChecksum also covers the version, unless that is Kafka's 1. Otherwise a
// flipped bit there would pass for a newer release, whose files nothing rebuilds.
func sealChecksum(data []byte) uint32 {
	var crc uint32
	if binary.BigEndian.Uint16(data) != 1 {
		crc = crc32.Checksum(data[:2], castagnoli)
	}
	return crc32.Update(crc, castagnoli, data[sealBytes:])
}

// unsealer reads the fields of a sealed file. The first failure sticks.
type unsealer struct {
	rest []byte
	err  error
}

func unseal(data []byte) *unsealer {
	if len(data) <= sealBytes || binary.BigEndian.Uint32(data[2:]) != sealChecksum(data) {
		return &unsealer{err: errBrokenSeal}
	}
	switch version := binary.BigEndian.Uint16(data); {
	case version > sealedVersion:
		return &unsealer{err: errNewerFormat}
	case version < sealedVersion:
		return &unsealer{err: errBrokenSeal}
	}
	return &unsealer{rest: data[sealBytes:]}
}

func (u *unsealer) read(field any) {
	if u.err != nil {
		return
	}
	n, err := binary.Decode(u.rest, binary.BigEndian, field)
	u.rest = u.rest[n:]
	u.require(err == nil)
}

func (u *unsealer) require(ok bool) {
	if !ok && u.err == nil {
		u.err = errBrokenSeal
	}
}

func (u *unsealer) finish() error {
	u.require(len(u.rest) == 0)
	return u.err
}

// readList reads an int32 count and that many values.
func readList[T any](u *unsealer) []T {
	var count int32
	u.read(&count)
	u.require(count >= 0 && int(count) <= len(u.rest)/binary.Size(new(T)))
	if u.err != nil || count == 0 {
		return nil
	}
	list := make([]T, count)
	u.read(list)
	return list
}
