package transfer

import (
	"bytes"
	"io"
	"os"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/klamm-io/klamm/protocol"
	"github.com/klamm-io/klamm/protocol/record"
)

func sampleFile(t testing.TB) []byte {
	builder := record.NewBuilder(record.NoProducer)
	builder.Add(1_700_000_000_000, []byte("key"), []byte("value"))
	batch := builder.Finish()
	batch.Stamp(5_000_000_000, 3)
	var out bytes.Buffer
	w, tp := newFileWriter(&out), protocol.TopicPartition{Topic: "orders"}
	require.NoError(t, w.write(t.Context(), []chunk{
		{tp, "id", 0, 4_999_999_990, 4_999_999_990, nil, false},
		{tp, "id", 4_999_999_990, 5_000_000_001, 4_999_999_990, batch, false},
	}))
	require.NoError(t, w.finish(&contents{
		Cluster: "source", Taken: time.UnixMilli(1_700_000_000_000).UTC(),
		Topics: []topic{{Name: "orders", ID: "id", Partitions: 1, Replicas: 3, Settings: map[string]string{"confluent.x": "1"}}},
		Groups: []group{{Name: "billing", Offsets: []groupOffset{{"orders", 0, 5_000_000_000, "note"}}}},
	}))
	return out.Bytes()
}

func check(t testing.TB, data []byte) error {
	_, err := checkFile(t.Context(), io.NewSectionReader(bytes.NewReader(data), 0, int64(len(data))))
	return err
}

// Every later release must restore this file, so it is never rewritten.
func TestVersion1IsWrittenAsBefore(t *testing.T) {
	stored, err := os.ReadFile("testdata/version1.klamm")
	require.NoError(t, err)
	require.Equal(t, stored, sampleFile(t))
}

func TestAnyCutOrChangeIsRefused(t *testing.T) {
	whole := sampleFile(t)
	require.NoError(t, check(t, whole))
	for at := range whole {
		require.Error(t, check(t, whole[:at]), "cut at %d", at)
		changed := slices.Clone(whole)
		changed[at] ^= 1 << (at % 8)
		require.Error(t, check(t, changed), "changed at %d", at)
	}
	require.ErrorIs(t, check(t, append(slices.Clone(whole), 0)), ErrDamaged)

	const firstFrameAt = len(fileMagic) + 2
	firstFrameBytes := frameHeaderBytes + int(whole[firstFrameAt+4]) + checksumBytes
	require.ErrorIs(t, check(t, slices.Delete(slices.Clone(whole), firstFrameAt, firstFrameAt+firstFrameBytes)), ErrDamaged)

	whole[firstFrameAt-1]++
	require.ErrorContains(t, check(t, whole), "run a newer one")
}

// The input is tried as a file, and as the body of each kind of frame under a right checksum.
func FuzzFile(f *testing.F) {
	f.Add(sampleFile(f))
	f.Add([]byte(`{"topics":[{"name":"a","partitions":1,"replicas":1}],"groups":[{"offsets":[{}]}]}`))
	f.Add([]byte("\x02a\x02b" + string(make([]byte, 28))))
	f.Fuzz(func(t *testing.T, data []byte) {
		_ = check(t, data)
		for _, kind := range []byte{chunkFrame, contentsFrame} {
			var out bytes.Buffer
			w := newFileWriter(&out)
			require.NoError(t, w.frame(kind, data, nil))
			require.NoError(t, w.out.Flush())
			file, err := checkFile(t.Context(), io.NewSectionReader(bytes.NewReader(out.Bytes()), 0, int64(out.Len())))
			if err != nil {
				require.ErrorIs(t, err, ErrDamaged)
				continue
			}
			require.EqualValues(t, contentsFrame, kind)
			_, err = file.contents.choose(RestoreOptions{KeepsForever: true})
			require.NoError(t, err)
		}
	})
}
