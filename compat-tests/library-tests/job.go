package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"time"
)

const (
	testTimeout = 30 * time.Minute
	// quickParallelism exceeds the number of cores, because the tests mostly wait.
	quickParallelism = "8"
	// firstTry and secondTry end the names of the logs.
	firstTry, secondTry = "-tests", "-tests-again"
	// deadAddr is where some of franz-go's unit tests expect nobody to listen.
	deadAddr = "127.0.0.1:1"
)

// job is one suite, built and ready to run. It crosses into the namespace as JSON.
type job struct {
	Options  options
	Suite    string
	Binaries []testBinary
	// Omitted names the tests that must not run.
	Omitted []string

	// stops ends what the job has started, last first.
	stops []func() error
}

type testBinary struct {
	Name, Path string
	// Dir is the package's source, where its tests look for their files.
	Dir string

	environment []string
}

// work starts the suite's brokers, runs its tests, and leaves their output in the log directory.
func (j *job) work(ctx context.Context) (err error) {
	s, err := suiteNamed(j.Suite)
	if err != nil {
		return err
	}
	defer func() {
		for i := len(j.stops) - 1; i >= 0; i-- {
			err = errors.Join(err, j.stops[i]())
		}
	}()
	environment, err := s.prepare(ctx, j)
	if err != nil {
		return err
	}
	for _, binary := range j.Binaries {
		binary.environment = environment
		if err := j.runPackage(ctx, binary); err != nil {
			return err
		}
	}
	return nil
}

// runPackage runs a package's tests. The quick run, which is for busy shared machines, then repeats
// those that failed, one at a time: several have deadlines of a few seconds on the wall clock.
func (j *job) runPackage(ctx context.Context, binary testBinary) error {
	pattern := cmp.Or(j.Options.Run, "^Test") // Examples and fuzz targets are not about the broker.
	if !j.Options.Quick {
		return j.runTests(ctx, binary, firstTry, "-test.run", pattern)
	}
	if err := j.runTests(ctx, binary, firstTry, "-test.run", pattern, "-test.parallel", quickParallelism); err != nil {
		return err
	}
	results, err := j.readResults(binary, firstTry)
	if failed := failedTests(results); len(failed) > 0 {
		return j.runTests(ctx, binary, secondTry, "-test.run", exactPattern(failed), "-test.parallel", "1")
	}
	return err
}

// runTests does not count failed tests as an error.
func (j *job) runTests(ctx context.Context, binary testBinary, try string, args ...string) error {
	output, err := os.Create(j.logPath(binary.Name + try))
	if err != nil {
		return err
	}
	cmd := exec.CommandContext(ctx, binary.Path,
		append(args, "-test.v=test2json", "-test.timeout", testTimeout.String(), "-test.skip", exactPattern(j.Omitted))...)
	cmd.Dir, cmd.Stdout, cmd.Stderr, cmd.SysProcAttr = binary.Dir, output, output, dieWithParent()
	// Without the caller's PATH, no test finds docker and acts on the host's containers.
	cmd.Env = append(binary.environment, "PATH=", "TMPDIR="+j.Options.WorkDir)
	err = cmd.Run()
	if _, ended := errors.AsType[*exec.ExitError](err); ended {
		err = ctx.Err()
	}
	return errors.Join(err, output.Close())
}

// exactPattern matches exactly the named tests and subtests.
func exactPattern(names []string) string {
	patterns := make([]string, len(names))
	for i, name := range names {
		patterns[i] = "^" + strings.ReplaceAll(regexp.QuoteMeta(name), "/", "$/^") + "$"
	}
	return strings.Join(patterns, "|")
}

var testDeclaration = regexp.MustCompile(`(?m)^func (Test\w+)\(`)

// omitDeadDials leaves out the files of tests that dial deadAddr, which outside
// a namespace is not ours. None of those tests uses a broker.
func (j *job) omitDeadDials() error {
	for _, binary := range j.Binaries {
		files, err := filepath.Glob(filepath.Join(binary.Dir, "*_test.go"))
		if err != nil {
			return err
		}
		for _, file := range files {
			source, err := os.ReadFile(file)
			if err != nil {
				return err
			}
			if strings.Contains(string(source), `"`+deadAddr+`"`) {
				for _, match := range testDeclaration.FindAllSubmatch(source, -1) {
					j.Omitted = append(j.Omitted, string(match[1]))
				}
			}
		}
	}
	return nil
}

// results reads what work left.
func (j *job) results() ([]result, error) {
	var all []result
	for _, binary := range j.Binaries {
		results, err := j.readResults(binary, firstTry)
		if j.Options.Quick && len(failedTests(results)) > 0 {
			var again []result
			again, err = j.readResults(binary, secondTry)
			results = withSecondTries(results, again)
		}
		if err != nil {
			return nil, fmt.Errorf("package %s: %w", binary.Name, err)
		}
		all = append(all, results...)
	}
	if len(all) == 0 {
		return nil, errors.New("no test ran")
	}
	for _, name := range j.Omitted {
		all = append(all, result{name: name, outcome: omitted})
	}
	return all, nil
}

func (j *job) readResults(binary testBinary, try string) ([]result, error) {
	output, err := os.ReadFile(j.logPath(binary.Name + try))
	if err != nil {
		return nil, err
	}
	return parseResults(string(output))
}

func (j *job) logPath(name string) string {
	return filepath.Join(j.Options.LogDir, j.Suite+"."+name+".log")
}

// launch starts a server that must last until the job ends.
func (j *job) launch(logName string, cmd *exec.Cmd) error {
	output, err := os.Create(j.logPath(logName))
	if err != nil {
		return err
	}
	cmd.Stdout, cmd.Stderr, cmd.SysProcAttr = output, output, dieWithParent()
	if err := cmd.Start(); err != nil {
		return errors.Join(err, output.Close())
	}
	exited := make(chan error, 1)
	go func() { exited <- cmd.Wait() }()
	j.stops = append(j.stops, func() error {
		select {
		case <-exited:
			return errors.Join(fmt.Errorf("%s ended by itself: %v", logName, cmd.ProcessState), output.Close())
		default:
			_ = cmd.Process.Kill() // It fails only if the process has just ended.
			<-exited
			return output.Close()
		}
	})
	return nil
}
