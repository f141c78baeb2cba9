package tools

import (
	"fmt"
	"strconv"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/klamm-io/klamm/compat-tests/programs"
)

func TestGetOffsets(t *testing.T) {
	cluster := programs.Start(t, 1, nil)
	topic := filledTopic(cluster, 5, 3)
	for time, want := range map[string][2]int{
		"earliest":      {0, 0},
		"latest":        {5, 3},
		"max-timestamp": {4, 2},
		strconv.FormatInt(firstTimestamp.UnixMilli()+1500, 10): {2, 2},
	} {
		require.Equal(t, fmt.Sprintf("%s:0:%d\n%[1]s:1:%[3]d\n", topic, want[0], want[1]),
			cluster.Tool("kafka-get-offsets.sh", "--topic", topic, "--time", time), time)
	}
}
