//go:build linux

package main

import (
	"os"
	"os/exec"
	"syscall"
)

// program is a node of any system but Kafka.
type program struct {
	path       string
	args       []string
	outputPath string
	command    *exec.Cmd
}

func (p *program) Start() error {
	output, err := os.OpenFile(p.outputPath, os.O_CREATE|os.O_WRONLY|os.O_APPEND, 0o600)
	if err != nil {
		return err
	}
	defer func() { _ = output.Close() }()
	command := exec.Command(p.path, p.args...)
	command.Stdout, command.Stderr, command.SysProcAttr = output, output, &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	if err := command.Start(); err != nil {
		return err
	}
	p.command = command
	return nil
}

func (p *program) Kill() {
	if p.command != nil && p.command.ProcessState == nil {
		_ = p.command.Process.Kill() // it fails only if the process has exited
		_ = p.command.Wait()
	}
}

func (p *program) PID() int { return p.command.Process.Pid }

func (p *program) Output() string {
	output, _ := os.ReadFile(p.outputPath) // absent before the first start
	return string(output)
}
