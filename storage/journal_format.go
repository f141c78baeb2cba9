package storage

import (
	"bytes"
	"encoding/binary"
	"hash/crc32"
	"math"

	"github.com/klamm-io/klamm/protocol"
	"github.com/klamm-io/klamm/storage/sealed"
)

// A journal file is a sealed header, in a sector of its own, and then frames back to back.
// Sizes are in bytes:
//
//	header  | version 2 | CRC-32C 4 | generation 8 | salt 8 |
//	frame   | salt 8 | CRC-32C of the rest 4 | length of the entries 4 | previous end 4 | entries |
//	entry   | kind 1 | topic id 16 | end offset 8 | segment base 8 | position 4 |
//	        | length of the data 4 | length of the name 1 | name of the log's folder | data |
//
// A file is used again and again. Its salt is new each time, which voids the frames left in it,
// and cannot be guessed, so no record can pass for a frame. The previous end is where the frame
// before ended: for a file's first frame, in the other file.
const (
	journalHeaderBytes = 512
	frameHeaderBytes   = 20
	entryHeaderBytes   = 42
)

var journalNames = [2]string{"klamm.journal.0", "klamm.journal.1"}

type journalHeader struct {
	Generation int64
	Salt       uint64
}

type entryKind byte

const (
	// entryRecords holds bytes of a segment. With none, it only says how far the log is synced.
	entryRecords entryKind = iota
	// entryVoid cancels the log's earlier entries.
	entryVoid
)

type journalEntry struct {
	kind    entryKind
	folder  string
	topicID protocol.UUID
	// end is the offset below which the log is safe once the entry is.
	end  int64
	at   segmentPlace
	data []byte
}

// appendHead encodes all but the data, of which size bytes must follow.
func (e *journalEntry) appendHead(frame []byte, size int64) []byte {
	frame = append(append(frame, byte(e.kind)), e.topicID[:]...)
	frame = binary.BigEndian.AppendUint64(frame, uint64(e.end))
	frame = binary.BigEndian.AppendUint64(frame, uint64(e.at.base))
	frame = binary.BigEndian.AppendUint32(frame, uint32(e.at.position))
	frame = binary.BigEndian.AppendUint32(frame, uint32(size))
	return append(append(frame, byte(len(e.folder))), e.folder...)
}

func parseEntries(data []byte) (entries []journalEntry, ok bool) {
	for len(data) >= entryHeaderBytes {
		e := journalEntry{kind: entryKind(data[0]), topicID: protocol.UUID(data[1:17])}
		e.end, e.at.base = int64(binary.BigEndian.Uint64(data[17:])), int64(binary.BigEndian.Uint64(data[25:]))
		e.at.position = int64(binary.BigEndian.Uint32(data[33:]))
		size, nameBytes := int64(binary.BigEndian.Uint32(data[37:])), int64(data[41])
		if data = data[entryHeaderBytes:]; nameBytes+size > int64(len(data)) {
			return nil, false
		}
		e.folder, e.data, data = string(data[:nameBytes]), data[nameBytes:nameBytes+size], data[nameBytes+size:]
		if !e.isValid() {
			return nil, false
		}
		entries = append(entries, e)
	}
	return entries, len(data) == 0
}

// isValid keeps a replay within the log directory, and within what a segment can be.
func (e *journalEntry) isValid() bool {
	_, isLog := parseFolderName(e.folder)
	return e.kind <= entryVoid && isLog && 0 <= e.at.base && e.at.base <= e.end && e.end <= maxOffset &&
		e.at.position+int64(len(e.data)) <= math.MaxInt32
}

// sealFrame fills in the header, for which frame has room.
func sealFrame(frame []byte, salt uint64, previousEnd int64) {
	binary.BigEndian.PutUint64(frame, salt)
	binary.BigEndian.PutUint32(frame[12:], uint32(len(frame)-frameHeaderBytes))
	binary.BigEndian.PutUint32(frame[16:], uint32(previousEnd))
	binary.BigEndian.PutUint32(frame[8:], crc32.Checksum(frame[12:], castagnoli))
}

type journalFrame struct {
	start, end, previousEnd int64
	entries                 []journalEntry
}

// parseJournalFile returns every intact frame, whatever lies between them.
func parseJournalFile(data []byte) (header journalHeader, frames []journalFrame, err error) {
	u := sealed.Decode(data[:min(len(data), sealed.HeaderBytes+binary.Size(header))])
	u.Read(&header)
	if err := u.Finish(); err != nil {
		return journalHeader{}, nil, err
	}
	salt := binary.BigEndian.AppendUint64(nil, header.Salt)
	for at := journalHeaderBytes; at < len(data); {
		skipped := bytes.Index(data[at:], salt)
		if skipped < 0 {
			break
		}
		if frame, ok := parseFrame(data, at+skipped); ok {
			frames, at = append(frames, frame), int(frame.end)
		} else {
			at += skipped + 1
		}
	}
	return header, frames, nil
}

func parseFrame(file []byte, start int) (frame journalFrame, ok bool) {
	data := file[start:]
	if len(data) < frameHeaderBytes {
		return frame, false
	}
	size := frameHeaderBytes + int64(binary.BigEndian.Uint32(data[12:]))
	if size > int64(len(data)) || crc32.Checksum(data[12:size], castagnoli) != binary.BigEndian.Uint32(data[8:]) {
		return frame, false
	}
	frame = journalFrame{start: int64(start), end: int64(start) + size}
	frame.previousEnd = int64(binary.BigEndian.Uint32(data[16:]))
	frame.entries, ok = parseEntries(data[frameHeaderBytes:size])
	return frame, ok
}
