//go:build linux

package main

import (
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"github.com/klamm-io/klamm/compat-tests/bench/load"
	"github.com/klamm-io/klamm/compat-tests/bench/report"
)

const (
	mib = 1 << 20
	gib = 1 << 30
)

// cpuTime is the user and system time of all of a process's threads, or 0 if it has gone.
func cpuTime(pid int) time.Duration {
	var spent unix.Timespec
	_ = unix.ClockGettime(int32(^pid<<3|2), &spent) // the id that clock_getcpuclockid(3) returns
	return time.Duration(spent.Nano())
}

func (c *cluster) cpuTime() (sum time.Duration) {
	for _, n := range c.nodes {
		sum += cpuTime(n.PID())
	}
	return sum
}

// compilerTime is the part of cpuTime that JVMs spent compiling.
func (c *cluster) compilerTime() (sum time.Duration) {
	for _, n := range c.nodes {
		threads, _ := filepath.Glob(fmt.Sprintf("/proc/%d/task/*", n.PID()))
		for _, thread := range threads {
			if name, _ := os.ReadFile(thread + "/comm"); strings.Contains(string(name), " Compiler") {
				sum += time.Duration(procNumber(thread+"/schedstat", ""))
			}
		}
	}
	return sum
}

// procNumber returns the number after label in a file of /proc, or 0.
func procNumber(path, label string) float64 {
	text, _ := os.ReadFile(path)
	_, rest, _ := strings.Cut(string(text), label)
	for field := range strings.FieldsSeq(rest) {
		number, _ := strconv.ParseFloat(field, 64)
		return number
	}
	return 0
}

func (c *cluster) memoryMiB(label string) (sum float64) {
	for _, n := range c.nodes {
		sum += procNumber(fmt.Sprintf("/proc/%d/status", n.PID()), label) / 1024
	}
	return sum
}

func (c *cluster) residentMiB() float64 { return c.memoryMiB("VmRSS:") }
func (c *cluster) peakMiB() float64     { return c.memoryMiB("VmHWM:") }

func (c *cluster) resetPeak() error {
	for _, n := range c.nodes {
		if err := os.WriteFile(fmt.Sprintf("/proc/%d/clear_refs", n.PID()), []byte("5"), 0); err != nil {
			return err
		}
	}
	return nil
}

// measure runs work, and returns its rates and what it cost the cluster's processes.
func (c *cluster) measure(work func() (load.Tally, error)) (report.Metrics, error) {
	runtime.GC()
	if err := c.resetPeak(); err != nil {
		return nil, err
	}
	brokerBefore, clientBefore, began := c.cpuTime(), cpuTime(os.Getpid()), time.Now()
	done, err := work()
	seconds := time.Since(began).Seconds()
	broker, client := (c.cpuTime() - brokerBefore).Seconds(), (cpuTime(os.Getpid()) - clientBefore).Seconds()
	m := report.Metrics{"seconds": seconds, "cpu_s": broker, "client_cpu_s": client, "peak_mib": c.peakMiB()}
	if done.Requests > 0 {
		m["requests_per_s"], m["cpu_us_per_request"] = float64(done.Requests)/seconds, broker*1e6/float64(done.Requests)
	}
	if done.Records > 0 {
		m["records_per_s"] = float64(done.Records) / seconds
	}
	if done.Bytes > 0 {
		m["mib_per_s"], m["cpu_s_per_gib"] = float64(done.Bytes)/mib/seconds, broker*gib/float64(done.Bytes)
	}
	return m, err
}

// time is measure for work that has no rate.
func (c *cluster) time(work func() error) (report.Metrics, error) {
	return c.measure(func() (load.Tally, error) { return load.Tally{}, work() })
}

// touchMemory uses and frees as much memory as writing so many bytes to each node will take. A virtual
// machine's host may have taken idle pages back, and would charge the broker for the first use of each.
func (c *cluster) touchMemory(bytes int64) error {
	memory, err := unix.Mmap(-1, 0, int(bytes*5/4)*len(c.nodes), unix.PROT_READ|unix.PROT_WRITE, unix.MAP_PRIVATE|unix.MAP_ANON)
	if err != nil {
		return err
	}
	_ = unix.Madvise(memory, unix.MADV_HUGEPAGE) // without huge pages this only takes longer
	for i := 0; i < len(memory); i += os.Getpagesize() {
		memory[i] = 1
	}
	return unix.Munmap(memory)
}

// settle waits a while for the cluster to fall idle, so that it does not disturb the next run.
func (c *cluster) settle() {
	const window, patience = 50 * time.Millisecond, 3 * time.Second
	for began := time.Now(); time.Since(began) < patience; {
		before := c.cpuTime()
		if time.Sleep(window); c.cpuTime()-before < window/5 {
			return
		}
	}
}
