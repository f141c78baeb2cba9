package protocol

import (
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kmsg"
)

func TestRequestHeaderAtPlainAndFlexibleVersions(t *testing.T) {
	for _, version := range []int16{1, 12} {
		request := &kmsg.MetadataRequest{Version: version}
		frame := kmsg.NewRequestFormatter(kmsg.FormatterClientID("shop")).AppendRequest(nil, request, 42)
		require.Equal(t, FrameHead{Size: len(frame) - 4, Key: 3, Version: version}, ParseFrameHead(frame))

		header, body, err := ParseRequestHeader(frame[SizePrefixBytes:], request.IsFlexible())
		require.NoError(t, err)
		require.Equal(t, RequestHeader{Key: 3, Version: version, CorrelationID: 42, ClientID: []byte("shop")}, header)
		require.Equal(t, request.AppendTo(nil), body)

		_, _, err = ParseRequestHeader(frame[SizePrefixBytes:SizePrefixBytes+12], request.IsFlexible())
		require.Error(t, err)
	}
}

func TestOnlyAPIVersionsOmitsTheHeaderTags(t *testing.T) {
	for response, headerBytes := range map[kmsg.Response]int{
		&kmsg.ApiVersionsResponse{Version: 3}: 4,
		&kmsg.MetadataResponse{Version: 8}:    4,
		&kmsg.MetadataResponse{Version: 9}:    5,
	} {
		var reply Reply
		require.NoError(t, reply.Encode(9, response))
		frame, _ := reply.InMemory()
		require.Equal(t, response.AppendTo(nil), frame[SizePrefixBytes+headerBytes:])

		id, body, err := ParseResponseHeader(frame[SizePrefixBytes:], response)
		require.NoError(t, err)
		require.EqualValues(t, 9, id)
		require.Equal(t, response.AppendTo(nil), body)
	}
}

func FuzzParseRequestHeader(f *testing.F) {
	f.Add(new(kmsg.RequestFormatter).AppendRequest(nil, &kmsg.MetadataRequest{Version: 12}, 1)[4:], true)
	f.Fuzz(func(t *testing.T, frame []byte, flexible bool) {
		if header, body, err := ParseRequestHeader(frame, flexible); err == nil {
			require.LessOrEqual(t, 10+len(header.ClientID)+len(body), len(frame))
		}
	})
}

func sampleProduce(version int16) []byte {
	partitions := []kmsg.ProduceRequestTopicPartition{{Records: []byte("batch")}, {Partition: 1}}
	request := kmsg.ProduceRequest{Version: version, TransactionID: new("id"), Topics: []kmsg.ProduceRequestTopic{
		{Topic: "a", Partitions: partitions}, {Topic: "b"},
	}}
	return request.AppendTo(nil)
}

func TestCountProduceElements(t *testing.T) {
	for version := int16(3); version <= 13; version++ {
		body := sampleProduce(version)
		count, ok := CountProduceElements(body, version)
		require.True(t, ok)
		require.Equal(t, 1+2+2, count)
		_, ok = CountProduceElements(body[:len(body)-1], version)
		require.False(t, ok)
	}
}

// The count is only a bound if the scan and the decoder see the same structure.
func FuzzCountProduceElements(f *testing.F) {
	for _, version := range []int16{3, 9, 13} {
		f.Add(sampleProduce(version), uint8(version-3))
	}
	f.Fuzz(func(t *testing.T, body []byte, versionIndex uint8) {
		request := kmsg.ProduceRequest{Version: 3 + int16(versionIndex%11)}
		count, ok := CountProduceElements(body, request.Version)
		if request.ReadFrom(body) != nil {
			return
		}
		require.True(t, ok)
		decoded := 1 + request.UnknownTags.Len() + len(request.Topics)
		for _, topic := range request.Topics {
			decoded += len(topic.Partitions)
		}
		require.GreaterOrEqual(t, count, decoded)
	})
}
