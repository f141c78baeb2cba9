package tools

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/klamm-io/klamm/compat-tests/programs"
	"github.com/klamm-io/klamm/compat-tests/reference"
)

func TestReplicaVerification(t *testing.T) {
	cluster := programs.Start(t, 3, nil)
	topic := placedTopic(t, cluster, 1, 2, 3)
	for _, value := range []string{"a", "b", "c"} {
		cluster.Produce([]*kgo.Record{{Topic: topic, Value: []byte(value)}})
	}
	verifier := programs.Launch(t, reference.Command(t.Context(), "kafka-replica-verification.sh", "--broker-list", cluster.Bootstrap(),
		"--topics-include", topic, "--time", "-2", "--report-interval-ms", "100", "--max-wait-ms", "100"))
	verifier.Await(func() error {
		if want := "max lag is 0 for partition " + topic + "-0 at offset 3 "; !strings.Contains(verifier.Stdout(), want) {
			return fmt.Errorf("it has not printed %q", want)
		}
		return nil
	})
	require.NotContains(t, verifier.Stdout(), "doesn't match")
}
