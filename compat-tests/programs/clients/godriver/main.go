// Command godriver drives sarama and kafka-go for the client tests. Its first
// argument names the client; the rest is the command line of every driver.
package main

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"iter"
	"log"
	"os"
	"runtime/debug"
	"strconv"
	"strings"
)

type options map[string]string

var clients = map[string]map[string]func(options){"sarama": saramaModes, "kafka-go": kafkaGoModes}

func main() {
	opts := options{}
	for _, pair := range os.Args[3:] {
		name, value, _ := strings.Cut(pair, "=")
		opts[name] = value
	}
	clients[os.Args[1]][os.Args[2]](opts)
}

func (o options) brokers() []string { return strings.Split(o["bootstrap"], ",") }

func (o options) number(name string) int64 { return must(strconv.ParseInt(o[name], 10, 64)) }

func check(err error) {
	if err != nil {
		_ = log.Output(2, err.Error())
		os.Exit(1)
	}
}

func must[T any](value T, err error) T {
	check(err)
	return value
}

// inputLines yields each line's first field and the rest.
func inputLines() iter.Seq2[string, string] {
	return func(yield func(string, string) bool) {
		for lines := bufio.NewScanner(os.Stdin); lines.Scan(); {
			if first, rest, _ := strings.Cut(lines.Text(), "\t"); !yield(first, rest) {
				return
			}
		}
	}
}

// untilInputCloses returns a context that ends with standard input.
func untilInputCloses() context.Context {
	ctx, cancel := context.WithCancel(context.Background())
	go func() {
		defer cancel()
		must(io.Copy(io.Discard, os.Stdin))
	}()
	return ctx
}

func printRecord(partition int, offset, timestampMs int64, origin, key, value []byte) {
	fmt.Printf("%d\t%d\t%d\t%s\t%s\t%s\n", partition, offset, timestampMs, origin, key, value)
}

func printVersion(module string) func(options) {
	return func(options) {
		info, _ := debug.ReadBuildInfo()
		for _, dependency := range info.Deps {
			if dependency.Path == module {
				fmt.Println(strings.TrimPrefix(dependency.Version, "v"))
			}
		}
	}
}
