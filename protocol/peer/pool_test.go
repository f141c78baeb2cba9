package peer

import (
	"context"
	"encoding/binary"
	"io"
	"net"
	"sync"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/protocol/wire"
)

// fakePeer answers EndTxn at once, and AddOffsetsToTxn once release is closed.
// The two have replies of the same shape.
type fakePeer struct {
	release chan struct{}
	mu      sync.Mutex
	conns   []net.Conn
}

func (f *fakePeer) dial(context.Context, int32) (*wire.Conn, error) {
	ours, theirs := net.Pipe()
	f.mu.Lock()
	defer f.mu.Unlock()
	f.conns = append(f.conns, theirs)
	go f.serve(theirs)
	return wire.NewConn(ours, "test"), nil
}

func (f *fakePeer) serve(conn net.Conn) {
	for {
		var size int32
		if binary.Read(conn, binary.BigEndian, &size) != nil {
			return
		}
		frame := make([]byte, size)
		if _, err := io.ReadFull(conn, frame); err != nil {
			return
		}
		if kmsg.Key(binary.BigEndian.Uint16(frame)) == kmsg.AddOffsetsToTxn {
			<-f.release
		}
		_, _ = conn.Write(new(kmsg.EndTxnResponse).AppendTo(append([]byte{0, 0, 0, 10}, frame[4:8]...)))
	}
}

func (f *fakePeer) dialed() []net.Conn {
	synctest.Wait()
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.conns
}

func TestPeersReuseAndReplaceConnections(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		peer := &fakePeer{}
		p := NewPool(peer.dial)
		defer p.Close()
		for round := range 2 {
			for range 3 {
				_, err := p.Do(t.Context(), 2, &kmsg.EndTxnRequest{})
				require.NoError(t, err)
			}
			require.Len(t, peer.dialed(), round+1)
			peer.dialed()[round].Close()
		}
	})
}

func TestAFullLaneDoesNotHoldUpAnother(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		peer := &fakePeer{release: make(chan struct{})}
		p := NewPool(peer.dial)
		defer p.Close()
		var held sync.WaitGroup
		for range 2 * maxRequests {
			held.Go(func() {
				_, err := p.Do(t.Context(), 2, &kmsg.AddOffsetsToTxnRequest{})
				assert.NoError(t, err)
			})
		}
		require.Len(t, peer.dialed(), maxRequests)
		_, err := p.Do(t.Context(), 2, &kmsg.EndTxnRequest{})
		require.NoError(t, err)
		close(peer.release)
		held.Wait()
		require.Len(t, p.lane(laneKey{2, kmsg.AddOffsetsToTxn.Int16()}).idle, maxIdleConns)
	})
}
