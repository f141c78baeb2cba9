//go:build linux

package main

import (
	"fmt"
	"os"
	"os/exec"
	"regexp"
	"runtime"
	"strings"
)

// describeMachine leaves out what it cannot find.
func describeMachine() string {
	find := func(pattern string, text []byte) string {
		if match := regexp.MustCompile(pattern).FindSubmatch(text); match != nil {
			return string(match[1])
		}
		return ""
	}
	cpus, _ := os.ReadFile("/proc/cpuinfo")
	kernel, _ := os.ReadFile("/proc/sys/kernel/osrelease")
	text := fmt.Sprintf("%d cores of %s, %.0f GiB of memory, Linux %s, Go %s", runtime.NumCPU(), find(`model name\s*: (.*)`, cpus),
		procNumber("/proc/meminfo", "MemTotal:")/mib, find(`^(\d+\.\d+)`, kernel), strings.TrimPrefix(runtime.Version(), "go"))
	if java, err := exec.Command("java", "-version").CombinedOutput(); err == nil {
		text += ", Java " + find(`version "(.*?)"`, java)
	}
	return text
}
