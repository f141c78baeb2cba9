package main

import (
	"bytes"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/klamm-io/klamm/broker"
)

// withNode runs a lone node for the length of a call.
func withNode(t *testing.T, config broker.Config, use func(address string, client *kgo.Client)) {
	config.Listen, config.Log = "127.0.0.1:0", t.Output()
	b, err := broker.Start(t.Context(), config)
	require.NoError(t, err)
	defer func() { require.NoError(t, b.Close()) }()
	client, err := kgo.NewClient(kgo.SeedBrokers(b.Addrs()...))
	require.NoError(t, err)
	defer client.Close()
	use(b.Addrs()[0], client)
}

func writeOneRecordEach(t *testing.T, config broker.Config, topics int) {
	var records []*kgo.Record
	for i := range topics {
		config.Topics = append(config.Topics, broker.Topic{Name: fmt.Sprint("topic", i)})
		records = append(records, &kgo.Record{Topic: fmt.Sprint("topic", i)})
	}
	withNode(t, config, func(_ string, client *kgo.Client) {
		require.NoError(t, client.ProduceSync(t.Context(), records...).FirstErr())
	})
}

func countRecords(t *testing.T, client *kgo.Client) (records int64) {
	ends, err := kadm.NewClient(client).ListEndOffsets(t.Context())
	require.NoError(t, err)
	require.NoError(t, ends.Error())
	ends.Each(func(end kadm.ListedOffset) { records += end.Offset })
	return records
}

func TestShortenedMetadataStopsTheStartAndIsRebuilt(t *testing.T) {
	dir := t.TempDir()
	config := broker.Config{Listen: "127.0.0.1:0", DataDir: dir, Log: io.Discard}
	writeOneRecordEach(t, config, 100)
	_, err := runLogCommand("verify", dir)
	require.NoError(t, err)
	require.NoError(t, os.Truncate(filepath.Join(dir, "raft", "metadata.log"), 4096))

	_, err = broker.Start(t.Context(), config)
	require.ErrorContains(t, err, "shortened or an older copy")
	output, err := runLogCommand("verify", dir)
	require.ErrorContains(t, err, "damage was found")
	require.Contains(t, output, "shortened or an older copy")
	require.Contains(t, output, "Partitions: 100, damaged: 0.")
	_, err = runLogCommand("repair", dir, "--yes")
	require.ErrorContains(t, err, "--rebuild-metadata")

	output, err = runLogCommand("repair", dir, "--rebuild-metadata")
	require.ErrorContains(t, err, "nothing was changed")
	require.Contains(t, output, "topic99: restored from its folders, with 1 partition\n")
	t.Log(output)
	_, err = runLogCommand("repair", dir, "--rebuild-metadata", "--yes")
	require.NoError(t, err)
	_, err = runLogCommand("verify", dir)
	require.NoError(t, err)
	withNode(t, config, func(_ string, client *kgo.Client) { require.EqualValues(t, 100, countRecords(t, client)) })
}

func TestVerifyTellsMissingMetadataFromMetadataKeptElsewhere(t *testing.T) {
	dir, metadataDir := t.TempDir(), t.TempDir()
	writeOneRecordEach(t, broker.Config{Settings: map[string]string{"log.dirs": dir, "metadata.log.dir": metadataDir}}, 1)
	output, err := runLogCommand("verify", dir)
	require.NoError(t, err)
	require.Contains(t, output, "metadata: not checked")
	require.NoError(t, os.RemoveAll(filepath.Join(metadataDir, "raft")))
	output, err = runLogCommand("verify", dir, "--metadata-dir", metadataDir)
	require.Error(t, err)
	require.Contains(t, output, "the log is missing")
}

func TestRepairSetsAsideMetadataThatOtherControllersHave(t *testing.T) {
	config := broker.Config{DataDir: t.TempDir(), Brokers: 3}
	writeOneRecordEach(t, config, 3)
	dirs, err := filepath.Glob(filepath.Join(config.DataDir, "*2"))
	require.NoError(t, err)
	require.NoError(t, os.Truncate(filepath.Join(dirs[0], "raft", "metadata.log"), 1024))
	output, err := runLogCommand("repair", dirs[0], "--yes")
	require.NoError(t, err)
	require.Contains(t, output, "set aside as")
	withNode(t, config, func(_ string, client *kgo.Client) {
		topics, err := kadm.NewClient(client).ListTopics(t.Context())
		require.NoError(t, err)
		require.Len(t, topics, 3)
	})
}

func TestAcceptLoss(t *testing.T) {
	config := broker.Config{DataDir: t.TempDir()}
	writeOneRecordEach(t, config, 2)
	require.NoError(t, os.RemoveAll(filepath.Join(config.DataDir, "topic1-0")))
	withNode(t, config, func(address string, client *kgo.Client) {
		run := func(args ...string) (string, error) {
			var output bytes.Buffer
			root := newRootCommand()
			root.SetIn(strings.NewReader(""))
			root.SetOut(&output)
			root.SetErr(io.Discard)
			root.SetArgs(append([]string{"accept-loss", "--bootstrap", address}, args...))
			err := root.Execute()
			return output.String(), err
		}
		output, err := run()
		require.ErrorContains(t, err, "nothing was changed")
		require.Regexp(t, `^TOPIC.*\ntopic1 +0 +0 B on broker \d +-\n$`, output)
		output, err = run("topic0", "--yes")
		require.NoError(t, err)
		require.Equal(t, "No partition is waiting for a loss to be accepted.\n", output)
		output, err = run("--yes")
		require.NoError(t, err)
		require.Contains(t, output, "Elected a leader for 1 partition.")
		require.EqualValues(t, 1, countRecords(t, client))
	})
}
