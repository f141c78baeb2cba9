package long

import (
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kadm"

	"github.com/klamm-io/klamm/compat-tests/programs"
	"github.com/klamm-io/klamm/compat-tests/reference"
)

func TestStreamsApplicationReset(t *testing.T) {
	cluster := programs.Start(t, 1, nil)
	id, input := programs.Name("wordcount"), cluster.CreateTopic(1)
	changelog := id + "-counts-changelog"
	_, err := cluster.Admin.CreateTopic(cluster.Context(), 1, -1, nil, changelog)
	require.NoError(t, err)
	fill(cluster, input, 1, 5, "word")
	var offsets kadm.Offsets
	offsets.AddOffset(input, 0, 5, -1)
	programs.Eventually(t, func() error { return cluster.Admin.CommitAllOffsets(cluster.Context(), id, offsets) })

	cluster.Tool("kafka-streams-application-reset.sh", "--application-id", id, "--input-topics", input, "--to-offset", "2")
	cluster.AwaitCommitted(id, input, map[int32]int64{0: 2})
	topics, err := cluster.Admin.ListTopics(cluster.Context())
	require.NoError(t, err)
	require.Contains(t, topics.Names(), input)
	require.NotContains(t, topics.Names(), changelog)
}

func TestConnectInternalTopics(t *testing.T) {
	cluster := programs.Start(t, 1, nil)
	name := programs.Name("connect")
	settings := map[string]string{"bootstrap.servers": cluster.Bootstrap()}
	for _, kind := range []string{"config", "offset", "status"} {
		settings[kind+".storage.topic"], settings[kind+".storage.replication.factor"] = name+"-"+kind, "-1"
	}
	create := func() string {
		return programs.Run(t, reference.Command(t.Context(), "connect-internal-topics.sh", "create", "--worker-config", programs.PropertiesFile(t, settings)))
	}
	require.Contains(t, create(), "Created internal topic: "+name+"-status")
	cluster.AwaitTopic(name+"-config", 1)
	cluster.AwaitTopic(name+"-offset", 25)
	cluster.AwaitTopic(name+"-status", 5)
	require.Contains(t, create(), "Internal topic already exists: "+name+"-status")
}
