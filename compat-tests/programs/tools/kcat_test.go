package tools

import (
	"fmt"
	"os/exec"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/klamm-io/klamm/compat-tests/programs"
)

// librdkafka quietly sends batches uncompressed unless it likes the advertised versions.
func TestKcatCompressesInEachCodec(t *testing.T) {
	cluster := programs.Start(t, 1, nil)
	topic := programs.Name("kcat")
	kcat := func(args ...string) *exec.Cmd {
		return exec.Command("kcat", append([]string{"-b", cluster.Bootstrap()}, args...)...)
	}
	var sent []string
	for _, codec := range programs.Codecs {
		sent = append(sent, strings.Repeat(codec, 100))
		programs.Run(t, kcat("-P", "-t", topic, "-z", codec), sent[len(sent)-1])
	}
	stored := cluster.Read(topic)
	require.Equal(t, sent, programs.Values(stored))
	for i, record := range stored {
		require.Equal(t, programs.Codecs[i], programs.Codecs[record.Attrs.CompressionType()])
	}

	require.Equal(t, sent, programs.Lines(programs.Run(t, kcat("-C", "-t", topic, "-e", "-X", "check.crcs=true"))))
	require.Equal(t, sent[3:], programs.Lines(programs.Run(t, kcat("-C", "-t", topic, "-e", "-o", "-2"))))
	require.Contains(t, programs.Run(t, kcat("-L")), fmt.Sprintf("topic %q with 1 partitions", topic))
}
