package programs

import (
	"bytes"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

const shownOutputBytes = 6000

// Process is a running program. It is killed when the test ends, and if the
// test has failed, the end of its output is logged.
type Process struct {
	t      *testing.T
	cmd    *exec.Cmd
	input  io.WriteCloser
	stdout output
	stderr output
	exited chan struct{}
	err    error // valid once exited is closed
}

// Launch starts a command with a pipe to its standard input.
func Launch(t *testing.T, cmd *exec.Cmd) *Process {
	t.Helper()
	input, err := cmd.StdinPipe()
	require.NoError(t, err)
	p := &Process{t: t, cmd: cmd, input: input, exited: make(chan struct{})}
	cmd.Stdout, cmd.Stderr, cmd.WaitDelay = &p.stdout, &p.stderr, time.Second
	require.NoError(t, cmd.Start())
	go func() {
		p.err = cmd.Wait()
		close(p.exited)
	}()
	t.Cleanup(func() {
		p.Kill()
		if t.Failed() {
			t.Logf("%s\n%s%s", cmd, p.stdout.tail(), p.stderr.tail())
		}
	})
	return p
}

// Run gives a command its input and returns its standard output. It must succeed.
func Run(t *testing.T, cmd *exec.Cmd, input ...string) string {
	t.Helper()
	p := Launch(t, cmd)
	p.Send(input...)
	require.NoError(t, p.Finish(), p.Stderr())
	return p.Stdout()
}

// Send writes lines to standard input.
func (p *Process) Send(lines ...string) {
	p.t.Helper()
	if len(lines) > 0 {
		_, err := io.WriteString(p.input, strings.Join(lines, "\n")+"\n")
		require.NoError(p.t, err)
	}
}

// Finish closes standard input, waits for the program to end, and returns how it did.
func (p *Process) Finish() error {
	p.t.Helper()
	_ = p.input.Close()
	select {
	case <-p.exited:
	case <-time.After(patience):
		p.t.Fatalf("%s still runs after %v", p.cmd, patience)
	}
	return p.err
}

// Stop sends a signal and waits for the program to end.
func (p *Process) Stop(signal os.Signal) {
	p.t.Helper()
	_ = p.cmd.Process.Signal(signal) // It fails only if the program has ended.
	_ = p.Finish()
}

// Kill ends the program as kill -9 does.
func (p *Process) Kill() { p.Stop(os.Kill) }

// Stdout returns what the program has written to standard output so far.
func (p *Process) Stdout() string { return p.stdout.String() }

// Stderr returns what the program has written to standard error so far.
func (p *Process) Stderr() string { return p.stderr.String() }

// Lines returns the complete lines of standard output so far.
func (p *Process) Lines() []string { return Lines(p.Stdout()) }

// Await is Eventually, but fails at once if the program ends first.
func (p *Process) Await(check func() error) {
	p.t.Helper()
	Eventually(p.t, func() error {
		p.t.Helper()
		select {
		case <-p.exited:
			require.NoError(p.t, check(), "%s has ended: %v", p.cmd, p.err)
			return nil
		default:
			return check()
		}
	})
}

// AwaitLines waits until standard output has at least count lines.
func (p *Process) AwaitLines(count int) {
	p.t.Helper()
	p.Await(func() error {
		if got := len(p.Lines()); got < count {
			return fmt.Errorf("%d lines of %d", got, count)
		}
		return nil
	})
}

// Lines splits text into its complete lines.
func Lines(text string) []string {
	lines := strings.Split(text, "\n")
	return lines[:len(lines)-1]
}

// output is a buffer that may be read while it is written.
type output struct {
	mu   sync.Mutex
	text bytes.Buffer
}

func (o *output) Write(data []byte) (int, error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.text.Write(data)
}

func (o *output) String() string {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.text.String()
}

func (o *output) tail() string {
	text := o.String()
	return text[max(0, len(text)-shownOutputBytes):]
}
