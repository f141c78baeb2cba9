package main

import (
	"bufio"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
)

const processVariable = "KLAMM_TEST_PROCESS"

// process is a broker in a child process, for what concerns signals and the system's limits.
type process struct {
	*exec.Cmd
	log          io.ReadCloser
	dir, address string
}

// startProcess runs the calling test again as the broker, after the shell command setUp.
func startProcess(t *testing.T, setUp string) *process {
	if dir := os.Getenv(processVariable); dir != "" {
		os.Args = []string{"klamm", "--http", "off", "--listen", "127.0.0.1:0", "--data-dir", dir, "--topic", "t", "--log-format", "json"}
		main()
		t.SkipNow()
	}
	p := &process{dir: t.TempDir(), Cmd: exec.Command("sh", "-c", setUp+`; exec "$0" "$1"`, os.Args[0], "-test.run=^"+t.Name()+"$")}
	p.Env, p.SysProcAttr = append(os.Environ(), processVariable+"="+p.dir), &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	var err error
	p.log, err = p.StderrPipe()
	require.NoError(t, err)
	require.NoError(t, p.Start())
	t.Cleanup(func() { _, _ = p.Process.Kill(), p.Wait() })
	var ready readyLine
	for lines := bufio.NewScanner(p.log); ready.Addresses == nil; {
		require.True(t, lines.Scan())
		require.NoError(t, json.Unmarshal(lines.Bytes(), &ready), lines.Text())
	}
	go func() { _, _ = io.Copy(io.Discard, p.log) }()
	p.address = ready.Addresses[0]
	return p
}

func (p *process) client(t *testing.T) *kgo.Client {
	client, err := kgo.NewClient(kgo.SeedBrokers(p.address), kgo.RecordDeliveryTimeout(30*time.Second))
	require.NoError(t, err)
	t.Cleanup(client.Close)
	return client
}

func (p *process) requireServing(t *testing.T) {
	require.NoError(t, p.client(t).ProduceSync(t.Context(), &kgo.Record{Topic: "t"}).FirstErr())
}

func (p *process) requireCleanStop(t *testing.T, stop os.Signal) {
	require.NoError(t, p.Process.Signal(stop))
	require.NoError(t, p.Wait())
	require.FileExists(t, filepath.Join(p.dir, ".kafka_cleanshutdown"))
}

func TestAHangupStopsTheBrokerCleanly(t *testing.T) {
	if signal.Ignored(syscall.SIGHUP) {
		signal.Notify(make(chan os.Signal, 1), syscall.SIGHUP) // or the child inherits that
	}
	p := startProcess(t, "true")
	p.requireServing(t)
	p.requireCleanStop(t, syscall.SIGHUP)
}

func TestAHangupIsIgnoredUnderNohup(t *testing.T) {
	p := startProcess(t, "trap '' HUP")
	require.NoError(t, p.Process.Signal(syscall.SIGHUP))
	p.requireServing(t)
	p.requireCleanStop(t, syscall.SIGTERM)
}

func TestTheBrokerOutlivesTheReaderOfItsLog(t *testing.T) {
	p := startProcess(t, "true")
	require.NoError(t, p.log.Close())
	conn, err := net.Dial("tcp", p.address)
	require.NoError(t, err)
	defer conn.Close()
	_, err = io.WriteString(conn, "GET / HTTP/1.1\r\n\r\n")
	require.NoError(t, err)
	_, _ = io.Copy(io.Discard, conn) // the warning comes before the close
	p.requireServing(t)
	p.requireCleanStop(t, syscall.SIGTERM)
}

func TestIdleConnectionsLeaveStorageItsDescriptors(t *testing.T) {
	p := startProcess(t, "ulimit -n 1024")
	for range 1100 {
		conn, err := net.Dial("tcp", p.address)
		require.NoError(t, err)
		t.Cleanup(func() { conn.Close() })
	}
	client := p.client(t)
	metadataLog := filepath.Join(p.dir, "raft", "metadata.log")
	before, err := os.Stat(metadataLog)
	require.NoError(t, err)
	for round := 0; ; round++ { // until a snapshot has replaced the file
		require.Less(t, round, 100)
		var names []string
		var records []*kgo.Record
		for i := range 100 {
			names = append(names, fmt.Sprintf("%s-%d-%d", strings.Repeat("t", 200), round, i))
		}
		created, err := kadm.NewClient(client).CreateTopics(t.Context(), 1, 1, nil, names...)
		require.NoError(t, err)
		require.NoError(t, created.Error())
		if round < 4 { // which fills the cache of open files
			for _, name := range names {
				records = append(records, &kgo.Record{Topic: name})
			}
			require.NoError(t, client.ProduceSync(t.Context(), records...).FirstErr())
		}
		after, err := os.Stat(metadataLog)
		require.NoError(t, err)
		if !os.SameFile(before, after) {
			break
		}
	}
	p.requireServing(t)
	p.requireCleanStop(t, syscall.SIGTERM)
}
