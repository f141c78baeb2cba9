//go:build linux

// Command compare runs the same workloads against Klamm, Apache Kafka, kfake and the floor program,
// and writes the tables and the chart of docs/performance.md. `make bench` builds and runs it.
// It is not offered to other programs.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"path/filepath"
	"regexp"
	"runtime"
	"runtime/debug"
	"slices"
	"strings"
	"syscall"

	"github.com/klamm-io/klamm/compat-tests/bench/report"
)

func main() {
	if err := run(); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func run() error {
	b := &benchmark{scale: fullScale}
	flag.StringVar(&b.programs, "programs", "bin/bench", "the directory that holds klamm, kfake and floor")
	flag.StringVar(&b.baseline, "baseline", "", "another build of klamm, to run with its default settings")
	flag.StringVar(&b.resultsPath, "results", "bin/bench/results.json", "the file of samples; a workload that is run replaces its own")
	flag.IntVar(&b.rounds, "rounds", 0, "the measured runs of each workload, if not its own number")
	flag.DurationVar(&b.maxWarmUp, "warm-up", 0, "the longest warm-up of a JVM, if less than the workload's own")
	pattern := flag.String("run", "", "run only the workloads whose names match this regular expression")
	systems := flag.String("systems", strings.Join(report.Systems, ","), "the systems to run")
	smoke := flag.Bool("smoke", false, "make each run tiny, to show that it works; the figures mean nothing")
	page := flag.String("publish", "", "run nothing, and write the results into this `page` of the docs")
	flag.Parse()
	selected, err := regexp.Compile(*pattern)
	if err != nil {
		return err
	}
	if b.results, err = report.Load(b.resultsPath); err != nil {
		return err
	}
	if *page != "" {
		return b.results.Publish(*page)
	}
	if *smoke {
		b.scale, b.rounds = smokeScale, 1
	}
	b.systems = strings.Split(*systems, ",")
	for _, system := range b.systems {
		if !slices.Contains(report.Systems, system) {
			return fmt.Errorf("there is no system %q, only %v", system, report.Systems)
		}
	}
	if b.baseline != "" {
		b.systems = append(b.systems, report.Baseline)
	}
	chosen := slices.DeleteFunc(workloads(), func(w workload) bool {
		return !selected.MatchString(w.name) || w.name == "tools" && !slices.Contains(b.systems, report.Kafka) // they come with Kafka
	})
	if len(chosen) == 0 {
		return fmt.Errorf("no workload's name matches %q", *pattern)
	}

	prepareProcess()
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	err = b.runAll(ctx, chosen)
	if *smoke {
		return err
	}
	fmt.Print("\n", b.results.Tables())
	chartPath := strings.TrimSuffix(b.resultsPath, filepath.Ext(b.resultsPath)) + ".svg"
	return errors.Join(err, os.WriteFile(chartPath, b.results.Chart(), 0o644))
}

// prepareProcess keeps this process out of the brokers' way, and its environment out of their settings.
func prepareProcess() {
	runtime.GOMAXPROCS(1)
	debug.SetGCPercent(-1) // each run starts with a collection, and seldom needs another
	debug.SetMemoryLimit(512 * mib)
	for _, variable := range os.Environ() {
		if name, _, _ := strings.Cut(variable, "="); strings.HasPrefix(name, "KAFKA_") || strings.HasPrefix(name, "KLAMM_") {
			_ = os.Unsetenv(name) // it fails only for a malformed name
		}
	}
}
