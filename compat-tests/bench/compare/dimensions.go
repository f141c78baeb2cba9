//go:build linux

package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"time"

	"github.com/klamm-io/klamm/compat-tests/bench/load"
	"github.com/klamm-io/klamm/compat-tests/bench/report"
)

// dimensions are the further things of which users have many. Each is run at two
// sizes, on a node that it starts with the flags that it needs.
func dimensions() (all []workload) {
	const set = "--override"
	for _, d := range []struct {
		name string
		run  runFunc
	}{
		{"topics", grow(load.AddTopics)},
		{"offsets", grow(load.AddOffsets)},
		{"members", grow(load.AddMembers, set, "group.consumer.session.timeout.ms=60000")},
		{"share-states", grow(load.AddShareStates)},
		{"transactions", grow(load.AddTransactions)},
		{"producers", grow(load.AddProducers)},
		{"segments", grow(load.AddSegments)},
		{"keys", grow(load.AddKeys, set, "log.cleaner.backoff.ms=100")},
		{"acls", grow(load.AddACLs, set, "super.users=User:ANONYMOUS",
			set, "authorizer.class.name=org.apache.kafka.metadata.authorizer.StandardAuthorizer")},
		{"users", grow(load.AddUsers)},
		{"quotas", grow(load.AddQuotas)},
		{"tokens", halved(grow(load.AddTokens, "--user", load.User+":"+load.Password, set, "delegation.token.secret.key=bench"))},
		{"seed", longSeed},
		{"line", longLine},
	} {
		klamm := []string{report.Klamm}
		all = append(all,
			workload{"grow-" + d.name + "-tenth", klamm, 1, unstarted, 3, 0, tenth(d.run)},
			workload{"grow-" + d.name, klamm, 1, unstarted, 3, 0, d.run})
	}
	return all
}

// halved keeps within what one user may request.
func halved(run runFunc) runFunc {
	return func(ctx context.Context, c *cluster, s scale) (report.Metrics, error) {
		s.many /= 2
		return run(ctx, c, s)
	}
}

// startLone returns once the node answers, which it may do before a login.
func (c *cluster) startLone(ctx context.Context, flags ...string) error {
	p := c.nodes[0].(*program)
	p.args = append(p.args, flags...)
	if err := p.Start(); err != nil {
		return err
	}
	if err := await(ctx, "the node's port", func() bool {
		conn, err := net.Dial("tcp", c.addrs[0])
		return err == nil && conn.Close() == nil
	}); err != nil {
		return err
	}
	return load.Greet(ctx, c.addrs[0])
}

// timeStart counts all that the node's new process has spent by the time it answers.
func (c *cluster) timeStart(ctx context.Context, flags ...string) (report.Metrics, error) {
	began := time.Now()
	if err := c.startLone(ctx, flags...); err != nil {
		return nil, err
	}
	return report.Metrics{"seconds": time.Since(began).Seconds(), "cpu_s": c.cpuTime().Seconds(), "peak_mib": c.peakMiB()}, nil
}

// grow measures a growth, and the start after kill -9 that follows it.
func grow(growth load.Growth, flags ...string) runFunc {
	return func(ctx context.Context, c *cluster, s scale) (report.Metrics, error) {
		if err := c.startLone(ctx, flags...); err != nil {
			return nil, err
		}
		work, err := c.time(func() error { return growth(ctx, c.addrs[0], s.many) })
		if err != nil {
			return nil, err
		}
		c.nodes[0].Kill()
		restart, err := c.timeStart(ctx)
		return inSequence(work, restart), err
	}
}

func inSequence(a, b report.Metrics) report.Metrics {
	return report.Metrics{
		"seconds": a["seconds"] + b["seconds"], "cpu_s": a["cpu_s"] + b["cpu_s"], "peak_mib": max(a["peak_mib"], b["peak_mib"]),
	}
}

// longSeed starts a node from a file of users, each with an ACL.
func longSeed(ctx context.Context, c *cluster, s scale) (report.Metrics, error) {
	users, acls := []byte("users:\n"), []byte("acls:\n")
	for i := range s.many {
		users = fmt.Appendf(users, "- {name: u%d, password: p}\n", i)
		acls = fmt.Appendf(acls, "- {user: u%d, topic: t, allow: read}\n", i)
	}
	path := c.dataDirs[0] + ".yaml"
	if err := os.WriteFile(path, append(users, acls...), 0o600); err != nil {
		return nil, err
	}
	return c.timeStart(ctx, "--seed", path)
}

// longLine pipes one line to the command line. The CPU time is the command's.
func longLine(ctx context.Context, c *cluster, s scale) (report.Metrics, error) {
	if err := c.startLone(ctx, "--topic", "line", "--override", "message.max.bytes=100000000"); err != nil {
		return nil, err
	}
	command := exec.CommandContext(ctx, c.nodes[0].(*program).path, "produce", "line", "--bootstrap", c.addrs[0])
	command.Stdin = bytes.NewReader(bytes.Repeat([]byte("x"), s.many*5000))
	began := time.Now()
	if output, err := command.CombinedOutput(); err != nil {
		return nil, errors.Join(err, errors.New(string(output)))
	}
	spent := command.ProcessState.UserTime() + command.ProcessState.SystemTime()
	return report.Metrics{"seconds": time.Since(began).Seconds(), "cpu_s": spent.Seconds(), "peak_mib": c.peakMiB()}, nil
}
