package protocol

import (
	"bytes"
	"io"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kmsg"
	"pgregory.net/rapid"
)

type countedSource struct {
	data     []byte
	released *int
}

func (s countedSource) Use(fn func(io.ReaderAt) error) error { return fn(bytes.NewReader(s.data)) }
func (s countedSource) Release()                             { *s.released++ }

func drawFetchPartition(t *rapid.T) kmsg.FetchResponseTopicPartition {
	p := kmsg.NewFetchResponseTopicPartition()
	p.Partition, p.ErrorCode = rapid.Int32().Draw(t, "partition"), rapid.Int16().Draw(t, "code")
	p.HighWatermark, p.LastStableOffset = rapid.Int64().Draw(t, "high"), rapid.Int64().Draw(t, "stable")
	p.LogStartOffset, p.PreferredReadReplica = rapid.Int64().Draw(t, "start"), rapid.Int32().Draw(t, "preferred")
	p.DivergingEpoch.Epoch, p.DivergingEpoch.EndOffset = rapid.Int32Range(-1, 1).Draw(t, "epoch"), rapid.Int64Range(-1, 1).Draw(t, "end")
	p.CurrentLeader.LeaderID, p.CurrentLeader.LeaderEpoch = rapid.Int32Range(-1, 1).Draw(t, "leader"), rapid.Int32Range(-1, 1).Draw(t, "leaderEpoch")
	if count := rapid.IntRange(-1, 3).Draw(t, "aborted"); count >= 0 {
		p.AbortedTransactions = make([]kmsg.FetchResponseTopicPartitionAbortedTransaction, count)
		for i := range p.AbortedTransactions {
			p.AbortedTransactions[i].ProducerID, p.AbortedTransactions[i].FirstOffset = rapid.Int64().Draw(t, "id"), int64(i)
		}
	}
	if rapid.Bool().Draw(t, "tagged") {
		p.UnknownTags.Set(9000, []byte{1, 2})
	}
	p.RecordBatches = append([]byte{}, rapid.SliceOfN(rapid.Byte(), 0, 300).Draw(t, "records")...)
	return p
}

func drawFetchResponse(t *rapid.T) *kmsg.FetchResponse {
	response := kmsg.NewPtrFetchResponse()
	response.Version = rapid.Int16Range(4, response.MaxVersion()).Draw(t, "version")
	response.ThrottleMillis, response.ErrorCode = rapid.Int32().Draw(t, "throttle"), rapid.Int16().Draw(t, "code")
	response.SessionID = rapid.Int32().Draw(t, "session")
	for range rapid.IntRange(0, 3).Draw(t, "topics") {
		response.Topics = append(response.Topics, kmsg.FetchResponseTopic{
			Topic:      rapid.String().Draw(t, "name"),
			TopicID:    UUID{rapid.Byte().Draw(t, "id")},
			Partitions: rapid.SliceOfN(rapid.Custom(drawFetchPartition), 0, 4).Draw(t, "partitions"),
		})
	}
	for id := range rapid.Int32Range(0, 2).Draw(t, "brokers") {
		response.Brokers = append(response.Brokers, kmsg.FetchResponseBroker{
			NodeID: id, Host: rapid.String().Draw(t, "host"), Port: 9092, Rack: rapid.Ptr(rapid.String(), true).Draw(t, "rack"),
		})
	}
	return response
}

func TestFetchEncoderMatchesKmsgByteForByte(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		response := drawFetchResponse(t)
		var regions []Region
		released := 0
		for _, topic := range response.Topics {
			for _, p := range topic.Partitions {
				file := append([]byte("before"), p.RecordBatches...)
				regions = append(regions, Region{Source: countedSource{file, &released}, Position: 6, Size: len(p.RecordBatches)})
			}
		}
		var want, got Reply
		require.NoError(t, want.Encode(7, response))
		require.NoError(t, got.EncodeFetch(7, response, regions))

		var sent []byte
		require.NoError(t, got.Walk(
			func(piece []byte) error { sent = append(sent, piece...); return nil },
			func(region Region) (err error) { sent, err = region.AppendTo(sent); return err }))
		wanted, _ := want.InMemory()
		require.Equal(t, wanted, sent)
		require.Len(t, sent, got.Size())
		got.Reset()
		require.Equal(t, len(regions), released)
	})
}
