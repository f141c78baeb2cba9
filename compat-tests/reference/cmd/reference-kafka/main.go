// Command reference-kafka runs a throwaway Apache Kafka on loopback.
//
//	reference-kafka [-nodes N] [-set KEY=VALUE]... [COMMAND [ARGUMENT...]]
//
// With a command, it runs that with BOOTSTRAP set to Kafka's addresses and then
// stops Kafka. Without one, it prints the addresses and serves until interrupted.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"strings"
	"syscall"

	"github.com/klamm-io/klamm/compat-tests/reference"
)

func main() {
	opts := reference.Options{Settings: map[string]string{}}
	flag.IntVar(&opts.Nodes, "nodes", 1, "number of nodes")
	flag.BoolVar(&opts.FullJVM, "full-jvm", false, "use Kafka's own heap and collector, for measurements")
	flag.Func("set", "a broker setting, as `KEY=VALUE`; repeatable", func(setting string) error {
		name, value, ok := strings.Cut(setting, "=")
		if !ok {
			return errors.New("want KEY=VALUE")
		}
		opts.Settings[name] = value
		return nil
	})
	flag.Parse()
	if err := run(opts, flag.Args()); err != nil {
		fmt.Fprintln(os.Stderr, "reference-kafka:", err)
		os.Exit(1)
	}
}

func run(opts reference.Options, command []string) (err error) {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	cluster, err := reference.Start(ctx, opts)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, cluster.Close()) }()

	bootstrap := strings.Join(cluster.Addrs(), ",")
	if len(command) == 0 {
		fmt.Println(bootstrap)
		<-ctx.Done()
		return nil
	}
	cmd := exec.CommandContext(ctx, command[0], command[1:]...)
	cmd.Env = append(os.Environ(), "BOOTSTRAP="+bootstrap)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = os.Stdin, os.Stdout, os.Stderr
	return cmd.Run()
}
