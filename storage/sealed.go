package storage

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"errors"
	"hash/crc32"
	"io"
	"slices"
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

// sealedChunkBytes is how much of a large sealed file is in memory at a time.
const sealedChunkBytes = 32 << 10

// writeSealed is seal and writeFile for content that is too large to hold twice.
// The writer keeps its first error, so encode need not look at any.
func (d *folder) writeSealed(name string, encode func(*bufio.Writer), sync bool) error {
	file, err := d.cache.fs.Create(d.join(name))
	if err != nil {
		return err
	}
	checksum := crc32.New(castagnoli)
	body := bufio.NewWriterSize(io.MultiWriter(checksum, io.NewOffsetWriter(file, sealBytes)), sealedChunkBytes)
	encode(body)
	if err = body.Flush(); err == nil {
		_, err = file.WriteAt(checksum.Sum(binary.BigEndian.AppendUint16(nil, sealedVersion)), 0)
	}
	if err == nil && sync {
		err = file.Sync()
	}
	return errors.Join(err, file.Close())
}

// unsealer reads the fields of a sealed file. The first failure sticks.
type unsealer struct {
	body      *bufio.Reader
	leftBytes int64
	err       error
}

func unseal(data []byte) *unsealer { return unsealFile(bytes.NewReader(data), int64(len(data))) }

// unsealFile reads the file once to check it, so that no damaged count is believed.
func unsealFile(file io.ReaderAt, size int64) *unsealer {
	if size <= sealBytes {
		return &unsealer{err: errBrokenSeal}
	}
	whole := bufio.NewReaderSize(io.NewSectionReader(file, 0, size), int(min(size, sealedChunkBytes)))
	u := &unsealer{body: whole, leftBytes: size}
	header := slices.Clone(u.take(sealBytes))
	checksum := sealChecksum(header)
	for u.leftBytes > 0 && u.err == nil {
		checksum = crc32.Update(checksum, castagnoli, u.take(int(min(u.leftBytes, sealedChunkBytes))))
	}
	version := binary.BigEndian.Uint16(header)
	u.require(checksum == binary.BigEndian.Uint32(header[2:]) && version >= sealedVersion)
	if u.err == nil && version > sealedVersion {
		u.err = errNewerFormat
	}
	u.leftBytes = size - sealBytes
	u.body.Reset(io.NewSectionReader(file, sealBytes, u.leftBytes))
	return u
}

// take returns the next bytes, valid until the next call. After a failure they are zeros.
func (u *unsealer) take(size int) []byte {
	var data []byte
	if u.require(int64(size) <= u.leftBytes); u.err == nil {
		data, u.err = u.body.Peek(size)
	}
	if u.err != nil {
		return make([]byte, size)
	}
	_, u.err = u.body.Discard(size)
	u.leftBytes -= int64(size)
	return data
}

// read fills a fixed-size value, or a slice of such.
func (u *unsealer) read(field any) {
	u.leftBytes -= int64(binary.Size(field))
	if u.require(u.leftBytes >= 0); u.err == nil {
		u.err = binary.Read(u.body, binary.BigEndian, field)
	}
}

// count reads the length of a list whose entries have so many bytes.
func (u *unsealer) count(entryBytes int) int {
	var count int32
	u.read(&count)
	if u.require(count >= 0 && int64(count) <= u.leftBytes/int64(entryBytes)); u.err != nil {
		return 0
	}
	return int(count)
}

func (u *unsealer) require(ok bool) {
	if !ok && u.err == nil {
		u.err = errBrokenSeal
	}
}

func (u *unsealer) finish() error {
	u.require(u.leftBytes == 0)
	return u.err
}

// readList reads an int32 count and that many values.
func readList[T any](u *unsealer) []T {
	count := u.count(binary.Size(new(T)))
	if count == 0 {
		return nil
	}
	list := make([]T, count)
	u.read(list)
	return list
}
