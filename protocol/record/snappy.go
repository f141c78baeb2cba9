package record

import (
	"encoding/binary"
	"io"
	"slices"

	"github.com/klauspost/compress/snappy"
)

// Snappy comes in two forms: one bare block, or the framing of the xerial Java
// library, which is a header and then blocks that each follow a 32-bit length.
const (
	xerialMagic = "\x82SNAPPY\x00"
	// xerialHeader adds the format's version and the oldest compatible one.
	xerialHeader     = xerialMagic + "\x00\x00\x00\x01\x00\x00\x00\x01"
	xerialBlockBytes = 32 << 10

	// maxSnappyRatio follows from the format: at best 3 bytes stand for 64.
	maxSnappyRatio = 22
)

// inflateSnappyBlock decodes into scratch, which it grows, but never on the word
// of a length that the block is too short to bear out.
func inflateSnappyBlock(scratch *[]byte, block []byte) ([]byte, error) {
	length, err := snappy.DecodedLen(block)
	switch {
	case err != nil:
		return nil, err
	case length/maxSnappyRatio > len(block):
		return nil, snappy.ErrCorrupt
	case length > MaxInflatedBytes:
		return nil, errInflatesTooFar
	}
	*scratch = slices.Grow((*scratch)[:0], length)[:length]
	// The default decoder accepts extensions that consumers cannot read.
	return snappy.DecodeStrict(*scratch, block)
}

type xerialReader struct {
	blocks  []byte // still compressed
	unread  []byte // of the current block
	scratch *[]byte
}

func (r *xerialReader) Read(p []byte) (n int, err error) {
	for len(r.unread) == 0 {
		if len(r.blocks) == 0 {
			return 0, io.EOF
		}
		if len(r.blocks) < 4 || int64(binary.BigEndian.Uint32(r.blocks)) > int64(len(r.blocks)-4) {
			return 0, io.ErrUnexpectedEOF
		}
		end := 4 + int(binary.BigEndian.Uint32(r.blocks))
		if r.unread, err = inflateSnappyBlock(r.scratch, r.blocks[4:end]); err != nil {
			return 0, err
		}
		r.blocks = r.blocks[end:]
	}
	n = copy(p, r.unread)
	r.unread = r.unread[n:]
	return n, nil
}

type xerialWriter struct {
	out     io.Writer
	pending []byte
	frame   []byte // encoded and not yet written
}

func (w *xerialWriter) Reset(out io.Writer) {
	w.out, w.pending, w.frame = out, w.pending[:0], append(w.frame[:0], xerialHeader...)
}

func (w *xerialWriter) Write(p []byte) (int, error) {
	for rest := p; len(rest) > 0; {
		n := min(len(rest), xerialBlockBytes-len(w.pending))
		w.pending, rest = append(w.pending, rest[:n]...), rest[n:]
		if len(w.pending) == xerialBlockBytes {
			if err := w.flush(); err != nil {
				return 0, err
			}
		}
	}
	return len(p), nil
}

func (w *xerialWriter) Close() error { return w.flush() }

func (w *xerialWriter) flush() error {
	if len(w.pending) > 0 {
		start := len(w.frame) + 4
		w.frame = slices.Grow(w.frame, 4+snappy.MaxEncodedLen(len(w.pending)))
		block := snappy.Encode(w.frame[start:cap(w.frame)], w.pending)
		w.frame = append(binary.BigEndian.AppendUint32(w.frame, uint32(len(block))), block...)
	}
	_, err := w.out.Write(w.frame)
	w.pending, w.frame = w.pending[:0], w.frame[:0]
	return err
}
