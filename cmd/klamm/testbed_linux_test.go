package main

import (
	"bufio"
	"encoding/json"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"
)

const testbedVariable = "RUN_AS_TESTBED"

func TestATestbedGoesWithItsRunner(t *testing.T) {
	if os.Getenv(testbedVariable) != "" {
		os.Args = []string{"klamm", "testbed", "--topic", "t"}
		main()
		os.Exit(0)
	}
	for name, end := range map[string]func(runner *os.Process, input io.WriteCloser) error{
		"its input ends": func(_ *os.Process, input io.WriteCloser) error { return input.Close() },
		// The input stays open in these two, as it does if the runner has forked.
		"the runner is killed": func(runner *os.Process, _ io.WriteCloser) error { return runner.Kill() },
		"the runner's group is killed": func(runner *os.Process, _ io.WriteCloser) error {
			return syscall.Kill(-runner.Pid, syscall.SIGKILL)
		},
	} {
		t.Run(name, func(t *testing.T) {
			dir := t.TempDir()
			runner := exec.Command("sh", "-c", `"$0" -test.run=TestATestbedGoesWithItsRunner; :`, os.Args[0])
			runner.Env = append(os.Environ(), testbedVariable+"=1", "TMPDIR="+dir,
				"KAFKA_NUM_PARTITIONS=nonsense", "KLAMM_FAULTS=nonsense")
			runner.SysProcAttr, runner.Stderr = &syscall.SysProcAttr{Setpgid: true}, os.Stderr
			input, err := runner.StdinPipe()
			require.NoError(t, err)
			output, err := runner.StdoutPipe()
			require.NoError(t, err)
			require.NoError(t, runner.Start())
			t.Cleanup(func() { _, _ = input.Close(), runner.Wait() })
			lines := bufio.NewReader(output)
			line, err := lines.ReadBytes('\n')
			require.NoError(t, err)
			var ready readyLine
			require.NoError(t, json.Unmarshal(line, &ready))
			require.Len(t, ready.Addresses, 1)
			data, _ := filepath.Glob(filepath.Join(dir, "klamm-*"))
			require.Len(t, data, 1)

			require.NoError(t, end(runner.Process, input))
			rest, err := io.ReadAll(lines) // ends when the broker has exited
			require.NoError(t, err)
			require.Empty(t, rest)
			require.NoDirExists(t, data[0])
		})
	}
}
