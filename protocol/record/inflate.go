package record

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"sync"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"
	"github.com/pierrec/lz4/v4"
)

const (
	// maxPooledBytes keeps one large batch from leaving large buffers behind.
	maxPooledBytes = 4 << 20
	// maxZstdWindowBytes is what the zstd library in clients accepts by default.
	maxZstdWindowBytes = 128 << 20
	// commonZstdWindowBytes is enough up to level 19.
	commonZstdWindowBytes = 8 << 20
)

// inflater holds the decoders and buffers for reading one batch at a time. Each
// is made on first use, and the collector empties the pool of an idle broker.
type inflater struct {
	window  []byte // the cursor's
	scratch []byte // a whole inflated block
	input   bytes.Reader
	xerial  xerialReader
	gzip    *gzip.Reader
	lz4     *lz4.Reader
	zstd    *zstd.Decoder
}

var inflaters sync.Pool

func getInflater() *inflater {
	if pooled, ok := inflaters.Get().(*inflater); ok {
		return pooled
	}
	return &inflater{}
}

func (f *inflater) release() {
	f.input.Reset(nil)
	f.xerial = xerialReader{}
	if f.lz4 != nil {
		f.lz4.Reset(nil) // hands its block buffers back
	}
	if f.zstd != nil && inSynctestBubble() {
		f.zstd = nil
	}
	if cap(f.window) > maxPooledBytes {
		f.window = nil
	}
	if cap(f.scratch) > maxPooledBytes {
		f.scratch = nil
	}
	inflaters.Put(f)
}

// Inflate decompresses data that a client sent outside a batch. Without a codec, it returns data itself.
func Inflate(codec Codec, data []byte, maxBytes int) ([]byte, error) {
	if codec == None {
		return data, nil
	}
	f := getInflater()
	defer f.release()
	whole, stream, err := f.open(codec, data, fromClient)
	if err != nil {
		return nil, err
	}
	if stream == nil {
		stream = bytes.NewReader(whole)
	}
	inflated, err := io.ReadAll(io.LimitReader(stream, int64(maxBytes)+1))
	if len(inflated) > maxBytes {
		return nil, fmt.Errorf("they inflate to more than %d bytes", maxBytes)
	}
	return inflated, err
}

// open returns the inflated data either whole or as a stream.
func (f *inflater) open(codec Codec, compressed []byte, from origin) (whole []byte, stream io.Reader, err error) {
	switch codec {
	case Gzip:
		if f.gzip == nil {
			f.gzip = new(gzip.Reader)
		}
		f.input.Reset(compressed)
		return nil, f.gzip, f.gzip.Reset(&f.input)
	case Snappy:
		if bytes.HasPrefix(compressed, []byte(xerialMagic)) && len(compressed) >= len(xerialHeader) {
			f.xerial = xerialReader{blocks: compressed[len(xerialHeader):], scratch: &f.scratch}
			return nil, &f.xerial, nil
		}
		whole, err = inflateSnappyBlock(&f.scratch, compressed)
		return whole, nil, err
	case LZ4:
		frame, err := firstLZ4Frame(compressed)
		if f.lz4 == nil {
			f.lz4 = lz4.NewReader(nil)
		}
		f.input.Reset(frame)
		f.lz4.Reset(&f.input)
		return nil, f.lz4, err
	case Zstd:
		return f.openZstd(compressed, from.zstdMemoryBytes())
	}
	return nil, nil, errors.New("no such codec exists")
}

// openZstd inflates a batch in one step if that takes less memory than streaming.
// A stream needs a history buffer as large as the frame's declared window, which
// clients set by the level, up to 128 MiB however small the batch.
func (f *inflater) openZstd(compressed []byte, memoryBytes int) (whole []byte, stream io.Reader, err error) {
	if f.zstd == nil {
		if f.zstd, err = newZstdDecoder(maxZstdWindowBytes); err != nil {
			return nil, nil, err
		}
	}
	if guess := min(maxPooledBytes, max(4*windowBytes, 16*len(compressed))); cap(f.scratch) < guess {
		f.scratch = make([]byte, min(maxPooledBytes, 2*guess))
	}
	for {
		if whole, err = f.zstd.DecodeAll(compressed, f.scratch[:0]); err == nil {
			return whole, nil, nil
		}
		larger := min(2*cap(f.scratch), memoryBytes)
		if !errors.Is(err, zstd.ErrDecoderSizeExceeded) || larger <= cap(f.scratch) ||
			!declaresLargeWindow(compressed) {
			break
		}
		f.scratch = make([]byte, larger)
	}
	if cap(f.scratch) > maxPooledBytes {
		f.scratch = nil
	}
	// This decoder is not pooled, and so neither is its history buffer.
	decoder, err := newZstdDecoder(memoryBytes)
	if err != nil {
		return nil, nil, err
	}
	f.input.Reset(compressed)
	return nil, decoder, decoder.Reset(&f.input)
}

func declaresLargeWindow(frame []byte) bool {
	var header zstd.Header
	return header.Decode(frame) == nil && header.WindowSize > commonZstdWindowBytes &&
		header.WindowSize <= maxZstdWindowBytes
}

// newZstdDecoder returns a decoder that starts no goroutine and needs no Close.
func newZstdDecoder(maxWindowBytes int) (*zstd.Decoder, error) {
	return zstd.NewReader(nil, zstd.WithDecoderConcurrency(1), zstd.WithDecoderLowmem(true),
		zstd.WithDecoderMaxWindow(uint64(maxWindowBytes)), zstd.WithDecodeAllCapLimit(true))
}

// firstLZ4Frame returns the part of data that a Java consumer would read, and
// refuses the kinds of frame that it would refuse.
func firstLZ4Frame(data []byte) ([]byte, error) {
	const (
		frameMagic      = 0x184d2204
		version1        = 0x40
		independent     = 0x20
		blockChecksums  = 0x10
		contentSize     = 0x08
		contentChecksum = 0x04
		uncompressedBit = 1 << 31
	)
	if len(data) < 7 || binary.LittleEndian.Uint32(data) != frameMagic {
		return nil, errors.New("they do not start with a frame header")
	}
	flags := data[4]
	optional := func(flag byte, size int64) int64 {
		if flags&flag != 0 {
			return size
		}
		return 0
	}
	if flags&independent == 0 {
		return nil, errors.New("the frame's blocks are linked; Kafka's clients read only independent blocks")
	}
	if flags&^(independent|blockChecksums|contentSize|contentChecksum) != version1 || data[5]&0x8f != 0 {
		return nil, errors.New("the frame has an unknown version, a dictionary or reserved bits set")
	}
	for end := 7 + optional(contentSize, 8); end+4 <= int64(len(data)); {
		blockBytes := int64(binary.LittleEndian.Uint32(data[end:]) &^ uncompressedBit)
		end += 4
		if blockBytes > 0 {
			end += blockBytes + optional(blockChecksums, 4)
			continue
		}
		if end += optional(contentChecksum, 4); end <= int64(len(data)) {
			return data[:end], nil
		}
	}
	return nil, io.ErrUnexpectedEOF
}
