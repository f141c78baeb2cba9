package suite

import (
	"encoding/binary"
	"io"
	"net"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

func TestARequestThatIsPutOffIsSentAgain(t *testing.T) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	var serving sync.WaitGroup
	defer serving.Wait()
	defer listener.Close()
	loading := kmsg.InitProducerIDResponse{ErrorCode: kerr.CoordinatorLoadInProgress.Code}
	serving.Go(func() { answer(listener, loading, loading, kmsg.InitProducerIDResponse{ProducerID: 7}) })

	cluster := &Cluster{Brokers: []Broker{{Addr: listener.Addr().String()}}, Advertised: map[kmsg.Key]Range{kmsg.InitProducerID: {}}}
	result := Run(t.Context(), cluster, Variant{Case: Wire("init", func(t *T) {
		require.EqualValues(t, 7, OK(t, kmsg.NewPtrInitProducerIDRequest()).ProducerID)
	})}, NewScope())
	require.Equal(t, Passed, result.Status, result.Message)
	require.Len(t, result.Transcript.Exchanges, 1)
}

func answer(listener net.Listener, replies ...kmsg.InitProducerIDResponse) {
	conn, err := listener.Accept()
	if err != nil {
		return
	}
	defer conn.Close()
	for _, reply := range replies {
		var head [12]byte // size, key, version and correlation id
		if _, err := io.ReadFull(conn, head[:]); err != nil {
			return
		}
		_, _ = io.CopyN(io.Discard, conn, int64(binary.BigEndian.Uint32(head[:]))-8)
		frame := reply.AppendTo(head[8:])
		_, _ = conn.Write(append(binary.BigEndian.AppendUint32(nil, uint32(len(frame))), frame...))
	}
}
