package record

import (
	"fmt"
	"io"
	"sync"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"
	"github.com/pierrec/lz4/v4"
	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/klamm-io/klamm/protocol"
)

// Levels holds compression levels on the scales of Kafka's compression.*.level
// settings. Zero means the default.
type Levels struct{ Gzip, LZ4, Zstd int }

// of maps a level to the nearest that the codec's encoder has.
func (l Levels) of(codec Codec) int {
	const kafkaDefaultLZ4 = 9 // stands for the fast compressor; all others for the thorough one
	switch {
	case codec == Gzip && l.Gzip > 0:
		return min(l.Gzip, gzip.BestCompression)
	case codec == LZ4 && l.LZ4 > 0 && l.LZ4 != kafkaDefaultLZ4:
		return min((l.LZ4+1)/2, maxEncoderLevel)
	case codec == Zstd && l.Zstd != 0:
		return int(zstd.EncoderLevelFromZstd(l.Zstd))
	}
	return 0
}

const (
	maxEncoderLevel = 9
	zstdWindowBytes = 1 << 20
)

type encoder interface {
	io.WriteCloser
	Reset(io.Writer)
}

var encoders [Zstd + 1][maxEncoderLevel + 1]sync.Pool

func newEncoder(codec Codec, level int) (encoder, error) {
	switch codec {
	case Gzip:
		if level == 0 {
			level = gzip.DefaultCompression
		}
		return gzip.NewWriterLevel(nil, level)
	case Snappy:
		return &xerialWriter{}, nil
	case LZ4:
		levels := [...]lz4.CompressionLevel{
			lz4.Fast, lz4.Level1, lz4.Level2, lz4.Level3, lz4.Level4,
			lz4.Level5, lz4.Level6, lz4.Level7, lz4.Level8, lz4.Level9,
		}
		w := lz4.NewWriter(nil)
		return w, w.Apply(lz4.BlockSizeOption(lz4.Block64Kb), lz4.ChecksumOption(false),
			lz4.CompressionLevelOption(levels[level]))
	case Zstd:
		speed := zstd.SpeedDefault
		if level != 0 {
			speed = zstd.EncoderLevel(level)
		}
		return zstd.NewWriter(nil, zstd.WithEncoderLevel(speed), zstd.WithEncoderConcurrency(1),
			zstd.WithWindowSize(zstdWindowBytes), zstd.WithLowerEncoderMem(true), zstd.WithEncoderCRC(false))
	}
	return nil, fmt.Errorf("cannot compress with %v", codec)
}

// boundedBatch collects a batch's bytes up to a limit.
type boundedBatch struct {
	batch    Batch
	maxBytes int
}

func (o *boundedBatch) Write(p []byte) (int, error) {
	if len(p) > o.maxBytes-len(o.batch) {
		return 0, protocol.Errorf(kerr.MessageTooLarge,
			"in the topic's compression the batch takes more than the limit of %d bytes", o.maxBytes)
	}
	o.batch = append(o.batch, p...)
	return len(p), nil
}

// encode returns a batch with a copy of header, and as its records whatever
// write writes, compressed. The caller finishes the header and seals it.
func encode(header Batch, codec Codec, levels Levels, maxBytes int, write func(io.Writer) error) (Batch, error) {
	out := &boundedBatch{batch: append(Batch(nil), header[:HeaderSize]...), maxBytes: maxBytes}
	out.batch.setAttributes(codecBits, int16(codec))
	if codec == None {
		err := write(out)
		return out.batch, err
	}
	level := levels.of(codec)
	pool := &encoders[codec][level]
	compressor, ok := pool.Get().(encoder)
	if !ok {
		var err error
		if compressor, err = newEncoder(codec, level); err != nil {
			return nil, err
		}
	}
	compressor.Reset(out)
	if err := write(compressor); err != nil {
		return nil, err
	}
	if err := compressor.Close(); err != nil {
		return nil, err
	}
	batch := out.batch
	out.batch = nil // the pooled encoder still refers to out
	if codec != Zstd || !inSynctestBubble() {
		pool.Put(compressor)
	}
	return batch, nil
}

// copyRecords writes b's records to w, a window at a time. For each, edit may
// change the deltas, or return false to leave the record out.
func copyRecords(w io.Writer, b Batch, edit func(index int32, p *prefix) bool) error {
	var c cursor
	c.open(b, fromLog)
	defer c.close()
	var encoded []byte
	for index := range b.Count() {
		p := c.prefix()
		if c.err != nil {
			return c.err
		}
		bodyBytes := p.end - c.position()
		if !edit(index, &p) {
			c.skip(bodyBytes)
			continue
		}
		encoded = appendPrefix(encoded[:0], p.timestampDelta, p.offsetDelta, bodyBytes)
		_, err := w.Write(encoded)
		for err == nil && c.err == nil && c.position() < p.end {
			_, err = w.Write(c.chunk(p.end - c.position()))
		}
		if err != nil {
			return err
		}
	}
	return c.finish()
}
