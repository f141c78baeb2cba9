package bench

import (
	"bytes"
	"encoding/binary"
	"io"
	"net"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/compat-tests/chaos"
	"github.com/klamm-io/klamm/protocol"
	"github.com/klamm-io/klamm/protocol/record"
)

func TestMain(m *testing.M) { chaos.Main(m) }

// repeater sends one encoded request again and again without allocating, so that
// what a benchmark counts is the broker's.
type repeater struct {
	conn    net.Conn
	request kmsg.Request
	frame   []byte
	reply   []byte
}

func newRepeater(t testing.TB, address string, request kmsg.Request) *repeater {
	conn, err := net.Dial("tcp", address)
	require.NoError(t, err)
	t.Cleanup(func() { conn.Close() })
	return &repeater{conn: conn, request: request, frame: new(kmsg.RequestFormatter).AppendRequest(nil, request, 1), reply: make([]byte, 4<<20)}
}

func (r *repeater) exchange(t testing.TB) {
	_, err := r.conn.Write(r.frame)
	if err == nil {
		_, err = io.ReadFull(r.conn, r.reply[:4])
	}
	if err == nil {
		r.reply = r.reply[:binary.BigEndian.Uint32(r.reply)]
		_, err = io.ReadFull(r.conn, r.reply)
	}
	if err != nil {
		t.Fatal(err)
	}
}

func (r *repeater) lastResponse(t testing.TB) kmsg.Response {
	response := r.request.ResponseKind()
	_, body, err := protocol.ParseResponseHeader(r.reply, response)
	require.NoError(t, err)
	require.NoError(t, response.ReadFrom(body))
	return response
}

func (r *repeater) lastProduced(t testing.TB) kmsg.ProduceResponseTopicPartition {
	result := r.lastResponse(t).(*kmsg.ProduceResponse).Topics[0].Partitions[0]
	require.Zero(t, result.ErrorCode)
	return result
}

func produceRequest(topic string, header record.Header, records, valueBytes int) *kmsg.ProduceRequest {
	builder := record.NewBuilder(header)
	for range records {
		builder.Add(time.Now().UnixMilli(), nil, bytes.Repeat([]byte{'v'}, valueBytes))
	}
	return &kmsg.ProduceRequest{Version: 12, Acks: -1, TimeoutMillis: 5000, Topics: []kmsg.ProduceRequestTopic{
		{Topic: topic, Partitions: []kmsg.ProduceRequestTopicPartition{{Records: builder.Finish()}}},
	}}
}
