package client

import (
	"context"
	"io"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/klamm-io/klamm/broker"
	"github.com/klamm-io/klamm/broker/tools"
)

func TestBrokerMove(t *testing.T) {
	t.Parallel()
	root := t.TempDir()
	a, b, c := filepath.Join(root, "a"), filepath.Join(root, "b"), filepath.Join(root, "c")
	klamm, err := broker.Start(t.Context(), broker.Config{
		Listen: "127.0.0.1:0", Settings: map[string]string{"log.dirs": strings.Join([]string{a, b, c}, ",")},
	})
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, klamm.Close()) })
	s := shell{T: t, address: klamm.Addrs()[0]}
	topic := s.topic(3)
	s.fill(topic, 0, 30, 30)
	disks := func() []tools.Disk { return decode[[]tools.Disk](s, "broker", "disks") }
	counts := func() (counts []int) {
		for _, disk := range disks() {
			counts = append(counts, disk.Replicas)
		}
		return counts
	}

	s.fails(exitUsage, "give --topic, --from or --cancel", "broker", "move", "1", "--to", a)
	s.fails(exitNotFound, "no running broker 9", "broker", "move", "9", "--from", a)
	s.fails(exitNotFound, "has no log directory", "broker", "move", "1", "--from", root)
	s.fails(exitNotFound, "does not have those replicas", "broker", "move", "1", "--topic", topic, "-p", "0,7")
	s.ok("broker", "move", "1", "--topic", topic, "--to", a, "--dry-run")
	require.Equal(t, []int{1, 1, 1}, counts())
	require.Contains(t, s.ok("broker", "move", "1", "--topic", topic, "--to", a, "--yes"), "Moved 2 replicas.")
	require.Equal(t, []int{3, 0, 0}, counts())

	const rate = "replica.alter.log.dirs.io.max.bytes.per.second"
	s.ok("broker", "alter", "1", "-c", rate+"=0")
	waited := make(chan outcome)
	go func() {
		waited <- s.stream(context.Background(), io.Discard, "broker", "move", "1", "--from", a, "--to", b, "--yes")
	}()
	s.eventually(func(t *assert.CollectT) { assert.Len(t, disks()[1].Incoming, 3) })
	require.Regexp(t, topic+` +2 +`+regexp.QuoteMeta(a)+` +`+regexp.QuoteMeta(b), s.ok("broker", "disks"))
	require.Equal(t, []int{3, 0, 0}, counts())
	require.Positive(t, s.describe(topic).Partitions[0].Bytes)
	require.Contains(t, s.ok("broker", "move", "1", "--cancel", "--yes"), "Cancelled 3 moves.")
	require.Contains(t, (<-waited).err, "was cancelled")

	s.ok("broker", "alter", "1", "--unset", rate, "-c", "cordoned.log.dirs="+b)
	require.True(t, disks()[1].IsCordoned)
	s.fails(exitFailure, "is cordoned", "broker", "move", "1", "--from", a, "--to", b, "--yes")
	s.ok("broker", "move", "1", "--from", a, "--yes")
	require.Equal(t, []int{0, 0, 3}, counts())
	require.Len(t, s.stored(topic, 30), 30)
}
