package record

import (
	"encoding/binary"
	"io"
	"math"
	"runtime"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kerr"
)

func TestNoAllocationPerRecord(t *testing.T) {
	forEachFraming(t, func(t *testing.T, f framing) {
		const count = 5000
		b := f.batch(sampleRecords(count))
		validating := testing.AllocsPerRun(10, func() {
			if _, err := Validate(b, lenientRules()); err != nil {
				t.Fatal(err)
			}
		})
		reading := testing.AllocsPerRun(10, func() { _ = b.Each(func(*Record) error { return nil }) })
		if f.codec == None {
			require.Zero(t, validating)
		}
		// Not zero: the race detector makes pools drop some of their decoders.
		require.Less(t, max(validating, reading), float64(count/100))
	})
}

// bomb returns a batch of one record whose value is zeros. Apart from lz4, whose
// frames cannot be joined, it repeats one compressed mebibyte.
func bomb(t *testing.T, codec Codec, mebibytes int) Batch {
	zeros := make([]byte, 1<<20)
	compress := func(parts ...[]byte) []byte {
		b, err := encode(make(Batch, HeaderSize), codec, Levels{}, math.MaxInt32, func(w io.Writer) (err error) {
			for _, part := range parts {
				_, err = w.Write(part)
			}
			return err
		})
		require.NoError(t, err)
		return b[HeaderSize:]
	}
	valueBytes := mebibytes << 20
	start := append(appendPrefix(nil, 0, 0, 1+varintBytes(int64(valueBytes))+valueBytes+1), 1)
	start = binary.AppendVarint(start, int64(valueBytes))
	if codec == LZ4 {
		return wrap(codec, 1, compress(slices.Concat([][]byte{start}, slices.Repeat([][]byte{zeros}, mebibytes), [][]byte{{0}})...))
	}
	skip := 0
	if codec == Snappy {
		skip = len(xerialHeader)
	}
	return wrap(codec, 1, slices.Concat(compress(start), slices.Repeat(compress(zeros)[skip:], mebibytes), compress([]byte{0})[skip:]))
}

func allocatedBytes(fn func()) uint64 {
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	fn()
	runtime.ReadMemStats(&after)
	return after.TotalAlloc - before.TotalAlloc
}

func TestInflationTakesNoMemory(t *testing.T) {
	for codec := Gzip; codec <= Zstd; codec++ {
		rules := lenientRules()
		rules.MaxBytes = 100 << 20
		large, tooLarge := bomb(t, codec, 40), bomb(t, codec, 1024)
		require.Less(t, allocatedBytes(func() {
			_, err := Validate(large, rules)
			require.NoError(t, err)
		}), uint64(16<<20), codec)
		require.Less(t, allocatedBytes(func() {
			_, err := Validate(tooLarge, rules)
			require.ErrorIs(t, err, kerr.MessageTooLarge)
			require.ErrorIs(t, tooLarge.Each(func(*Record) error { return nil }), kerr.MessageTooLarge)
		}), uint64(32<<20), codec)
	}
}

func BenchmarkValidate(b *testing.B) {
	records := sampleRecords(500)
	for _, f := range framings {
		b.Run(f.name, func(b *testing.B) {
			batch := f.batch(records)
			b.SetBytes(int64(len(encodeRecords(records))))
			b.ReportAllocs()
			for b.Loop() {
				if _, err := Validate(batch, lenientRules()); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}
