package applications

import (
	"crypto/rand"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"regexp"
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/klamm-io/klamm/compat-tests/chaos"
	"github.com/klamm-io/klamm/compat-tests/programs"
	"github.com/klamm-io/klamm/compat-tests/reference"
)

var importMiB = flag.Int("import-mib", 200, "the smaller of the two topics that TestImportRate copies; the other is ten times that")

const (
	ratePartitions   = 6
	recordsPerMiB    = 1024
	importerLimitMiB = 128
)

// TestImportRate reads two topics of 1 KiB records from one node of Kafka: with a franz-go consumer, with
// klamm import into one node of Klamm, and with MirrorMaker 2 into the same. It needs Linux.
func TestImportRate(t *testing.T) {
	source := startKafka(t, reference.Options{FullJVM: true})
	target := programs.Connect(t, chaos.Start(t, chaos.Options{}).Addrs())
	var topic string
	var peaks []int
	for _, mib := range []int{*importMiB, 10 * *importMiB} {
		topic = fillTopic(t, source, mib)
		consumeAll(t, source, topic, mib) // warms the JVM
		fetched := consumeAll(t, source, topic, mib)

		command, began := importCommand(t, source, target, "--live", "--topic", topic), time.Now()
		require.NoError(t, command.Start())
		done := make(chan struct{})
		peak := watchPeakMiB(command.Process.Pid, done)
		err := command.Wait()
		took := time.Since(began)
		close(done)
		require.NoError(t, err)
		require.Equal(t, source.Ends(topic), target.Ends(topic))
		peaks = append(peaks, <-peak)
		t.Logf("%d MiB: fetch %.0f MiB/s, import %.0f MiB/s (%.2f of that), in %d MiB and %v of CPU",
			mib, float64(mib)/fetched.Seconds(), float64(mib)/took.Seconds(), fetched.Seconds()/took.Seconds(),
			peaks[len(peaks)-1], command.ProcessState.UserTime()+command.ProcessState.SystemTime())
		t.Logf("%d MiB: the disk alone writes and syncs %.0f MiB/s", mib, float64(mib)/writeAndSync(t, mib).Seconds())
	}
	assert.Less(t, max(peaks[0], peaks[1]), importerLimitMiB)
	assert.Less(t, peaks[1], peaks[0]*3/2, "ten times the data takes no more memory, apart from the collector's whims")
	mirrorAll(t, source, target, topic, 10**importMiB)
}

func fillTopic(t *testing.T, cluster *programs.Cluster, mib int) string {
	topic, value := cluster.CreateTopic(ratePartitions), make([]byte, 1<<20/recordsPerMiB)
	rand.Read(value)
	client := cluster.Client(kgo.RecordPartitioner(kgo.RoundRobinPartitioner()), kgo.ProducerBatchCompression(kgo.NoCompression()))
	failures := kgo.AbortingFirstErrPromise(client)
	for range mib * recordsPerMiB {
		client.Produce(t.Context(), &kgo.Record{Topic: topic, Value: value}, failures.Promise())
	}
	require.NoError(t, failures.Err())
	return topic
}

func consumeAll(t *testing.T, cluster *programs.Cluster, topic string, mib int) time.Duration {
	began, client := time.Now(), cluster.Client(kgo.ConsumeTopics(topic))
	defer client.Close()
	for left := mib * recordsPerMiB; left > 0; {
		fetches := client.PollFetches(cluster.Context())
		require.NoError(t, fetches.Err())
		left -= fetches.NumRecords()
	}
	return time.Since(began)
}

// writeAndSync times what no import can beat, since a fetch reads the page cache and an import must reach the disk.
func writeAndSync(t *testing.T, mib int) time.Duration {
	file, err := os.CreateTemp(t.TempDir(), "")
	require.NoError(t, err)
	defer func() { require.NoError(t, errors.Join(file.Close(), os.Remove(file.Name()))) }()
	data := make([]byte, 1<<20)
	rand.Read(data)
	began := time.Now()
	for range mib {
		_, err := file.Write(data)
		require.NoError(t, err)
	}
	require.NoError(t, file.Sync())
	return time.Since(began)
}

// mirrorAll times MirrorMaker from its first record on, since it takes long to start.
func mirrorAll(t *testing.T, source, target *programs.Cluster, topic string, mib int) {
	settings := mirrorSettings("kafka", source, target)
	settings["topics"], settings["offset.lag.max"], settings["sync.group.offsets.enabled"] = topic, "100", "false"
	command := exec.Command("java", "-Xms256M", "-Xmx2G", "-Dorg.slf4j.simpleLogger.defaultLogLevel=warn",
		"-cp", "installed/jars/*", mirrorMaker, programs.PropertiesFile(t, settings), "--clusters", "klamm")
	mirror := programs.Launch(t, command)
	await := func(records int64) (copied int64, at time.Time) {
		mirror.Await(func() error {
			copied = 0
			ends, _ := target.Admin.ListEndOffsets(t.Context(), "kafka."+topic) // it does not exist at first
			if ends.Each(func(o kadm.ListedOffset) { copied += max(o.Offset, 0) }); copied < records {
				return fmt.Errorf("%d records are copied, not %d", copied, records)
			}
			return nil
		})
		return copied, time.Now()
	}
	first, began := await(1)
	all, ended := await(int64(mib) * recordsPerMiB)
	t.Logf("%d MiB: MirrorMaker 2 %.0f MiB/s, in %d MiB",
		mib, float64(all-first)/recordsPerMiB/ended.Sub(began).Seconds(), peakMiB(command.Process.Pid))
}

// watchPeakMiB looks while the process runs. What the system reports at its end includes this one's memory.
func watchPeakMiB(pid int, done <-chan struct{}) <-chan int {
	result := make(chan int, 1)
	go func() {
		for peak, pace := 0, time.Tick(10*time.Millisecond); ; {
			select {
			case <-pace:
				peak = max(peak, peakMiB(pid))
			case <-done:
				result <- peak
				return
			}
		}
	}()
	return result
}

var peakLine = regexp.MustCompile(`VmHWM:\s*(\d+)`)

// peakMiB is zero for a process that has ended.
func peakMiB(pid int) int {
	status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
	match := peakLine.FindSubmatch(status)
	if match == nil {
		return 0
	}
	kib, _ := strconv.Atoi(string(match[1]))
	return kib >> 10
}
