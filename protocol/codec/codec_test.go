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
		require.ErrorIs(t, ReadValue(someValue[:size], 0, read.fields), ErrDamaged, "cut at %d", size)
	}
	require.ErrorContains(t, ReadValue(Value(1, someSample.fields), 0, read.fields), "version 1")
}

type message struct {
	epoch   uint64
	isSet   bool
	name    string
	numbers []int16
	data    []byte
	note    *string
}

func (m *message) fields(c *Codec) {
	Int64(c, &m.epoch)
	Bool(c, &m.isSet)
	String(c, &m.name)
	List(c, &m.numbers, Int16)
	Bytes(c, &m.data)
	Optional(c, &m.note, String)
}

func TestEachEncodingLaysOutTheSameFields(t *testing.T) {
	sent := message{epoch: 300, isSet: true, name: "a", numbers: []int16{-1}, data: []byte{9}, note: new("")}
	for encoding, want := range map[Encoding][]byte{
		Control: {0, 0, 0, 0, 0, 0, 1, 44, 1, 2, 'a', 0, 0, 0, 1, 0xff, 0xff, 0, 0, 0, 1, 9, 1, 1},
		Varint:  {0xd8, 4, 2, 2, 'a', 2, 1, 2, 9, 2, 0},
	} {
		require.Equal(t, want, encoding.Append(nil, sent.fields))
		var read message
		require.NoError(t, encoding.Read(want, read.fields))
		require.Equal(t, sent, read)
		for size := range want {
			require.ErrorIs(t, encoding.Read(want[:size], read.fields), ErrDamaged, "cut at %d", size)
		}
	}
	require.ErrorIs(t, Varint.Read([]byte{0xd8, 4}, func(c *Codec) { Int8(c, new(int8)) }), ErrDamaged, "out of range")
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
