// Package reference runs Apache Kafka and its console tools, as installed by
// `make reference`, for tests to compare Klamm with. It needs a POSIX shell.
// It is not offered to other programs.
package reference

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
)

// Dir returns compat-tests/reference in the checkout that holds the working directory.
func Dir() (string, error) {
	dir, err := os.Getwd()
	if err != nil {
		return "", err
	}
	for {
		candidate := filepath.Join(dir, "compat-tests", "reference")
		if _, err := os.Stat(filepath.Join(candidate, "bin", "kafka-server-start.sh")); err == nil {
			return candidate, nil
		}
		parent := filepath.Dir(dir)
		if parent == dir {
			return "", errors.New("the reference Kafka is not installed: run `make reference`")
		}
		dir = parent
	}
}

// Command prepares one of Kafka's launchers, such as "kafka-topics.sh". The
// process it starts is the JVM itself. If Kafka is not installed, running the
// command says so.
func Command(ctx context.Context, launcher string, args ...string) *exec.Cmd {
	dir, err := Dir()
	cmd := exec.CommandContext(ctx, filepath.Join(dir, "bin", launcher), args...)
	if err != nil {
		cmd.Err = fmt.Errorf("%s: %w", launcher, err)
	}
	return cmd
}
