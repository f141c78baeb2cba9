// Package sealed reads and writes small files that prove themselves whole. Kafka's
// .snapshot has this frame, and Klamm's own files borrow it:
//
//	0         2         6
//	+---------+---------+-----------------------------------+
//	| version | CRC-32C | fields, big-endian, of fixed size |
//	+---------+---------+-----------------------------------+
//
// A list is an int32 count and that many entries.
//
// It is not offered to other programs.
package sealed

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"errors"
	"hash/crc32"
	"io"
	"slices"
)

const (
	// HeaderBytes is the size of the version and the checksum.
	HeaderBytes = 6
	// Version is the one that this release writes, and the newest that it reads.
	Version = 1
)

var (
	// ErrBroken marks a file that is not as it was written.
	ErrBroken = errors.New("the file is cut short or fails its checksum")
	// ErrNewer marks a file that is intact but of a later release.
	ErrNewer = errors.New("it was written by a newer release of Klamm; use that release")

	castagnoli = crc32.MakeTable(crc32.Castagnoli)
)

// Encode seals fields, each a fixed-size value or a slice of such.
func Encode(fields ...any) []byte {
	data := make([]byte, HeaderBytes, 256)
	for _, field := range fields {
		// Append fails only for a type of no fixed size, which no caller passes.
		data, _ = binary.Append(data, binary.BigEndian, field)
	}
	binary.BigEndian.PutUint16(data, Version)
	binary.BigEndian.PutUint32(data[2:], Checksum(data))
	return data
}

// Checksum also covers the version, unless that is Kafka's 1. Otherwise a
// flipped bit there would pass for a newer release, whose files nothing rebuilds.
func Checksum(data []byte) uint32 {
	var crc uint32
	if binary.BigEndian.Uint16(data) != 1 {
		crc = crc32.Checksum(data[:2], castagnoli)
	}
	return crc32.Update(crc, castagnoli, data[HeaderBytes:])
}

// chunkBytes is how much of a large sealed file is in memory at a time.
const chunkBytes = 32 << 10

// Write is Encode for content that is too large to hold twice.
// The writer keeps its first error, so encode need not look at any.
func Write(file io.WriterAt, encode func(*bufio.Writer)) error {
	checksum := crc32.New(castagnoli)
	body := bufio.NewWriterSize(io.MultiWriter(checksum, io.NewOffsetWriter(file, HeaderBytes)), chunkBytes)
	encode(body)
	if err := body.Flush(); err != nil {
		return err
	}
	_, err := file.WriteAt(checksum.Sum(binary.BigEndian.AppendUint16(nil, Version)), 0)
	return err
}

// Reader reads the fields of a sealed file. The first failure sticks.
type Reader struct {
	body      *bufio.Reader
	leftBytes int64
	err       error
}

// Decode is NewReader for a file that is in memory.
func Decode(data []byte) *Reader { return NewReader(bytes.NewReader(data), int64(len(data))) }

// NewReader reads the file once to check it, so that no damaged count is believed.
func NewReader(file io.ReaderAt, size int64) *Reader {
	if size <= HeaderBytes {
		return &Reader{err: ErrBroken}
	}
	whole := bufio.NewReaderSize(io.NewSectionReader(file, 0, size), int(min(size, chunkBytes)))
	r := &Reader{body: whole, leftBytes: size}
	header := slices.Clone(r.Take(HeaderBytes))
	checksum := Checksum(header)
	for r.leftBytes > 0 && r.err == nil {
		checksum = crc32.Update(checksum, castagnoli, r.Take(int(min(r.leftBytes, chunkBytes))))
	}
	version := binary.BigEndian.Uint16(header)
	r.Require(checksum == binary.BigEndian.Uint32(header[2:]) && version >= Version)
	if r.err == nil && version > Version {
		r.err = ErrNewer
	}
	r.leftBytes = size - HeaderBytes
	r.body.Reset(io.NewSectionReader(file, HeaderBytes, r.leftBytes))
	return r
}

// Take returns the next bytes, valid until the next call. After a failure they are zeros.
func (r *Reader) Take(size int) []byte {
	var data []byte
	if r.Require(int64(size) <= r.leftBytes); r.err == nil {
		data, r.err = r.body.Peek(size)
	}
	if r.err != nil {
		return make([]byte, size)
	}
	_, r.err = r.body.Discard(size)
	r.leftBytes -= int64(size)
	return data
}

// Read fills a fixed-size value, or a slice of such.
func (r *Reader) Read(field any) {
	r.leftBytes -= int64(binary.Size(field))
	if r.Require(r.leftBytes >= 0); r.err == nil {
		r.err = binary.Read(r.body, binary.BigEndian, field)
	}
}

// Count reads the length of a list whose entries have so many bytes.
func (r *Reader) Count(entryBytes int) int {
	var count int32
	r.Read(&count)
	if r.Require(count >= 0 && int64(count) <= r.leftBytes/int64(entryBytes)); r.err != nil {
		return 0
	}
	return int(count)
}

// Require makes the file count as broken unless ok.
func (r *Reader) Require(ok bool) {
	if !ok && r.err == nil {
		r.err = ErrBroken
	}
}

// Err returns the first failure so far.
func (r *Reader) Err() error { return r.err }

// Finish returns the first failure, or ErrBroken if bytes are left over.
func (r *Reader) Finish() error {
	r.Require(r.leftBytes == 0)
	return r.err
}

// ReadList reads an int32 count and that many values.
func ReadList[T any](r *Reader) []T {
	count := r.Count(binary.Size(new(T)))
	if count == 0 {
		return nil
	}
	list := make([]T, count)
	r.Read(list)
	return list
}
