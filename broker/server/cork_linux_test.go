package server

import (
	"io"
	"net"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kmsg"
	"golang.org/x/sys/unix"

	"github.com/klamm-io/klamm/protocol"
)

// corkWitness notes whether the socket is corked as each region is about to be sent.
type corkWitness struct {
	*os.File
	isCorked func() bool
	seen     []bool
}

func (w *corkWitness) Use(fn func(io.ReaderAt) error) error {
	w.seen = append(w.seen, w.isCorked())
	return fn(w.File)
}
func (w *corkWitness) Release() {}

func TestASplicedReplyIsCorkedUntilItsEnd(t *testing.T) {
	path := filepath.Join(t.TempDir(), "segment")
	require.NoError(t, os.WriteFile(path, make([]byte, minSendfileBytes), 0o600))
	file, err := os.Open(path)
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, file.Close()) })
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	defer listener.Close()
	conn, err := net.Dial("tcp", listener.Addr().String())
	require.NoError(t, err)
	defer conn.Close()
	client, err := listener.Accept()
	require.NoError(t, err)
	defer client.Close()
	go func() { _, _ = io.Copy(io.Discard, client) }()

	s := newSender(conn, time.Minute)
	witness := &corkWitness{File: file, isCorked: func() bool {
		var value int
		require.NoError(t, s.socket.Control(func(fd uintptr) { value, err = unix.GetsockoptInt(int(fd), unix.IPPROTO_TCP, unix.TCP_CORK) }))
		require.NoError(t, err)
		return value != 0
	}}
	region := protocol.Region{Source: witness, Size: minSendfileBytes}
	response := &kmsg.FetchResponse{Version: 12, Topics: []kmsg.FetchResponseTopic{{Partitions: make([]kmsg.FetchResponseTopicPartition, 2)}}}
	var reply protocol.Reply
	require.NoError(t, reply.EncodeFetch(1, response, []protocol.Region{region, region}))
	require.NoError(t, s.send(&reply))
	require.Equal(t, []bool{false, true}, witness.seen)
	require.False(t, witness.isCorked())
}
