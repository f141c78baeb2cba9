package reference

import (
	"context"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
)

// watchdogScript blocks on a pipe that only this process holds open. If the
// pipe closes first, this process has died, and the node must not outlive it.
const watchdogScript = `trap '' INT TERM HUP; read -r _ || { kill -9 "$1"; sleep 1; rm -rf "$2"; rmdir "$(dirname "$2")"; }`

// Node is one Kafka process. Its methods are for one goroutine at a time.
type Node struct {
	ID   int32
	Addr string
	// Dir holds server.properties, output.log and the log directory.
	Dir string

	controllerAddr string
	fullJVM        bool
	process        *os.Process
	exited         chan struct{}
}

// LogDir returns the node's log.dirs.
func (n *Node) LogDir() string { return filepath.Join(n.Dir, "data") }

func (n *Node) propertiesPath() string { return filepath.Join(n.Dir, "server.properties") }
func (n *Node) outputPath() string     { return filepath.Join(n.Dir, "output.log") }

func (n *Node) format(ctx context.Context, args []string, settings map[string]string) error {
	var text strings.Builder
	for _, name := range slices.Sorted(maps.Keys(settings)) {
		fmt.Fprintf(&text, "%s=%s\n", name, settings[name])
	}
	if err := os.MkdirAll(n.Dir, 0o755); err != nil {
		return err
	}
	if err := os.WriteFile(n.propertiesPath(), []byte(text.String()), 0o600); err != nil {
		return err
	}
	args = append([]string{"format", "--config", n.propertiesPath()}, args...)
	output, err := Command(ctx, "kafka-storage.sh", args...).CombinedOutput()
	if err != nil {
		return fmt.Errorf("formatting reference Kafka node %d: %w\n%s", n.ID, err, output)
	}
	return nil
}

// Start launches a node that is not running, without waiting for it to be ready.
func (n *Node) Start() error {
	output, err := os.OpenFile(n.outputPath(), os.O_CREATE|os.O_WRONLY|os.O_APPEND, 0o600)
	if err != nil {
		return err
	}
	defer func() { _ = output.Close() }()

	jvm := Command(context.Background(), "kafka-server-start.sh", n.propertiesPath())
	jvm.Stdout, jvm.Stderr = output, output
	jvm.Env = append(os.Environ(), "CLASSPATH="+filepath.Dir(n.Dir)) // where the exporter is, if there is one
	if !n.fullJVM {
		jvm.Env = append(jvm.Env, "KAFKA_QUICK_START=1")
	}
	if err := jvm.Start(); err != nil {
		return err
	}
	dismissWatchdog, err := startWatchdog(jvm.Process.Pid, n.Dir)
	if err != nil {
		_ = jvm.Process.Kill()
		_ = jvm.Wait()
		return err
	}
	exited := make(chan struct{})
	n.process, n.exited = jvm.Process, exited
	go func() {
		_ = jvm.Wait()
		dismissWatchdog()
		close(exited)
	}()
	return nil
}

func startWatchdog(pid int, dir string) (dismiss func(), err error) {
	watchdog := exec.Command("sh", "-c", watchdogScript, "watchdog", strconv.Itoa(pid), dir)
	pipe, err := watchdog.StdinPipe()
	if err != nil {
		return nil, err
	}
	if err := watchdog.Start(); err != nil {
		return nil, err
	}
	return func() {
		fmt.Fprintln(pipe)
		_ = watchdog.Wait()
	}, nil
}

// PID returns the process id of the JVM that was started last.
func (n *Node) PID() int { return n.process.Pid }

// Stop shuts the node down cleanly and waits for it.
func (n *Node) Stop() { n.end(syscall.SIGTERM) }

// Kill ends the node as kill -9 does and waits for it.
func (n *Node) Kill() { n.end(os.Kill) }

func (n *Node) end(signal os.Signal) {
	if n.process != nil {
		_ = n.process.Signal(signal) // It fails only if the node has already exited.
		<-n.exited
	}
}

// Output returns what the node has logged.
func (n *Node) Output() string {
	output, _ := os.ReadFile(n.outputPath())
	return string(output)
}
