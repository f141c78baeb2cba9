package bench

import (
	"bufio"
	"fmt"
	"net"
	"os"
	"os/exec"
	"regexp"
	"slices"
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

// BenchmarkExecToFirstRecord starts klamm on an empty directory, and times all
// that an idempotent producer needs: ApiVersions, Metadata until its topic has
// been auto-created, InitProducerId, and Produce with acks=all.
func BenchmarkExecToFirstRecord(b *testing.B) {
	binary := chaos.Binary(b)
	for _, mode := range []string{"data-dir", "ephemeral"} {
		b.Run(mode, func(b *testing.B) {
			var elapsed []time.Duration
			peakMiB := 0.0
			for b.Loop() {
				flag := "--ephemeral"
				if mode == "data-dir" {
					flag = "--data-dir=" + b.TempDir()
				}
				took, residentMiB := timeFirstRecord(b, exec.Command(binary, "--listen", "127.0.0.1:0", flag))
				elapsed, peakMiB = append(elapsed, took), max(peakMiB, residentMiB)
			}
			slices.Sort(elapsed)
			b.ReportMetric(0, "ns/op") // it would count the stop too
			b.ReportMetric(elapsed[len(elapsed)/2].Seconds()*1000, "median-ms")
			b.ReportMetric(elapsed[len(elapsed)-1].Seconds()*1000, "max-ms")
			b.ReportMetric(peakMiB, "peak-resident-MiB")
		})
	}
}

func timeFirstRecord(b *testing.B, command *exec.Cmd) (took time.Duration, peakResidentMiB float64) {
	output, err := command.StderrPipe()
	require.NoError(b, err)
	began := time.Now()
	require.NoError(b, command.Start())
	defer func() {
		require.NoError(b, command.Process.Signal(syscall.SIGTERM))
		require.NoError(b, command.Wait())
	}()
	line, err := bufio.NewReader(output).ReadString('\n')
	require.NoError(b, err)
	address, isReady := strings.CutPrefix(strings.TrimSpace(line), "Klamm is ready on ")
	require.True(b, isReady, line)
	produceFirstRecord(b, address)
	took = time.Since(began)

	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", command.Process.Pid))
	require.NoError(b, err)
	peakKiB, err := strconv.ParseFloat(string(regexp.MustCompile(`VmHWM:\s+(\d+)`).FindSubmatch(status)[1]), 64)
	require.NoError(b, err)
	return took, peakKiB / 1024
}

func produceFirstRecord(b *testing.B, address string) {
	socket, err := net.Dial("tcp", address)
	require.NoError(b, err)
	conn := wire.NewConn(socket, "bench")
	defer socket.Close()
	do := func(request kmsg.Request) kmsg.Response {
		response, err := conn.Do(b.Context(), request)
		require.NoError(b, err)
		return response
	}
	do(&kmsg.ApiVersionsRequest{})
	metadata := &kmsg.MetadataRequest{Version: 12, AllowAutoTopicCreation: true, Topics: []kmsg.MetadataRequestTopic{{Topic: new("first")}}}
	for attempts := 0; do(metadata).(*kmsg.MetadataResponse).Topics[0].ErrorCode != 0; attempts++ {
		require.Less(b, attempts, 1000)
	}
	producer := do(kmsg.NewPtrInitProducerIDRequest()).(*kmsg.InitProducerIDResponse)
	require.Zero(b, producer.ErrorCode)
	produced := do(produceRequest("first", record.Header{ProducerID: producer.ProducerID}, 1, 100)).(*kmsg.ProduceResponse)
	require.Zero(b, produced.Topics[0].Partitions[0].ErrorCode)
}
