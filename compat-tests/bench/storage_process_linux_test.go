package bench

import (
	"bufio"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"regexp"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/compat-tests/chaos"
	"github.com/klamm-io/klamm/protocol/record"
	"github.com/klamm-io/klamm/protocol/wire"
)

// limitedNode is a klamm process that may open 1024 files, and a connection to it.
type limitedNode struct {
	*testing.B
	command *exec.Cmd
	conn    *wire.Conn
	began   time.Time
}

func startLimited(b *testing.B, dir string, args ...string) *limitedNode {
	args = append([]string{"-c", `ulimit -n 1024 && exec "$@"`, "sh", chaos.Binary(b), "--listen", "127.0.0.1:0", "--data-dir", dir}, args...)
	n := &limitedNode{B: b, command: exec.Command("sh", args...)}
	output, err := n.command.StderrPipe()
	require.NoError(b, err)
	n.began = time.Now()
	require.NoError(b, n.command.Start())
	b.Cleanup(func() { n.end(syscall.SIGKILL) })
	address, printed, lines := "", "", bufio.NewReader(output)
	for isReady := false; !isReady; {
		line, err := lines.ReadString('\n')
		printed += line
		require.NoError(b, err, "klamm printed: %s", printed)
		address, isReady = strings.CutPrefix(strings.TrimSpace(line), "Klamm is ready on ")
	}
	go func() { _, _ = io.Copy(io.Discard, lines) }()
	socket, err := net.Dial("tcp", address)
	require.NoError(b, err)
	n.conn = wire.NewConn(socket, "bench")
	return n
}

// end returns how long the process took to exit.
func (n *limitedNode) end(signal syscall.Signal) time.Duration {
	if n.command.ProcessState != nil {
		return 0
	}
	began := time.Now()
	require.NoError(n, n.command.Process.Signal(signal))
	if err := n.command.Wait(); signal != syscall.SIGKILL {
		require.NoError(n, err)
	}
	if n.conn != nil {
		_ = n.conn.Close()
	}
	return time.Since(began)
}

func (n *limitedNode) procNumber(file, pattern string) (sum float64) {
	text, err := os.ReadFile(fmt.Sprintf("/proc/%d/%s", n.command.Process.Pid, file))
	require.NoError(n, err)
	for _, field := range regexp.MustCompile(pattern).FindSubmatch(text)[1:] {
		number, err := strconv.ParseFloat(string(field), 64)
		require.NoError(n, err)
		sum += number
	}
	return sum
}

func (n *limitedNode) peakMiB() float64 { return n.procNumber("status", `VmHWM:\s+(\d+)`) / 1024 }

// report gives the wall time and the node's CPU time since its exec.
func (n *limitedNode) report(phase string) {
	const ticksPerSecond = 100
	n.ReportMetric(time.Since(n.began).Seconds(), phase+"-s")
	n.ReportMetric(n.procNumber("stat", `\) (?:\S+ ){11}(\d+) (\d+)`)/ticksPerSecond, phase+"-cpu-s")
	n.ReportMetric(0, "ns/op")
}

func (n *limitedNode) do(request kmsg.Request) kmsg.Response {
	response, err := n.conn.Do(n.Context(), request)
	require.NoError(n, err)
	return response
}

func (n *limitedNode) createTopic(name string, partitions int32, configs ...kmsg.CreateTopicsRequestTopicConfig) {
	response := n.do(&kmsg.CreateTopicsRequest{Version: 7, TimeoutMillis: 60_000, Topics: []kmsg.CreateTopicsRequestTopic{
		{Topic: name, NumPartitions: partitions, ReplicationFactor: 1, Configs: configs},
	}})
	require.Zero(n, response.(*kmsg.CreateTopicsResponse).Topics[0].ErrorCode)
}

// produce writes the batch to each of a topic's first partitions, in one request.
func (n *limitedNode) produce(topic string, partitions int32, batch record.Batch) {
	each := make([]kmsg.ProduceRequestTopicPartition, partitions)
	for i := range each {
		each[i] = kmsg.ProduceRequestTopicPartition{Partition: int32(i), Records: batch}
	}
	response := n.do(&kmsg.ProduceRequest{Version: 12, Acks: -1, TimeoutMillis: 60_000, Topics: []kmsg.ProduceRequestTopic{{Topic: topic, Partitions: each}}})
	for _, result := range response.(*kmsg.ProduceResponse).Topics[0].Partitions {
		require.Zero(n, result.ErrorCode)
	}
}

// fetch reads each of a topic's first partitions, and requires records from all.
func (n *limitedNode) fetch(topic string, partitions int32, offset int64) []kmsg.FetchResponseTopicPartition {
	request := kmsg.NewPtrFetchRequest()
	request.Version, request.Topics = 12, []kmsg.FetchRequestTopic{{Topic: topic}}
	for i := range partitions {
		partition := kmsg.NewFetchRequestTopicPartition()
		partition.Partition, partition.FetchOffset, partition.PartitionMaxBytes = i, offset, 1<<20
		request.Topics[0].Partitions = append(request.Topics[0].Partitions, partition)
	}
	results := n.do(request).(*kmsg.FetchResponse).Topics[0].Partitions
	require.Len(n, results, int(partitions))
	for _, result := range results {
		require.Zero(n, result.ErrorCode)
		require.NotEmpty(n, result.RecordBatches)
	}
	return results
}
