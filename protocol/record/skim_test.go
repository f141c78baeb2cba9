package record

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// skimAgrees reports whether data was skimmed, which must then have the same effect as reading it.
func skimAgrees(t *testing.T, data []byte) bool {
	fast, slow := cursor{unread: data, received: len(data)}, cursor{unread: data, received: len(data)}
	p, hasKey, ok := fast.skim()
	if ok {
		want := slow.prefix()
		require.Equal(t, slow.body(want, new(Record)), hasKey, "%x", data)
		require.NoError(t, slow.err, "%x", data)
		require.Equal(t, want, p, "%x", data)
	}
	require.Equal(t, slow.position(), fast.position(), "%x", data)
	return ok
}

var usualRecords = []kmsg.Record{
	{},
	{Key: []byte{}, Value: []byte("v"), TimestampDelta64: -70_000, OffsetDelta: 300},
	{Value: make([]byte, 70), Headers: []kmsg.Header{{Key: "h", Value: []byte("v")}, {Key: ""}}},
}

func TestSkimmingAgreesWithReadingWhateverByteChanges(t *testing.T) {
	for _, r := range usualRecords {
		data := encodeRecords([]kmsg.Record{r})
		require.True(t, skimAgrees(t, data))
		for at := range data {
			require.False(t, skimAgrees(t, data[:at]))
			changed := append(slices.Clone(data), 0, 0)
			for value := range 256 {
				changed[at] = byte(value)
				skimAgrees(t, changed)
			}
		}
	}
}

func FuzzSkim(f *testing.F) {
	for _, r := range usualRecords {
		f.Add(encodeRecords([]kmsg.Record{r}))
	}
	f.Fuzz(func(t *testing.T, data []byte) { skimAgrees(t, data) })
}
