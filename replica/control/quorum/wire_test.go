package quorum

import (
	"bytes"
	"io"
	"runtime"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kbin"
	"github.com/twmb/franz-go/pkg/kmsg"
	"go.etcd.io/raft/v3/raftpb"

	"github.com/klamm-io/klamm/protocol"
)

var testStatus = status{
	raftID: 7 << 40, incarnation: protocol.UUID{9}, isController: true, holdsData: true,
	cluster: testCluster, voters: voterSet{index: 5, raftIDs: []uint64{1, 2}}, leadingTerm: 3, level: 2, isBroker: true,
}

func greeting(t testing.TB) []byte {
	var buffer bytes.Buffer
	require.NoError(t, writeGreeting(&buffer, testStatus))
	return buffer.Bytes()
}

func TestGreeting(t *testing.T) {
	withVersions := func(oldest, newest byte) []byte {
		g := greeting(t)
		g[len(linkMagic)+1], g[len(linkMagic)+3] = oldest, newest
		return g
	}
	got, err := readGreeting(bytes.NewReader(withVersions(1, 9)))
	require.NoError(t, err)
	require.Equal(t, testStatus, got)

	for want, input := range map[error][]byte{
		errVersion:       withVersions(2, 9),
		errKafkaProtocol: kmsg.NewRequestFormatter().AppendRequest(nil, &kmsg.MetadataRequest{Version: 1}, 1),
		errTLS:           append([]byte{22, 3, 1}, make([]byte, 20)...),
		errNotKlamm:      []byte("GET / HTTP/1.1\r\n"),
		errMalformed:     append(kbin.AppendUint32(greeting(t)[:len(linkMagic)+4], maxStatusBytes+1), make([]byte, 9)...),
	} {
		_, err := readGreeting(bytes.NewReader(input))
		require.ErrorIs(t, err, want)
	}
}

func TestStatusOfTheFirstReleaseHasNoLevel(t *testing.T) {
	want := testStatus
	want.level, want.isBroker = 0, false
	encoded := testStatus.encode()
	got, err := decodeStatus(encoded[:len(encoded)-38])
	require.NoError(t, err)
	require.Equal(t, want, got)
}

func TestLargeFrameArrivesWhole(t *testing.T) {
	var buffer bytes.Buffer
	sent := frame{kind: frameAnswer, call: 4, payload: bytes.Repeat([]byte("0123456789"), 100_000)}
	require.NoError(t, writeFrame(&buffer, sent))
	got, err := readFrame(&buffer, maxFrameBytes)
	require.NoError(t, err)
	require.Equal(t, sent, got)
}

func TestFalseFrameLengthAllocatesLittle(t *testing.T) {
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	_, err := readFrame(bytes.NewReader(append(kbin.AppendUint32(nil, maxFrameBytes), make([]byte, 100)...)), maxFrameBytes)
	runtime.ReadMemStats(&after)
	require.ErrorIs(t, err, io.ErrUnexpectedEOF)
	require.Less(t, after.TotalAlloc-before.TotalAlloc, uint64(1<<20))
}

func FuzzWire(f *testing.F) {
	f.Add(greeting(f))
	f.Add(testSnapshotData(1))
	f.Add(committed{through: 2, snapshot: []byte("state"), entries: []*raftpb.Entry{{Data: []byte("change")}}}.encode())
	f.Fuzz(func(t *testing.T, data []byte) {
		if s, err := readGreeting(bytes.NewReader(data)); err == nil {
			again, err := decodeStatus(s.encode())
			require.NoError(t, err)
			require.Equal(t, s, again)
		}
		if c, err := decodeCommitted(data); err == nil {
			require.LessOrEqual(t, len(c.encode()), len(data))
		}
		if s, err := decodeSnapshotData(data); err == nil {
			require.True(t, bytes.HasSuffix(data, s.machine))
		}
	})
}
