package tools

import (
	"fmt"
	"os/exec"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/klamm-io/klamm/compat-tests/outside"
)

// librdkafka quietly sends batches uncompressed unless it likes the advertised versions.
func TestKcatCompressesInEachCodec(t *testing.T) {
	cluster := outside.Start(t, 1, nil)
	topic := outside.Name("kcat")
	kcat := func(args ...string) *exec.Cmd {
		return exec.Command("kcat", append([]string{"-b", cluster.Bootstrap()}, args...)...)
	}
	var sent []string
	for _, codec := range outside.Codecs {
		sent = append(sent, strings.Repeat(codec, 100))
		outside.Run(t, kcat("-P", "-t", topic, "-z", codec), sent[len(sent)-1])
	}
	stored := cluster.Read(topic)
	require.Equal(t, sent, outside.Values(stored))
	for i, record := range stored {
		require.Equal(t, outside.Codecs[i], outside.Codecs[record.Attrs.CompressionType()])
	}

	require.Equal(t, sent, outside.Lines(outside.Run(t, kcat("-C", "-t", topic, "-e", "-X", "check.crcs=true"))))
	require.Equal(t, sent[3:], outside.Lines(outside.Run(t, kcat("-C", "-t", topic, "-e", "-o", "-2"))))
	require.Contains(t, outside.Run(t, kcat("-L")), fmt.Sprintf("topic %q with 1 partitions", topic))
}
