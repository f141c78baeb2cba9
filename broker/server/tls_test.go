package server

import (
	"crypto/tls"
	"io"
	"math/rand/v2"
	"net"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/klamm-io/klamm/broker/auth"
)

type countingConn struct {
	net.Conn
	writes int
}

func (c *countingConn) Write(data []byte) (int, error) {
	c.writes++
	return c.Conn.Write(data)
}

func TestAReplyOverTLSLeavesWholeAndInFewWrites(t *testing.T) {
	authority, err := auth.OpenLocalAuthority(t.TempDir())
	require.NoError(t, err)
	keys, err := authority.Issue("broker", nil)
	require.NoError(t, err)
	certificate, err := tls.X509KeyPair(keys, keys)
	require.NoError(t, err)
	near, far := net.Pipe()
	defer near.Close()
	defer far.Close()
	socket := &countingConn{Conn: near}
	s := newSender(tls.Server(&gatheringConn{Conn: socket}, &tls.Config{Certificates: []tls.Certificate{certificate}}), 0)
	client := tls.Client(far, &tls.Config{InsecureSkipVerify: true})

	for _, size := range []int{1, 100_000, tlsRecordBytes, tlsRecordBytes + 1, 2*tlsRecordBytes + 1, gatherBytes, gatherBytes + 1, 1 << 20} {
		sent, received := make([]byte, size), make([]byte, size)
		_, _ = rand.NewChaCha8([32]byte{}).Read(sent)
		written := make(chan error, 1)
		socket.writes = 0
		go func() { written <- s.write(sent) }()
		_, err := io.ReadFull(client, received)
		require.NoError(t, err)
		require.NoError(t, <-written)
		require.Equal(t, sent, received)
		if size > 100_000 { // past the handshake, and the small records with which TLS begins
			require.LessOrEqual(t, socket.writes, 2*(size/gatherBytes+1), "%d bytes", size)
		}
	}
}
