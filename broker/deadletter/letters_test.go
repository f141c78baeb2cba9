package deadletter

import (
	"bytes"
	"fmt"
	"io"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/klamm-io/klamm/coordinator/delivery"
	"github.com/klamm-io/klamm/protocol"
	"github.com/klamm-io/klamm/protocol/record"
)

// fakeLog starts at its first batch, and gives one batch for each read.
type fakeLog struct {
	delivery.Log
	batches []record.Batch
}

func (l *fakeLog) add(base int64, codec record.Codec, values ...string) {
	header := record.NoProducer
	header.Codec = codec
	builder := record.NewBuilder(header)
	for _, value := range values {
		builder.Add(1, []byte("k"), []byte(value))
	}
	batch := builder.Finish()
	batch.Stamp(base, 0)
	l.batches = append(l.batches, batch)
}

type source []byte

func (s source) Use(fn func(io.ReaderAt) error) error { return fn(bytes.NewReader(s)) }
func (source) Release()                               {}

func (l *fakeLog) Read(offset int64, _ int, _ bool) (delivery.Chunk, error) {
	if offset < l.batches[0].BaseOffset() {
		return delivery.Chunk{}, kerr.OffsetOutOfRange
	}
	for _, b := range l.batches {
		if b.LastOffset() >= offset {
			return delivery.Chunk{Region: protocol.Region{Source: source(b), Size: len(b)}}, nil
		}
	}
	return delivery.Chunk{Region: protocol.Region{Source: source(nil)}}, nil
}

func run(first, last int64) delivery.DeadRun {
	return delivery.DeadRun{First: first, Last: last, DeliveryCount: 1, Cause: delivery.Rejected}
}

// compose returns a batch's letters as "offset=value".
func compose(t *testing.T, log *fakeLog, limitBytes int, runs ...delivery.DeadRun) (got []string, end int64) {
	l := newLetters(delivery.DeadRecords{Group: "g", Log: log, Runs: runs}, "jobs", 5, limitBytes)
	require.NoError(t, l.fill(true))
	batch := l.batch.Finish()
	require.LessOrEqual(t, len(batch), limitBytes)
	require.NoError(t, batch.Each(func(r *record.Record) error {
		for name, value := range r.Headers() {
			if string(name) == "__dlq.errors.offset" {
				got = append(got, fmt.Sprintf("%s=%.3s", value, r.Value))
			}
		}
		return nil
	}))
	return got, l.end
}

func TestEveryOffsetGetsALetterWhateverTheLogStillHas(t *testing.T) {
	log := &fakeLog{}
	log.add(2, record.Zstd, "c", "d", "e")
	marker := record.NewMarkerBatch(record.Marker{ProducerID: 7}, 0)
	marker.Stamp(5, 0)
	log.batches = append(log.batches, marker)
	log.add(8, record.None, "i", "j")
	got, end := compose(t, log, 1<<20, run(1, 2), run(4, 6), run(9, 9))
	require.Equal(t, []string{"1=", "2=c", "4=e", "5=", "6=", "9=j"}, got)
	require.EqualValues(t, 10, end)
}

func TestLettersFitTheirTopic(t *testing.T) {
	log := &fakeLog{}
	log.add(0, record.Gzip, strings.Repeat("a", 500), strings.Repeat("b", 5000), strings.Repeat("c", 500))
	got, end := compose(t, log, 1200, run(0, 2))
	require.Equal(t, []string{"0=aaa", "1="}, got)
	got, _ = compose(t, log, 1200, run(end, 2))
	require.Equal(t, []string{"2=ccc"}, got)
}

func TestARecordThatIsNotReadableYetIsNotTakenForMissing(t *testing.T) {
	log := &fakeLog{}
	log.add(0, record.None, "a")
	l := newLetters(delivery.DeadRecords{Log: log, Runs: []delivery.DeadRun{run(1, 1)}}, "jobs", 5, 1<<20)
	require.ErrorIs(t, l.fill(true), kerr.OffsetNotAvailable)
}
