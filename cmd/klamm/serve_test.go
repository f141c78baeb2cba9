package main

import (
	"bufio"
	"context"
	"encoding/json"
	"io"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
)

type readyLine struct {
	Message   string   `json:"message"`
	Addresses []string `json:"addresses"`
	DataDirs  []string `json:"data_dirs"`
	HTTP      string   `json:"http"`
	HTTPToken string   `json:"http_token"`
	Registry  string   `json:"registry"`
}

// runServe serves until stop is called or the test ends.
func runServe(t *testing.T, args ...string) (ready readyLine, stop func()) {
	if !slices.Contains(args, "--http") {
		args = append(slices.Clip(args), "--http", "127.0.0.1:0")
	}
	ctx, cancel := context.WithCancel(t.Context())
	output, input := io.Pipe()
	command := newRootCommand()
	command.SetArgs(append(args, "--log-format", "json"))
	command.SetErr(input)
	ended := make(chan error, 1)
	go func() {
		err := command.ExecuteContext(ctx)
		input.CloseWithError(err)
		ended <- err
		close(ended)
	}()
	stop = func() {
		cancel()
		require.NoError(t, <-ended)
	}
	t.Cleanup(stop)
	lines := bufio.NewScanner(output)
	for ready.Message != "Klamm is ready" {
		require.True(t, lines.Scan(), "%v", lines.Err())
		require.NoError(t, json.Unmarshal(lines.Bytes(), &ready), lines.Text())
	}
	go func() { _, _ = io.Copy(io.Discard, output) }()
	return ready, stop
}

func failureOf(t *testing.T, args ...string) string {
	command := newRootCommand()
	command.SetArgs(args)
	command.SetErr(io.Discard)
	err := command.ExecuteContext(t.Context())
	require.Error(t, err)
	require.NotContains(t, err.Error(), "\n")
	return err.Error()
}

func partitionCounts(t *testing.T, addresses []string) map[string]int {
	client, err := kgo.NewClient(kgo.SeedBrokers(addresses...))
	require.NoError(t, err)
	defer client.Close()
	topics, err := kadm.NewClient(client).ListTopics(t.Context())
	require.NoError(t, err)
	counts := map[string]int{}
	for name, topic := range topics {
		counts[name] = len(topic.Partitions)
	}
	return counts
}

func TestFlagsBeatVariablesWhichBeatTheFile(t *testing.T) {
	dir := t.TempDir()
	file := filepath.Join(dir, "server.properties")
	require.NoError(t, os.WriteFile(file, []byte("num.partitions=2\nlisteners=PLAINTEXT://127.0.0.1:1\nlog.dirs=unused\n"), 0o600))
	args := []string{"serve", file, "--listen", "127.0.0.1:0", "--data-dir", filepath.Join(dir, "data")}

	ready, stop := runServe(t, append(args, "--topic", "from-file", "--topic", "six:6:1")...)
	require.Equal(t, []string{filepath.Join(dir, "data")}, ready.DataDirs)
	stop()
	t.Setenv("KAFKA_NUM_PARTITIONS", "3")
	_, stop = runServe(t, append(args, "--topic", "from-variable", "--topic", "six:9")...)
	stop()
	ready, _ = runServe(t, append(args, "--topic", "from-flag", "--override", "num.partitions=4")...)

	require.Equal(t, map[string]int{"from-file": 2, "from-variable": 3, "from-flag": 4, "six": 6}, partitionCounts(t, ready.Addresses))
}

func TestEphemeralKeepsNothing(t *testing.T) {
	temporary, working := t.TempDir(), t.TempDir()
	t.Setenv("TMPDIR", temporary)
	t.Chdir(working)
	ready, stop := runServe(t, "--ephemeral", "--listen", "127.0.0.1:0", "--brokers", "3", "--topic", "orders:2:3")
	require.Len(t, ready.Addresses, 3)
	require.Empty(t, ready.DataDirs)
	require.Equal(t, map[string]int{"orders": 2}, partitionCounts(t, ready.Addresses[2:]))
	stop()
	for _, dir := range []string{temporary, working} {
		left, err := os.ReadDir(dir)
		require.NoError(t, err)
		require.Empty(t, left)
	}
}

func TestLocalhostMeansBothLoopbacks(t *testing.T) {
	hosts := []string{"127.0.0.1"}
	if probe, err := net.Listen("tcp", "[::1]:0"); err == nil {
		probe.Close()
		hosts = append(hosts, "[::1]")
	}
	ready, _ := runServe(t, "--ephemeral", "--listen", "localhost:0", "--topic", "t")
	for _, host := range hosts {
		require.Len(t, partitionCounts(t, []string{strings.Replace(ready.Addresses[0], "localhost", host, 1)}), 1)
	}
}

func TestAFailedStartSaysWhatToDoInOneLine(t *testing.T) {
	busy, stopped := t.TempDir(), t.TempDir()
	ready, _ := runServe(t, "--listen", "127.0.0.1:0", "--data-dir", busy)
	_, stop := runServe(t, "--listen", "127.0.0.1:0", "--data-dir", stopped)
	stop()
	notADirectory := filepath.Join(t.TempDir(), "file")
	require.NoError(t, os.WriteFile(notADirectory, nil, 0o600))

	for want, args := range map[string][]string{
		"the port is taken; stop the program":  {"--ephemeral", "--listen", ready.Addresses[0]},
		busy:                                   {"--data-dir", busy},
		notADirectory:                          {"--data-dir", filepath.Join(notADirectory, "data")},
		"start with --brokers 1":               {"--data-dir", stopped, "--brokers", "3"},
		"num.partitions":                       {"--ephemeral", "--override", "num.partitions=many"},
		"write it as KEY=VALUE":                {"--ephemeral", "--override", "num.partitions"},
		`"0" is not a partition count`:         {"--ephemeral", "--topic", "orders:0"},
		"use only ASCII letters":               {"--ephemeral", "--topic", "a/b"},
		`cannot create the topic "orders"`:     {"--ephemeral", "--topic", "orders:1:2"},
		"write the address as HOST:PORT":       {"--ephemeral", "--listen", "9092"},
		"ask for one or the other":             {"--ephemeral", "--data-dir", stopped},
		`did you mean "serve"`:                 {"serv"},
		"missing.properties":                   {"serve", "missing.properties"},
		"unknown flag: --port; see klamm --he": {"--port", "1"},
	} {
		require.Contains(t, failureOf(t, append([]string{"--listen", "127.0.0.1:0", "--http", "off"}, args...)...), want)
	}
}
