//go:build linux

package main

import (
	"context"
	"fmt"
	"regexp"
	"strconv"
	"syscall"

	"github.com/klamm-io/klamm/compat-tests/bench/load"
	"github.com/klamm-io/klamm/compat-tests/bench/report"
	"github.com/klamm-io/klamm/compat-tests/reference"
)

// kafkaTools runs Kafka's own performance tools with their default client settings. The figures are
// those that they print, and the broker's CPU time.
func kafkaTools(ctx context.Context, c *cluster, s scale) (report.Metrics, error) {
	const recordBytes = 1024
	topic, err := c.createTopic(ctx, 12)
	if err != nil {
		return nil, err
	}
	pings, err := c.createTopic(ctx, 1)
	if err != nil {
		return nil, err
	}
	records, roundTrips := strconv.Itoa(s.toolRecords), s.toolRecords/100
	moved := load.Tally{Bytes: int64(s.toolRecords) * recordBytes}
	metrics := report.Metrics{}
	for _, tool := range []struct {
		prefix, launcher string
		args             []string
		moved            load.Tally
		// result finds the figure in the output, and only if all records were counted.
		result string
	}{
		{"produce_", "kafka-producer-perf-test.sh",
			[]string{"--topic", topic.Name, "--num-records", records, "--record-size", strconv.Itoa(recordBytes), "--throughput", "-1"},
			moved, `(?m)^` + records + ` records sent, ([\d.]+) records/sec.*99th`},
		{"consume_", "kafka-consumer-perf-test.sh",
			[]string{"--topic", topic.Name, "--num-records", records, "--group", topic.Name, "--timeout", "60000"},
			moved, `(?m), ` + records + `, .*, ([\d.]+)$`},
		{"ping_", "kafka-e2e-latency.sh",
			[]string{"--topic", pings.Name, "--num-records", strconv.Itoa(roundTrips), "--record-size", "100", "--producer-acks", "all"},
			load.Tally{Requests: int64(roundTrips)}, `Avg latency: ([\d.]+) ms`},
	} {
		var output []byte
		cost, err := c.measure(func() (_ load.Tally, err error) {
			command := reference.Command(ctx, tool.launcher, append(tool.args, "--bootstrap-server", c.addrs[0])...)
			command.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
			output, err = command.CombinedOutput()
			return tool.moved, err
		})
		match := regexp.MustCompile(tool.result).FindSubmatch(output)
		if err != nil || match == nil {
			return nil, fmt.Errorf("%s gave no result (%v):\n%s", tool.launcher, err, output) //nolint:errorlint // err may be nil
		}
		if cost["printed"], err = strconv.ParseFloat(string(match[1]), 64); err != nil {
			return nil, err
		}
		metrics.With(tool.prefix, cost)
	}
	return metrics, c.discard(ctx, topic, pings)
}
