package tools

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/klamm-io/klamm/compat-tests/programs"
)

func TestLogDirs(t *testing.T) {
	cluster := programs.Start(t, 1, nil)
	topic := filledTopic(cluster, 5, 0)
	output := cluster.Tool("kafka-log-dirs.sh", "--describe", "--topic-list", topic)
	require.Regexp(t, `"partition":"`+topic+`-0","size":[1-9]\d+,"offsetLag":0,"isFuture":false`, output)
	require.Contains(t, output, `"partition":"`+topic+`-1","size":0,`)
}
