package transfer

import (
	"bufio"
	"context"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"slices"
	"sync"

	"github.com/klamm-io/klamm/protocol"
	"github.com/klamm-io/klamm/protocol/codec"
)

// A backup file is written and read from front to back. docs/internals/file-formats.md has its layout.
//
//	file  = "KLAMMBAK" version:u16 frame...
//	frame = kind:u8 length:u32 body checksum:u32
//
// A checksum is the CRC-32C of all headers and bodies so far, so frames that are missing or out of
// order show as well. The contents are the last frame, so a file that was cut anywhere is refused.
const (
	fileMagic   = "KLAMMBAK"
	fileVersion = 1

	chunkFrame    = 1
	contentsFrame = 2

	frameHeaderBytes = 5
	checksumBytes    = 4
	maxFrameBytes    = 1 << 30
	// maxTopicPartitions is the most that a cluster has in all.
	maxTopicPartitions = 1_000_000
)

// ErrDamaged is wrapped by the error for a file that is cut short, or differs from what was written.
var ErrDamaged = errors.New("the backup is cut short or damaged")

func (c *chunk) headerFields(k *codec.Codec) {
	codec.String(k, &c.Topic)
	codec.String(k, &c.topicID)
	codec.Int32(k, &c.Partition)
	codec.Int64(k, &c.from)
	codec.Int64(k, &c.until)
	codec.Int64(k, &c.start)
}

func extendChecksum(sum uint32, data []byte) uint32 {
	return crc32.Update(sum, crc32.MakeTable(crc32.Castagnoli), data)
}

// fileWriter is a backup file as a sink.
type fileWriter struct {
	mu       sync.Mutex    // guards all below
	out      *bufio.Writer // keeps its first error, and returns it from then on
	checksum uint32
}

func newFileWriter(out io.Writer) *fileWriter {
	w := &fileWriter{out: bufio.NewWriterSize(out, 64<<10)}
	w.putLocked(binary.BigEndian.AppendUint16([]byte(fileMagic), fileVersion))
	return w
}

func (w *fileWriter) putLocked(data []byte) {
	w.checksum = extendChecksum(w.checksum, data)
	_, _ = w.out.Write(data) // the frame's last write reports it
}

func (w *fileWriter) frame(kind byte, head, tail []byte) error {
	w.mu.Lock()
	defer w.mu.Unlock()
	if len(head)+len(tail) > maxFrameBytes {
		return fmt.Errorf("a backup cannot hold %d bytes in one piece", len(head)+len(tail))
	}
	w.putLocked(binary.BigEndian.AppendUint32([]byte{kind}, uint32(len(head)+len(tail))))
	w.putLocked(head)
	w.putLocked(tail)
	_, err := w.out.Write(binary.BigEndian.AppendUint32(nil, w.checksum))
	return err
}

func (*fileWriter) open(context.Context, []topic) (offsets, error) { return offsets{}, nil }

func (w *fileWriter) write(_ context.Context, chunks []chunk) error {
	for _, c := range chunks {
		if err := w.frame(chunkFrame, codec.Control.Append(nil, c.headerFields), c.batches); err != nil {
			return err
		}
	}
	return nil
}

// finish follows the last write.
func (w *fileWriter) finish(all *contents) error {
	encoded, err := json.Marshal(all)
	if err == nil {
		err = w.frame(contentsFrame, encoded, nil)
	}
	if err != nil {
		return err
	}
	return w.out.Flush()
}

// fileReader reads frames. It allocates no more than the file has left.
type fileReader struct {
	in             *bufio.Reader
	position, size int64
	checksum       uint32
}

func (r *fileReader) damaged(format string, args ...any) error {
	return fmt.Errorf("%w: %s, at byte %d of %d", ErrDamaged, fmt.Sprintf(format, args...), r.position, r.size)
}

func (r *fileReader) take(count int64) ([]byte, error) {
	if count > r.size-r.position {
		return nil, r.damaged("it ends too soon")
	}
	data := make([]byte, count)
	_, err := io.ReadFull(r.in, data)
	r.position += count
	return data, err
}

func (r *fileReader) begin() error {
	header, err := r.take(min(r.size, int64(len(fileMagic))+2))
	switch {
	case err != nil:
		return err
	case len(header) < len(fileMagic)+2 || string(header[:len(fileMagic)]) != fileMagic:
		return errors.New("the file was not written by klamm backup")
	}
	if version := binary.BigEndian.Uint16(header[len(fileMagic):]); version > fileVersion {
		return fmt.Errorf("the backup has version %d, and this release of Klamm reads up to %d; run a newer one",
			version, fileVersion)
	}
	r.checksum = extendChecksum(0, header)
	return nil
}

func (r *fileReader) frame() (kind byte, body []byte, err error) {
	header, err := r.take(frameHeaderBytes)
	if err != nil {
		return 0, nil, err
	}
	length := int64(binary.BigEndian.Uint32(header[1:]))
	if length > maxFrameBytes {
		return 0, nil, r.damaged("a frame claims %d bytes", length)
	}
	if body, err = r.take(length + checksumBytes); err != nil {
		return 0, nil, err
	}
	r.checksum = extendChecksum(extendChecksum(r.checksum, header), body[:length])
	if r.checksum != binary.BigEndian.Uint32(body[length:]) {
		return 0, nil, r.damaged("a checksum is wrong")
	}
	return header[0], body[:length], nil
}

// readFile visits each chunk, and returns the contents and the checksum of the whole.
func readFile(file *io.SectionReader, visit func(chunk) error) (*contents, uint32, error) {
	r := &fileReader{in: bufio.NewReaderSize(io.NewSectionReader(file, 0, file.Size()), 64<<10), size: file.Size()}
	for err := r.begin(); ; {
		if err != nil {
			return nil, 0, err
		}
		var kind byte
		var body []byte
		switch kind, body, err = r.frame(); {
		case err != nil:
		case kind == contentsFrame:
			all, err := r.parseContents(body)
			return all, r.checksum, err
		case kind != chunkFrame:
			err = r.damaged("a frame is of the unknown kind %d", kind)
		default:
			var c chunk
			if c, err = r.parseChunk(body); err == nil {
				err = visit(c)
			}
		}
	}
}

func (r *fileReader) parseChunk(body []byte) (c chunk, err error) {
	err = codec.Control.Read(body, func(k *codec.Codec) {
		c.headerFields(k)
		codec.Rest(k, &c.batches)
	})
	if err != nil || c.Partition < 0 || c.from < 0 || c.until < c.from || c.start < 0 {
		return c, r.damaged("a run of records is malformed")
	}
	return c, nil
}

func (r *fileReader) parseContents(body []byte) (*contents, error) {
	all := new(contents)
	if err := json.Unmarshal(body, all); err != nil {
		return nil, r.damaged("its list of contents is malformed: %v", err)
	}
	if r.position != r.size {
		return nil, r.damaged("more follows its end")
	}
	if slices.ContainsFunc(all.Topics, func(t topic) bool {
		return protocol.ValidateTopicName(t.Name) != nil || t.Partitions < 1 || t.Partitions > maxTopicPartitions || t.Replicas < 1
	}) {
		return nil, r.damaged("it lists a topic that cannot exist")
	}
	return all, nil
}
