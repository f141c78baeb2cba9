package main

import (
	"bytes"
	"context"
	"fmt"
	"os/exec"
	"path"
	"path/filepath"
	"strings"
)

// librariesDir is the module that pins the libraries' versions.
var librariesDir = filepath.Join("compat-tests", "library-tests", "modules")

// buildJob compiles a suite's programs, which may download modules, and so
// comes before the namespace. It also returns the library's version.
func buildJob(ctx context.Context, s suite, opts options) (*job, string, error) {
	j := &job{Options: opts, Suite: s.name, Omitted: omittedTests(exceptions[s.name], opts.Broker)}
	var version string
	for _, importPath := range s.packages {
		binary := testBinary{Name: path.Base(importPath)}
		binary.Path = opts.program(s.name + "-" + binary.Name)
		if _, err := goCommand(ctx, librariesDir, "test", "-c", "-vet=off", "-tags", s.buildTags, "-o", binary.Path, importPath); err != nil {
			return nil, "", err
		}
		listed, err := goCommand(ctx, librariesDir, "list", "-f", "{{.Module.Version}} {{.Dir}}", importPath)
		if err != nil {
			return nil, "", err
		}
		version, binary.Dir, _ = strings.Cut(listed, " ")
		j.Binaries = append(j.Binaries, binary)
	}
	for name, importPath := range s.programs {
		if _, err := goCommand(ctx, librariesDir, "build", "-o", opts.program(name), importPath); err != nil {
			return nil, "", err
		}
	}
	return j, version, nil
}

func goCommand(ctx context.Context, dir string, args ...string) (string, error) {
	var stderr bytes.Buffer
	cmd := exec.CommandContext(ctx, "go", args...)
	cmd.Dir, cmd.Stderr = dir, &stderr
	output, err := cmd.Output()
	if err != nil {
		return "", fmt.Errorf("go %s: %w\n%s", strings.Join(args, " "), err, &stderr)
	}
	return strings.TrimSpace(string(output)), nil
}
