package record

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
)

// Storage takes a batch that it cannot read for damage, so whatever Validate
// accepts must stay readable when the broker's own rewriting lengthens it.
func TestABatchAtTheInflationLimitStaysReadableWhenItGrows(t *testing.T) {
	const recordBytes, overhead = 1 << 20, 11
	const count = MaxInflatedBytes / recordBytes
	w := NewBuilder(Header{ProducerID: -1, Codec: Zstd})
	w.Add(NoTimestamp, nil, make([]byte, recordBytes-overhead))
	require.Equal(t, recordBytes, w.Size()-HeaderSize)
	// Every record has offset delta 0, which takes fewer bytes than its true one.
	sent := wrap(Zstd, count, slices.Repeat(w.Finish()[HeaderSize:], count))

	stored, err := Validate(sent, lenientRules())
	require.NoError(t, err)
	read := 0
	require.NoError(t, stored.Each(func(*Record) error { read++; return nil }))
	require.Equal(t, count, read)
}
