//go:build release

package main

import (
	"bufio"
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"
)

const module = "github.com/klamm-io/klamm"

func run(t *testing.T, dir string, env []string, args ...string) string {
	t.Helper()
	var complaints strings.Builder
	command := exec.CommandContext(t.Context(), args[0], args[1:]...)
	command.Dir, command.Env, command.Stderr = dir, append(os.Environ(), env...), &complaints
	output, err := command.Output()
	require.NoError(t, err, "%v: %s", args, &complaints)
	return strings.TrimSpace(string(output))
}

// requireServes runs a binary in an empty directory, and stores and reads a record.
func requireServes(t *testing.T, binary string) {
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	broker := exec.CommandContext(ctx, binary, "--listen", "127.0.0.1:0", "--http", "127.0.0.1:0", "--topic", "t", "--log-format", "json")
	broker.Dir = t.TempDir()
	log, err := broker.StderrPipe()
	require.NoError(t, err)
	require.NoError(t, broker.Start())
	var ready struct {
		Addresses []string
		HTTP      string
	}
	for lines := bufio.NewScanner(log); len(ready.Addresses) == 0; {
		require.True(t, lines.Scan(), "the broker ended")
		require.NoError(t, json.Unmarshal(lines.Bytes(), &ready), lines.Text())
	}
	require.Equal(t, "ready", run(t, broker.Dir, nil, binary, "health", "--wait", "1m", "--http", ready.HTTP))

	client, err := kgo.NewClient(kgo.SeedBrokers(ready.Addresses...), kgo.ConsumeTopics("t"), kgo.DefaultProduceTopic("t"))
	require.NoError(t, err)
	defer client.Close()
	require.NoError(t, client.ProduceSync(ctx, kgo.StringRecord("hello")).FirstErr())
	fetched := client.PollFetches(ctx)
	require.NoError(t, fetched.Err())
	require.Equal(t, "hello", string(fetched.Records()[0].Value))
	require.NoError(t, broker.Process.Signal(os.Interrupt))
	require.NoError(t, broker.Wait())
	require.DirExists(t, filepath.Join(broker.Dir, "klamm-data"))
}

func TestAnUnpackedArchiveServes(t *testing.T) {
	t.Chdir("../../..")
	name := fmt.Sprintf("klamm_v0.0.1-test_%s_%s", runtime.GOOS, runtime.GOARCH)
	var out string
	var sums [2][]byte
	for i := range sums {
		out = t.TempDir()
		require.NoError(t, release(out, "v0.0.1-test", []string{runtime.GOOS + "/" + runtime.GOARCH}))
		var err error
		sums[i], err = os.ReadFile(filepath.Join(out, checksumsName))
		require.NoError(t, err)
	}
	require.Equal(t, string(sums[0]), string(sums[1]), "two builds differ")
	archive, err := os.ReadFile(filepath.Join(out, name+".tar.gz"))
	require.NoError(t, err)
	require.Equal(t, fmt.Sprintf("%x  %s.tar.gz\n", sha256.Sum256(archive), name), string(sums[0]))

	run(t, out, nil, "tar", "-xzf", name+".tar.gz")
	require.FileExists(t, filepath.Join(out, name, "docs", "configuration.md"))
	require.FileExists(t, filepath.Join(out, name, noticesName))
	binary := filepath.Join(out, name, "klamm")
	require.Contains(t, run(t, out, nil, binary, "version"), "klamm v0.0.1-test (")
	requireServes(t, binary)
}

// Git is told that the module's URL means a local clone, and dependencies come
// from the module cache, so nothing is fetched from the network.
func TestGoInstallFromAGitURLServes(t *testing.T) {
	dir, top := t.TempDir(), run(t, ".", nil, "git", "rev-parse", "--show-toplevel")
	run(t, top, nil, "go", "mod", "download")
	run(t, dir, nil, "git", "init", "--quiet", "--bare", "--initial-branch", "main", "klamm.git")
	run(t, dir, nil, "git", "-C", "klamm.git", "fetch", "--quiet", "--update-shallow", top, "HEAD:refs/heads/main")
	run(t, dir, []string{
		"GIT_CONFIG_COUNT=1", "GIT_CONFIG_KEY_0=url.file://" + dir + "/klamm.git.insteadOf", "GIT_CONFIG_VALUE_0=https://" + module,
		"GIT_ALLOW_PROTOCOL=file", "GONOPROXY=" + module, "GOSUMDB=off", "GOPROXY=file://" + run(t, top, nil, "go", "env", "GOMODCACHE") + "/cache/download",
		"GOMODCACHE=" + dir + "/modules", "GOFLAGS=-modcacherw -trimpath", "GOBIN=" + dir, "CGO_ENABLED=0",
	}, "go", "install", module+"/cmd/klamm@main")
	require.Contains(t, run(t, dir, nil, filepath.Join(dir, "klamm"), "version"), "klamm v")
	requireServes(t, filepath.Join(dir, "klamm"))
}
