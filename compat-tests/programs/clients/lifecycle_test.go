package clients

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/klamm-io/klamm/compat-tests/programs"
)

const partitions = 4

// TestLifecycle takes each client through the life of a topic and a group, on a broker that has just started.
func TestLifecycle(t *testing.T) {
	clients := allClients
	if programs.Embedded() {
		clients = slices.Concat(clients, oldClients)
	}
	each(t, clients, func(t *testing.T, c client) {
		l := lifecycle{t: t, client: c, cluster: programs.Start(t, 1, nil), group: programs.Name("group")}
		t.Log("version", strings.TrimSpace(programs.Run(t, c.driver(l.cluster, "version"))))
		l.create()
		l.produceInEachCodec()
		l.seekByTime()
		l.consumeThroughRebalances()
		l.resume()
	})
}

type lifecycle struct {
	t *testing.T
	client
	cluster      *programs.Cluster
	topic, group string
	stored       []*kgo.Record
}

func (l *lifecycle) run(mode string, lines []string, options ...string) []string {
	return programs.Lines(programs.Run(l.t, l.driver(l.cluster, mode, append(options, "topic="+l.topic)...), lines...))
}

func (l *lifecycle) create() {
	if l.noCreate {
		l.topic = l.cluster.CreateTopic(partitions)
		return
	}
	l.topic = programs.Name(l.name)
	l.run("create", nil, "partitions="+strconv.Itoa(partitions))
	l.cluster.AwaitTopic(l.topic, partitions)
}

func (l *lifecycle) produceInEachCodec() {
	var sent []string
	for _, codec := range l.codecs {
		lines := input(codec, 60)
		l.run("produce", lines, "codec="+codec)
		sent = append(sent, lines...)
	}
	l.stored = l.cluster.Read(l.topic)
	require.Equal(l.t, byFirstField(sent), byFirstField(asInput(l.stored)))
	for _, r := range l.stored {
		asked, _, _ := strings.Cut(string(r.Value), " ")
		require.Equal(l.t, asked, programs.Codecs[r.Attrs.CompressionType()], "the codec of the stored batch")
		require.Equal(l.t, []kgo.RecordHeader{{Key: "origin", Value: []byte(l.name)}}, r.Headers)
	}
}

// seekByTime asks for a time that no record has, between two runs of the producer.
func (l *lifecycle) seekByTime() {
	i := slices.IndexFunc(l.stored, func(r *kgo.Record) bool { return strings.HasPrefix(string(r.Value), l.codecs[1]) })
	require.Zero(l.t, l.stored[i].Partition)
	after := l.stored[i-1].Timestamp.UnixMilli() + 1
	require.Equal(l.t, printed(l.stored[i:i+1]), l.run("seek", nil, fmt.Sprint("time=", after)))
}

func (l *lifecycle) consumeThroughRebalances() {
	first := l.consume(l.t, l.cluster, l.topic, l.group)
	first.AwaitLines(len(l.stored))
	l.cluster.AwaitCommitted(l.group, l.topic, l.cluster.Ends(l.topic))

	second := l.consume(l.t, l.cluster, l.topic, l.group)
	l.cluster.AwaitMembers(l.group, 2)
	shared := l.addToEachPartition()
	first.AwaitLines(len(l.stored) + len(shared)/2)
	second.AwaitLines(len(shared) / 2)

	require.NoError(l.t, second.Finish())
	require.Len(l.t, byFirstField(second.Lines()), partitions/2, "the second member's partitions")
	l.cluster.AwaitMembers(l.group, 1)
	takenOver := l.addToEachPartition()
	first.AwaitLines(len(l.stored) + len(shared)/2 + len(takenOver))

	require.NoError(l.t, first.Finish())
	require.ElementsMatch(l.t, slices.Concat(printed(l.stored), shared, takenOver), append(first.Lines(), second.Lines()...))
	require.Equal(l.t, byFirstField(printed(l.stored)), byFirstField(first.Lines()[:len(l.stored)]), "order within partitions")
	l.cluster.AwaitMembers(l.group, 0)
	l.cluster.AwaitCommitted(l.group, l.topic, l.cluster.Ends(l.topic))
}

func (l *lifecycle) resume() {
	added := l.addToEachPartition()
	member := l.consume(l.t, l.cluster, l.topic, l.group)
	member.AwaitLines(len(added))
	require.NoError(l.t, member.Finish())
	require.Equal(l.t, byFirstField(added), byFirstField(member.Lines()))
}

// addToEachPartition writes with franz-go, in each codec that the client has, and returns the records as printed.
func (l *lifecycle) addToEachPartition() []string {
	codecs := []kgo.CompressionCodec{kgo.NoCompression(), kgo.GzipCompression(), kgo.SnappyCompression(), kgo.Lz4Compression(), kgo.ZstdCompression()}
	var added []string
	for _, codec := range l.codecs {
		var records []*kgo.Record
		for partition := range int32(partitions) {
			records = append(records, &kgo.Record{
				Topic: l.topic, Partition: partition, Key: []byte(codec), Value: []byte(strings.Repeat("y", 200)),
				Headers: []kgo.RecordHeader{{Key: "origin", Value: []byte("franz-go")}},
			})
		}
		l.cluster.Produce(records, kgo.ProducerBatchCompression(codecs[slices.Index(programs.Codecs, codec)]))
		added = append(added, printed(records)...)
	}
	return added
}

// TestEachReadsWhatTheOthersWrote runs on three brokers, so clients must also find leaders and coordinators.
func TestEachReadsWhatTheOthersWrote(t *testing.T) {
	cluster := programs.Start(t, 3, nil)
	topic := cluster.CreateTopic(partitions)
	var sent []string
	for _, c := range allClients {
		lines := input(c.name+" größe 日本", 40)
		programs.Run(t, c.driver(cluster, "produce", "topic="+topic, "codec=gzip"), lines...)
		sent = append(sent, lines...)
	}
	stored := cluster.Read(topic)
	require.ElementsMatch(t, sent, asInput(stored))

	var readers []*programs.Process
	for _, c := range allClients {
		readers = append(readers, c.consume(t, cluster, topic, programs.Name(c.name)))
	}
	for i, reader := range readers {
		reader.AwaitLines(len(stored))
		require.NoError(t, reader.Finish(), allClients[i].name)
		require.Equal(t, byFirstField(printed(stored)), byFirstField(reader.Lines()), allClients[i].name)
	}
}
