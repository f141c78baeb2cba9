package chaos

import (
	"archive/zip"
	"bytes"
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
)

var upgradeFrom = flag.String("upgrade-from", "", "the `commit` of the release that TestUpgrade builds and upgrades")

const (
	levelRose = "raised the metadata level"
	tooOld    = "newer release"
)

func TestUpgrade(t *testing.T) {
	if *upgradeFrom == "" {
		t.Skip("builds an earlier release from git: run `make upgrade`")
	}
	release := buildCommit(t, *upgradeFrom)
	t.Run("one node after a clean stop", func(t *testing.T) { upgradeLoneNode(t, release, (*Node).Stop) })
	t.Run("one node after kill -9", func(t *testing.T) { upgradeLoneNode(t, release, (*Node).Kill) })
	t.Run("three nodes one by one", func(t *testing.T) { upgradeCluster(t, release) })
}

func buildCommit(t *testing.T, commit string) (binary string) {
	var complaint bytes.Buffer
	export := exec.Command("git", "archive", "--format=zip", commit)
	export.Dir, export.Stderr = filepath.Join("..", ".."), &complaint
	archive, err := export.Output()
	require.NoError(t, err, "this needs a clone with its history: %s", &complaint)
	files, err := zip.NewReader(bytes.NewReader(archive), int64(len(archive)))
	require.NoError(t, err)
	source, binary := t.TempDir(), filepath.Join(t.TempDir(), "klamm.exe")
	require.NoError(t, os.CopyFS(source, files))
	build := exec.Command("go", "build", "-o", binary, "./cmd/klamm")
	build.Dir = source
	output, err := build.CombinedOutput()
	require.NoError(t, err, "%s", output)
	return binary
}

// startRelease returns nodes of the release on default settings, with a load
// running and a transaction open.
func startRelease(t *testing.T, release string, nodes int) (*Cluster, *Load, *diary) {
	c := New(t, Options{Nodes: nodes})
	for _, n := range c.Nodes {
		n.Binary = release
	}
	c.Start(c.Nodes...)
	c.CreateTopic(orders, partitions, int16(nodes))
	return c, c.StartLoad(orders, partitions), newDiary(c)
}

func upgradeLoneNode(t *testing.T, release string, end func(*Node)) {
	c, load, d := startRelease(t, release, 1)
	n := c.Node(1)
	d.write()
	end(n)
	n.Binary = ""
	n.Start()
	require.Contains(t, n.Log(), levelRose)
	d.write()

	end(n)
	requireRefused(n, release)
	n.Start()
	load.AwaitProgress()
	load.Finish()
	d.check()
}

func upgradeCluster(t *testing.T, release string) {
	c, load, d := startRelease(t, release, 3)
	restart := func(n *Node, end func(*Node), binary string) {
		end(n)
		load.AwaitProgress()
		n.Binary = binary
		n.Start()
		for _, topic := range []string{orders, diaryTopic, "__consumer_offsets", "__transaction_state"} {
			c.AwaitISR(topic, 3)
		}
		electPreferred(c)
		load.AwaitProgress()
		d.write()
	}
	hasRisen := func() bool {
		return slices.ContainsFunc(c.Nodes, func(n *Node) bool { return strings.Contains(n.Log(), levelRose) })
	}
	d.write()

	// New brokers under the release's controller.
	last, _ := c.Controller()
	others := c.Except(last)
	restart(others[0], (*Node).Stop, "")
	restart(others[1], (*Node).Kill, "")
	// The release under a new controller: it reads that one's entries, and then its snapshot.
	restart(last, (*Node).Stop, release)
	restart(last, func(n *Node) {
		n.Kill()
		n.Wipe()
	}, release)
	last.Stop()
	d.write()
	require.False(t, hasRisen(), "the level rose before the last node was upgraded")

	restart(last, func(*Node) {}, "")
	require.True(t, hasRisen())
	restart(last, func(n *Node) {
		n.Stop()
		requireRefused(n, release)
	}, "")
	finish(c, load)
	d.check()
}

// requireRefused starts the release on a stopped node's data.
func requireRefused(n *Node, release string) {
	n.t.Helper()
	before := len(n.Log())
	n.Binary = release
	n.Launch()
	require.Positive(n.t, n.AwaitExit())
	require.Contains(n.t, n.Log()[before:], tooOld)
	n.Binary = ""
}

const diaryTopic = "diary"

// diary leaves one of each kind of state besides plain records at every stage of
// an upgrade: a topic with a setting, a group's offset, and a committed and an
// aborted transaction. One more transaction stays open from beginning to end.
type diary struct {
	c      *Cluster
	stages int
	writer *kgo.Client
	open   *kgo.Client
}

func newDiary(c *Cluster) *diary {
	c.CreateTopic(diaryTopic, 1, int16(len(c.Nodes)))
	transactional := func(id string) *kgo.Client {
		return c.Client(kgo.TransactionalID(id), kgo.TransactionTimeout(10*time.Minute), kgo.DefaultProduceTopic(diaryTopic))
	}
	d := &diary{c: c, writer: transactional("writer"), open: transactional("open")}
	d.begin(d.open, "open")
	return d
}

func (d *diary) context() context.Context {
	ctx, cancel := context.WithTimeout(d.c.t.Context(), Patience)
	d.c.t.Cleanup(cancel)
	return ctx
}

func (d *diary) begin(client *kgo.Client, value string) {
	require.NoError(d.c.t, client.BeginTransaction())
	require.NoError(d.c.t, client.ProduceSync(d.context(), kgo.StringRecord(value)).FirstErr())
}

func stageName(stage int) string { return fmt.Sprint("stage", stage) }

// admin knows only the nodes that run.
func (d *diary) admin() *kadm.Client {
	var addrs []string
	for _, n := range d.c.running() {
		addrs = append(addrs, n.Addr)
	}
	return kadm.NewClient(d.c.Client(kgo.SeedBrokers(addrs...)))
}

func (d *diary) write() {
	t, name, admin := d.c.t, stageName(d.stages), d.admin()
	defer admin.Close()
	_, err := admin.CreateTopic(d.context(), 1, -1, map[string]*string{"retention.bytes": new(fmt.Sprint(1e9 + int64(d.stages)))}, name)
	require.NoError(t, err)
	var offsets kadm.Offsets
	offsets.AddOffset(orders, 0, int64(d.stages), -1)
	require.NoError(t, admin.CommitAllOffsets(d.context(), name, offsets))
	d.begin(d.writer, "aborted")
	require.NoError(t, d.writer.EndTransaction(d.context(), kgo.TryAbort))
	d.begin(d.writer, name)
	require.NoError(t, d.writer.EndTransaction(d.context(), kgo.TryCommit))
	d.stages++
}

func (d *diary) check() {
	t, admin := d.c.t, d.admin()
	require.NoError(t, d.open.EndTransaction(d.context(), kgo.TryCommit))
	want := []string{"open"}
	for stage := range d.stages {
		name := stageName(stage)
		want = append(want, name)
		offsets, err := admin.FetchOffsets(d.context(), name)
		require.NoError(t, errors.Join(err, offsets.Error()))
		offset, found := offsets.Lookup(orders, 0)
		require.True(t, found, name)
		require.EqualValues(t, stage, offset.At)

		settings, err := admin.DescribeTopicConfigs(d.context(), name)
		require.NoError(t, err)
		require.True(t, slices.ContainsFunc(settings[0].Configs, func(c kadm.Config) bool {
			return c.Key == "retention.bytes" && c.MaybeValue() == fmt.Sprint(1e9+int64(stage))
		}), name)
	}
	reader := d.c.Client(kgo.ConsumeTopics(diaryTopic), kgo.FetchIsolationLevel(kgo.ReadCommitted()))
	var got []string
	for ctx := d.context(); len(got) < len(want); {
		fetches := reader.PollFetches(ctx)
		require.NoError(t, fetches.Err(), "after %v", got)
		got = append(got, values(fetches.Records())...)
	}
	require.Equal(t, want, got)
}
