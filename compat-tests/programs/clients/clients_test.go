// Package clients tests Klamm with the major client libraries. Each has a small
// driver, and ../README.md gives the command line that they share.
// It is not offered to other programs.
package clients

import (
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/klamm-io/klamm/compat-tests/programs"
)

const python = "installed/python/bin/python"

// A client is a library and how to run its driver.
type client struct {
	name     string
	command  []string
	env      []string
	codecs   []string
	noCreate bool
}

var (
	java4 = client{
		name: "java-4", codecs: programs.Codecs,
		command: []string{"../../reference/run.sh", "tool", "Driver"}, env: []string{"CLASSPATH=installed/classes4"},
	}
	java3 = client{name: "java-3", codecs: programs.Codecs, command: []string{
		"java", "-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC", "-Dorg.slf4j.simpleLogger.defaultLogLevel=warn",
		"-cp", "installed/java3/*:installed/classes3", "Driver",
	}}
	confluent   = client{name: "confluent-kafka", codecs: programs.Codecs, command: []string{python, "python/drive_confluent.py"}}
	kcat        = client{name: "kcat", codecs: programs.Codecs, command: []string{python, "python/drive_kcat.py"}, noCreate: true}
	kafkaPython = client{name: "kafka-python", codecs: programs.Codecs, command: []string{python, "python/drive_kafka_python.py"}}
	aiokafka    = client{name: "aiokafka", codecs: programs.Codecs, command: []string{python, "python/drive_aiokafka.py"}}
	kafkaJS     = client{name: "kafkajs", codecs: []string{"none", "gzip"}, command: []string{"node", "kafkajs/driver.js"}}
	sarama      = client{name: "sarama", codecs: programs.Codecs, command: []string{"installed/godriver", "sarama"}}
	kafkaGo     = client{name: "kafka-go", codecs: programs.Codecs, command: []string{"installed/godriver", "kafka-go"}}

	allClients = []client{java4, java3, confluent, kcat, kafkaPython, aiokafka, kafkaJS, sarama, kafkaGo}

	// Widely used releases that guess at versions or ignore the advertised ones.
	// The Go ones need requests that Kafka 4 has dropped and Klamm still serves.
	oldClients = []client{
		{name: "kafka-python-old", codecs: programs.Codecs, command: kafkaPython.command, env: []string{"PYTHONPATH=installed/python-old"}},
		{name: "sarama-old", codecs: programs.Codecs[:4], command: []string{"installed/godriver-old", "sarama"}},
		{name: "kafka-go-old", codecs: programs.Codecs, command: []string{"installed/godriver-old", "kafka-go"}},
	}
)

// each runs a test for each of the clients, all in parallel.
func each(t *testing.T, clients []client, test func(*testing.T, client)) {
	programs.Begin(t)
	for _, c := range clients {
		t.Run(c.name, func(t *testing.T) { test(t, c) })
	}
}

// driver prepares a run of the client's driver. Options are NAME=VALUE.
func (c client) driver(cluster *programs.Cluster, mode string, options ...string) *exec.Cmd {
	args := slices.Concat(c.command[1:], []string{mode, "bootstrap=" + cluster.Bootstrap(), "origin=" + c.name}, options)
	cmd := exec.Command(c.command[0], args...)
	cmd.Env = append(os.Environ(), c.env...)
	return cmd
}

// consume starts a group member. Later options beat earlier ones.
func (c client) consume(t *testing.T, cluster *programs.Cluster, topic, group string, options ...string) *programs.Process {
	common := []string{"topic=" + topic, "group=" + group, "isolation=read_uncommitted"}
	return programs.Launch(t, c.driver(cluster, "consume", append(common, options...)...))
}

// input returns lines for a producer. Each value starts with the label, and
// compresses well, since some clients drop a codec that saves nothing.
func input(label string, count int) []string {
	lines := make([]string, count)
	for i := range lines {
		lines[i] = fmt.Sprintf("key-%d\t%s %d %s", i%20, label, i, strings.Repeat("z", 200))
	}
	return lines
}

// printed returns records as drivers print them.
func printed(records []*kgo.Record) []string {
	lines := make([]string, len(records))
	for i, r := range records {
		var origin []byte
		if len(r.Headers) == 1 && r.Headers[0].Key == "origin" {
			origin = r.Headers[0].Value
		}
		lines[i] = fmt.Sprintf("%d\t%d\t%d\t%s\t%s\t%s", r.Partition, r.Offset, r.Timestamp.UnixMilli(), origin, r.Key, r.Value)
	}
	return lines
}

// byFirstField groups lines and keeps their order within each group: input by
// key, and printed records by partition.
func byFirstField(lines []string) map[string][]string {
	grouped := map[string][]string{}
	for _, line := range lines {
		first, rest, _ := strings.Cut(line, "\t")
		grouped[first] = append(grouped[first], rest)
	}
	return grouped
}

// asInput returns records as the lines that a producer was given.
func asInput(records []*kgo.Record) []string {
	lines := make([]string, len(records))
	for i, r := range records {
		lines[i] = string(r.Key) + "\t" + string(r.Value)
	}
	return lines
}
