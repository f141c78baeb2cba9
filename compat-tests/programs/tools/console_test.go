package tools

import (
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/klamm-io/klamm/compat-tests/programs"
)

func TestConsoleKeepsEachKeysOrder(t *testing.T) {
	cluster := programs.Start(t, 1, nil)
	topic := cluster.CreateTopic(6)
	sent := []string{"coffee pads:10", "cola:2", "coffee pads:11", "tea:7", "cola:3", "coffee pads:12", "tea:8"}
	programs.Run(t, cluster.ToolCommand("kafka-console-producer.sh", "--topic", topic,
		"--property", "parse.key=true", "--property", "key.separator=:"), sent...)

	received := programs.Lines(cluster.Tool("kafka-console-consumer.sh", "--topic", topic, "--from-beginning", "--max-messages", "7",
		"--formatter-property", "print.key=true", "--formatter-property", "key.separator=:"))
	byProduct := func(a, b string) int { return strings.Compare(strings.Split(a, ":")[0], strings.Split(b, ":")[0]) }
	slices.SortStableFunc(sent, byProduct)
	slices.SortStableFunc(received, byProduct)
	require.Equal(t, sent, received)
}

func TestConsoleCreatesItsTopicAndReplaysAnOffset(t *testing.T) {
	cluster := programs.Start(t, 1, nil)
	topic := programs.Name("new")
	programs.Run(t, cluster.ToolCommand("kafka-console-producer.sh", "--topic", topic), "zero", "one", "two")
	require.Equal(t, "one\ntwo\n", cluster.Tool("kafka-console-consumer.sh", "--topic", topic, "--partition", "0", "--offset", "1", "--max-messages", "2"))
}
