//go:build !race

package main

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"net"
	"os"
	"os/exec"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/protocol/record"
	"github.com/klamm-io/klamm/protocol/sample"
	"github.com/klamm-io/klamm/protocol/wire"
)

const (
	cappedBytes     = 256 << 20
	idleConnections = 5000
	cappedVariable  = "KLAMM_TEST_CAPPED_BROKER"
)

// TestServesWithin256MiB gives a broker the memory limit that it would take from
// a container of that size, and reads its peak from the kernel.
func TestServesWithin256MiB(t *testing.T) {
	if serveIfCapped() {
		return
	}
	var files syscall.Rlimit
	if require.NoError(t, syscall.Getrlimit(syscall.RLIMIT_NOFILE, &files)); files.Cur < 2*idleConnections {
		t.Skipf("needs %d file descriptors", 2*idleConnections)
	}
	b := startCapped(t)
	for range idleConnections {
		b.dial()
	}
	b.requireServing("idle connections")

	for i := range 600 {
		size := []uint32{20 << 20, 100 << 20, 1<<31 - 1}[i%3]
		_, _ = b.dial().Write(append(binary.BigEndian.AppendUint32(nil, size), 0, 0, 0, 9, 0, 0, 0, 1)) // it may be closed already
	}
	b.requireServing("false length prefixes")

	// A Fetch whose list of topics claims as many entries as there are bytes.
	for _, size := range []int{500_000, 8_000_000} {
		frame := kmsg.NewRequestFormatter().AppendRequest(nil, &kmsg.FetchRequest{Version: 4}, 1)
		frame = append(binary.BigEndian.AppendUint32(frame[:len(frame)-4], uint32(size)), bytes.Repeat([]byte{0xff}, size)...)
		binary.BigEndian.PutUint32(frame, uint32(len(frame)-4))
		b.inParallel(20, func(conn net.Conn) {
			_, _ = conn.Write(frame)
			reply, _ := io.ReadAll(conn)
			assert.Empty(t, reply)
		})
	}
	b.requireServing("false counts")

	groups := make([]string, 70_000)
	for i := range groups {
		groups[i] = fmt.Sprint(i)
	}
	b.inParallel(8, func(conn net.Conn) {
		_, err := wire.NewConn(conn, "").Do(t.Context(), &kmsg.FindCoordinatorRequest{Version: 4, CoordinatorKeys: groups})
		assert.NoError(t, err)
	})
	b.requireServing("long lists")

	for _, codec := range []record.Codec{record.Gzip, record.Zstd} {
		request := sample.Request(kmsg.Produce, sample.Subject{Topic: "t", Batch: gigabyteBatch(t, codec)})
		request.SetVersion(9)
		b.inParallel(4, func(conn net.Conn) {
			if response, err := wire.NewConn(conn, "").Do(t.Context(), request); assert.NoError(t, err) {
				refusal := response.(*kmsg.ProduceResponse).Topics[0].Partitions[0]
				assert.Equal(t, kerr.MessageTooLarge.Code, refusal.ErrorCode)
				assert.Contains(t, *refusal.ErrorMessage, "inflates")
			}
		})
	}
	b.requireServing("batches that inflate to 1 GiB")
}

type capped struct {
	t       *testing.T
	pid     int
	address string
}

// serveIfCapped is the broker, in the process that startCapped made.
func serveIfCapped() bool {
	if os.Getenv(cappedVariable) == "" {
		return false
	}
	os.Args = []string{"klamm", "--http", "off", "--listen", "127.0.0.1:0", "--data-dir", os.Getenv(cappedVariable), "--topic", "t", "--log-format", "json"}
	main()
	return true
}

func startCapped(t *testing.T) *capped {
	broker := exec.Command(os.Args[0], "-test.run=^"+t.Name()+"$")
	broker.Env = append(os.Environ(), cappedVariable+"="+t.TempDir(), fmt.Sprintf("GOMEMLIMIT=%.0f", cappedBytes*heapShare),
		"KAFKA_MESSAGE_MAX_BYTES=4000000")
	broker.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	log, err := broker.StderrPipe()
	require.NoError(t, err)
	require.NoError(t, broker.Start())
	t.Cleanup(func() { _, _ = broker.Process.Kill(), broker.Wait() })
	var ready readyLine
	for lines := bufio.NewScanner(log); ready.Addresses == nil; {
		require.True(t, lines.Scan())
		require.NoError(t, json.Unmarshal(lines.Bytes(), &ready), lines.Text())
	}
	go func() { _, _ = io.Copy(io.Discard, log) }()
	return &capped{t, broker.Process.Pid, ready.Addresses[0]}
}

func (b *capped) dial() net.Conn {
	conn, err := net.Dial("tcp", b.address)
	require.NoError(b.t, err)
	b.t.Cleanup(func() { conn.Close() })
	return conn
}

func (b *capped) inParallel(connections int, use func(net.Conn)) {
	var running sync.WaitGroup
	for range connections {
		conn := b.dial()
		running.Go(func() { use(conn) })
	}
	running.Wait()
}

func (b *capped) requireServing(after string) {
	client, err := kgo.NewClient(kgo.SeedBrokers(b.address), kgo.ConsumeTopics("t"))
	require.NoError(b.t, err)
	defer client.Close()
	require.NoError(b.t, client.ProduceSync(b.t.Context(), &kgo.Record{Topic: "t"}).FirstErr())
	require.NoError(b.t, client.PollFetches(b.t.Context()).Err())

	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", b.pid))
	require.NoError(b.t, err)
	_, peak, _ := strings.Cut(string(status), "VmHWM:")
	var peakKiB int
	_, err = fmt.Sscan(peak, &peakKiB)
	require.NoError(b.t, err)
	b.t.Logf("peak after %s: %d MiB", after, peakKiB>>10)
	require.Less(b.t, peakKiB<<10, cappedBytes)
}

// gigabyteBatch has 1,024 well-formed records of 1 MiB. The codecs read their
// own streams end to end, so a part is compressed once and repeated.
func gigabyteBatch(t *testing.T, codec record.Codec) []byte {
	const count = 1024
	zeros, batch := make([]byte, 1<<20), kmsg.RecordBatch{Magic: 2, Attributes: int16(codec), LastOffsetDelta: count - 1, NumRecords: count, ProducerID: -1}
	encoder, err := zstd.NewWriter(nil)
	require.NoError(t, err)
	zipper := gzip.NewWriter(nil)
	compress := func(data []byte) []byte {
		if codec == record.Zstd {
			return encoder.EncodeAll(data, nil)
		}
		var out bytes.Buffer
		zipper.Reset(&out)
		_, err := zipper.Write(data)
		require.NoError(t, errors.Join(err, zipper.Close()))
		return out.Bytes()
	}
	valueAndNoHeaders := compress(append(zeros, 0))
	for i := range count {
		head := binary.AppendVarint(binary.AppendVarint(binary.AppendVarint([]byte{0, 0}, int64(i)), -1), int64(len(zeros)))
		head = append(binary.AppendVarint(nil, int64(len(head)+len(zeros)+1)), head...)
		batch.Records = append(append(batch.Records, compress(head)...), valueAndNoHeaders...)
	}
	const lengthEnd, checksumEnd = 12, 21
	batch.Length = int32(len(batch.AppendTo(nil)) - lengthEnd)
	batch.CRC = int32(crc32.Checksum(batch.AppendTo(nil)[checksumEnd:], crc32.MakeTable(crc32.Castagnoli)))
	return batch.AppendTo(nil)
}
