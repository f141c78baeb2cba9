package chaos

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

const readyLine = "Klamm is ready"

// Node is one data directory and address, and the process that now uses them.
type Node struct {
	ID   int32
	Addr string // for clients
	Dir  string // its log.dirs
	// Settings and Args, which follow the properties file, apply from the next launch.
	Settings map[string]string
	Args     []string
	// Binary, if not empty, is launched in place of the one under test.
	Binary string

	t              testing.TB
	cluster        *Cluster
	home           string
	controllerAddr string
	namespace      *namespace // nil without Options.Namespaces
	process        *process   // nil when stopped
}

type process struct {
	command  *exec.Cmd
	logStart int
	exited   chan struct{}
}

func (p *process) hasExited() bool {
	select {
	case <-p.exited:
		return true
	default:
		return false
	}
}

func (n *Node) logPath() string { return filepath.Join(n.home, "output.txt") }

// Log returns all that the node's processes have printed.
func (n *Node) Log() string {
	output, _ := os.ReadFile(n.logPath()) // absent before the first launch
	return string(output)
}

// PID returns the id of the running process.
func (n *Node) PID() int { return n.process.command.Process.Pid }

// Launch starts a process and does not wait for it to be ready.
func (n *Node) Launch() {
	n.t.Helper()
	require.Nil(n.t, n.process, "node %d is running", n.ID)
	var properties strings.Builder
	for name, value := range n.Settings {
		fmt.Fprintf(&properties, "%s=%s\n", name, strings.ReplaceAll(value, `\`, `\\`))
	}
	file := filepath.Join(n.home, "server.properties")
	require.NoError(n.t, os.WriteFile(file, []byte(properties.String()), 0o644))
	output, err := os.OpenFile(n.logPath(), os.O_CREATE|os.O_WRONLY|os.O_APPEND, 0o644)
	require.NoError(n.t, err)
	defer func() { require.NoError(n.t, output.Close()) }()

	binary := cmp.Or(n.Binary, Binary(n.t))
	command := exec.Command(binary, slices.Concat([]string{"serve", file}, build.flags, n.Args)...)
	command.Dir, command.Stdout, command.Stderr, command.SysProcAttr = n.home, output, output, dieWithParent()
	command.Env = slices.DeleteFunc(os.Environ(), func(v string) bool { return strings.HasPrefix(v, "KAFKA_") })
	p := &process{command: command, logStart: len(n.Log()), exited: make(chan struct{})}
	if n.namespace == nil {
		require.NoError(n.t, command.Start())
	} else {
		require.NoError(n.t, n.namespace.do(command.Start))
	}
	go func() {
		_ = command.Wait() // the outcome is in command.ProcessState
		close(p.exited)
	}()
	n.process = p
	n.cluster.openProxiesTo(n)
}

// AwaitReady waits until the launched process says that it serves.
func (n *Node) AwaitReady() {
	n.t.Helper()
	n.cluster.Await(fmt.Sprintf("node %d", n.ID), func() error {
		require.False(n.t, n.process.hasExited(), "node %d exited instead of getting ready", n.ID)
		if !strings.Contains(n.Log()[n.process.logStart:], readyLine) {
			return errors.New("it is not ready")
		}
		return nil
	})
}

// AwaitExit waits for the process to end, and returns its exit code: -1 after a kill.
func (n *Node) AwaitExit() int {
	n.t.Helper()
	p := n.process
	select {
	case <-p.exited:
	case <-time.After(Patience):
		n.t.Fatalf("node %d is still running", n.ID)
	}
	n.process = nil
	n.cluster.closeProxiesTo(n)
	return p.command.ProcessState.ExitCode()
}

// Start launches the node and waits until it is ready.
func (n *Node) Start() { n.t.Helper(); n.cluster.Start(n) }

// Kill is kill -9.
func (n *Node) Kill() { n.t.Helper(); n.cluster.Kill(n) }

// Terminate sends SIGTERM and does not wait.
func (n *Node) Terminate() { n.t.Helper(); n.signal(syscall.SIGTERM) }

// Stop sends SIGTERM and requires a clean exit.
func (n *Node) Stop() {
	n.t.Helper()
	n.Terminate()
	require.Zero(n.t, n.AwaitExit(), "the exit code of node %d", n.ID)
}

// Pause freezes the process. Its sockets stay open, so to others it is silent, not gone.
func (n *Node) Pause() { n.t.Helper(); n.signal(pauseSignal) }

// Resume undoes Pause.
func (n *Node) Resume() { n.t.Helper(); n.signal(resumeSignal) }

// Wipe empties a stopped node's disk.
func (n *Node) Wipe() {
	n.t.Helper()
	require.Nil(n.t, n.process, "node %d is running", n.ID)
	require.NoError(n.t, os.RemoveAll(n.Dir))
}

func (n *Node) signal(signal os.Signal) {
	n.t.Helper()
	require.NotNil(n.t, n.process, "node %d is not running", n.ID)
	if signal == nil {
		n.t.Skip("this system cannot pause a process")
	}
	if err := n.process.command.Process.Signal(signal); !errors.Is(err, os.ErrProcessDone) {
		require.NoError(n.t, err)
	}
}
