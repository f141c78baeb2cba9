package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
)

const (
	// jobVariable names the file with a job, and marks the process inside a namespace.
	jobVariable = "KLAMM_SUITES_JOB"
	// noLoopbackExitCode is how that process says that it may not set the namespace up.
	noLoopbackExitCode = 3
)

var errNoNamespace = errors.New("a network namespace is not available")

// workIsolated runs the job in a copy of this program, in a network namespace that has
// only loopback. The suites hard-code their ports there, and dial others to see a refusal.
func (j *job) workIsolated(ctx context.Context) error {
	encoded, err := json.Marshal(j)
	if err != nil {
		return err
	}
	path := filepath.Join(j.Options.WorkDir, j.Suite+".json")
	if err := os.WriteFile(path, encoded, 0o600); err != nil {
		return err
	}
	self, err := os.Executable()
	if err != nil {
		return err
	}
	cmd := exec.CommandContext(ctx, self)
	cmd.Env = append(os.Environ(), jobVariable+"="+path)
	cmd.Stdout, cmd.Stderr = os.Stdout, os.Stderr
	cmd.Cancel = func() error { return cmd.Process.Signal(os.Interrupt) }
	if err := startInNamespace(cmd); err != nil {
		return fmt.Errorf("%w: %w", errNoNamespace, err)
	}
	err = cmd.Wait()
	if cmd.ProcessState.ExitCode() == noLoopbackExitCode {
		return errNoNamespace
	}
	return err
}

func workInsideNamespace(ctx context.Context, jobPath string) error {
	if err := raiseLoopback(); err != nil {
		fmt.Fprintln(os.Stderr, "suites: setting up loopback:", err)
		os.Exit(noLoopbackExitCode)
	}
	encoded, err := os.ReadFile(jobPath)
	if err != nil {
		return err
	}
	var j job
	if err := json.Unmarshal(encoded, &j); err != nil {
		return err
	}
	return j.work(ctx)
}
