package tools

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/klamm-io/klamm/compat-tests/programs"
)

func TestDeleteRecords(t *testing.T) {
	cluster := programs.Start(t, 1, nil)
	topic := filledTopic(cluster, 5)
	file := filepath.Join(t.TempDir(), "offsets.json")
	require.NoError(t, os.WriteFile(file, fmt.Appendf(nil, `{"version":1,"partitions":[{"topic":%q,"partition":0,"offset":3}]}`, topic), 0o600))
	require.Contains(t, cluster.Tool("kafka-delete-records.sh", "--offset-json-file", file), "low_watermark: 3")
	require.Equal(t, []string{"0-3", "0-4"}, programs.Values(cluster.Read(topic)))
}
