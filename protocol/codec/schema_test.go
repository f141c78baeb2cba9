package codec

import (
	"testing"

	"github.com/stretchr/testify/require"
)

type sample struct {
	name    string
	rack    *string
	numbers []int32
	extra   int16
}

func (s *sample) fields(c *Codec) {
	String(c, &s.name)
	NullableString(c, &s.rack)
	List(c, &s.numbers, Int32)
	Tags(c, Tag{Number: 1, Present: s.extra != 0, Fields: func(c *Codec) { Int16(c, &s.extra) }})
}

var (
	someSample = sample{name: "a", numbers: []int32{7}, extra: 9}
	someValue  = []byte{0, 0, 2, 'a', 0, 2, 0, 0, 0, 7, 1, 1, 2, 0, 9}
)

func TestEncoding(t *testing.T) {
	require.Equal(t, someValue, Value(0, someSample.fields))
	require.Equal(t, []byte{0, 11, 0, 1, 'g'}, Key(11, func(c *Codec) { String(c, new("g")) }))

	var read sample
	require.NoError(t, ReadValue(someValue, 0, read.fields))
	require.Equal(t, someSample, read)
}

func TestReadingSkipsUnknownTagsAndRefusesTheUnreadable(t *testing.T) {
	read := sample{extra: -1}
	require.NoError(t, ReadValue([]byte{0, 0, 1, 0, 1, 1, 5, 1, 0xff}, 0, read.fields))
	require.Equal(t, sample{extra: -1}, read)

	for size := range someValue {
		require.ErrorIs(t, ReadValue(someValue[:size], 0, read.fields), errDamaged, "cut at %d", size)
	}
	require.ErrorContains(t, ReadValue(Value(1, someSample.fields), 0, read.fields), "version 1")
}

func FuzzReadValue(f *testing.F) {
	f.Add(someValue)
	f.Fuzz(func(t *testing.T, value []byte) {
		var first, second sample
		if ReadValue(value, 0, first.fields) == nil {
			require.NoError(t, ReadValue(Value(0, first.fields), 0, second.fields))
			require.Equal(t, first, second)
		}
	})
}
