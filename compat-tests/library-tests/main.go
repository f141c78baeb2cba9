// Command library-tests runs the test suites of franz-go, sarama and kafka-go, unchanged
// and from their Go modules, against Klamm or the reference Kafka.
//
//	library-tests [-broker klamm|kafka] [-quick] [-run PATTERN] [-logs DIR] [SUITE...]
//
// It prints a table, and fails unless each test either passes or ends as
// exceptions.go says. Run it from the root of the repository.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"path/filepath"
	"slices"
	"syscall"
	"time"
)

// options is also what the process inside a namespace is told.
type options struct {
	Broker brokerKind
	Quick  bool
	Run    string
	// LogDir keeps the output of the tests and the brokers. WorkDir holds programs and data, and is removed.
	LogDir  string
	WorkDir string
}

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	var err error
	if path := os.Getenv(jobVariable); path != "" {
		err = workInsideNamespace(ctx, path)
	} else {
		err = run(ctx)
	}
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "suites:", err)
		os.Exit(1)
	}
}

func run(ctx context.Context) (err error) {
	opts, chosen, err := parseArguments()
	if err != nil {
		return err
	}
	if opts.WorkDir, err = os.MkdirTemp("", "klamm-suites-"); err != nil {
		return err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(opts.WorkDir)) }()
	if opts.Broker == klamm {
		if _, err := goCommand(ctx, ".", "build", "-o", opts.program("klamm"), "./cmd/klamm"); err != nil {
			return err
		}
	}

	var reports []report
	for _, s := range chosen {
		fmt.Printf("Running the tests of %s against %s\n", s.name, opts.Broker)
		r, err := runSuite(ctx, s, opts)
		if err != nil {
			return fmt.Errorf("%s: %w\nThe output is in %s", s.name, err, opts.LogDir)
		}
		reports = append(reports, r)
	}
	printReports(os.Stdout, reports)
	if slices.ContainsFunc(reports, func(r report) bool { return len(r.surprises) > 0 }) {
		return fmt.Errorf("some results are not the expected ones; the output is in %s", opts.LogDir)
	}
	return nil
}

func parseArguments() (opts options, chosen []suite, err error) {
	broker := flag.String("broker", string(klamm), "klamm, or kafka for the reference Kafka")
	logDir := flag.String("logs", filepath.Join("bin", "suites"), "keep the output of the tests and brokers in this `directory`")
	flag.BoolVar(&opts.Quick, "quick", false, "run franz-go's tests on one broker and with fewer records")
	flag.StringVar(&opts.Run, "run", "", "run only the tests that match this `pattern`, as with go test")
	flag.Parse()

	if opts.Broker = brokerKind(*broker); opts.Broker != klamm && opts.Broker != kafka {
		return opts, nil, fmt.Errorf("-broker is %q, but must be %s or %s", *broker, klamm, kafka)
	}
	if flag.NArg() == 0 {
		chosen = suites
	}
	for _, name := range flag.Args() {
		s, err := suiteNamed(name)
		if err != nil {
			return opts, nil, err
		}
		chosen = append(chosen, s)
	}
	if opts.LogDir, err = filepath.Abs(filepath.Join(*logDir, *broker)); err != nil {
		return opts, nil, err
	}
	return opts, chosen, os.MkdirAll(opts.LogDir, 0o755)
}

func runSuite(ctx context.Context, s suite, opts options) (report, error) {
	j, version, err := buildJob(ctx, s, opts)
	if err != nil {
		return report{}, err
	}
	began := time.Now()
	complete := opts.Run == ""
	err = j.workIsolated(ctx)
	if errors.Is(err, errNoNamespace) && !s.fixedPorts {
		fmt.Printf("Using free ports, and leaving out the tests that dial %s: %v\n", deadAddr, err)
		if err = j.omitDeadDials(); err == nil {
			err = j.work(ctx)
		}
	}
	if err != nil {
		return report{}, err
	}
	results, err := j.results()
	if err != nil {
		return report{}, err
	}
	r := judge(results, exceptions[s.name], opts.Broker, complete)
	r.suite, r.took = s.name+" "+version, time.Since(began)
	return r, nil
}

// program returns where the program with this name is built.
func (o options) program(name string) string {
	return filepath.Join(o.WorkDir, name+".exe") // only Windows minds the name
}
