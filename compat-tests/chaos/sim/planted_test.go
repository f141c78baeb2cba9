package sim

import (
	"encoding/json"
	"flag"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

var plant = flag.Int("plant", 0, "build the simulation with each planted bug, and require that so many seeds catch it")

const moduleRoot = "../../.."

// plantedBug replaces some text of the broker's source, in an overlay that only
// the compiler sees. So the broker has no switch for it.
type plantedBug struct {
	name, file, old, new string
	// shows matches the kinds of anomaly that count as catching it.
	shows string
}

var plantedBugs = []plantedBug{{
	name: "acknowledging before replication", file: "replica/commit.go",
	old:   "case p.log().Offsets().HighWatermark < appended.EndOffset:",
	new:   "case false:",
	shows: "lost|unseen",
}, {
	name: "truncating to the high watermark", file: "replica/role.go",
	old: "	if !isSameEpoch || ",
	new: `	if !isSameEpoch && p.diskWork == nil {
		_ = p.waitForDiskLocked(func() error { return p.log().TruncateTo(p.log().Offsets().HighWatermark) })
	}
	if !isSameEpoch || `,
	shows: "lost|unseen",
}, {
	name: "forgetting producer state on becoming leader", file: "storage/epochs.go",
	old:   "	l.mu.epochs.Assign(leaderEpoch, l.mu.end)\n",
	new:   "	l.mu.epochs.Assign(leaderEpoch, l.mu.end)\n	l.mu.producers.Expire(1 << 62)\n",
	shows: "duplicate",
}, {
	name: "skipping the aborted index", file: "storage/read.go",
	old:   "read.Aborted, err = r.abortedBetween(",
	new:   "_, err = r.abortedBetween(",
	shows: "aborted",
}, {
	name: "electing outside the ISR", file: "replica/control/controller/election.go",
	old:   "where(within(pc.Replicas, pc.ELR), pc.isUsable)",
	new:   "where(pc.Replicas, pc.isUsable)",
	shows: "lost|unseen",
}, {
	name: "electing an empty replica", file: "replica/control/controller/loss.go",
	old:   "pc.LastKnownELR = without(pc.LastKnownELR, brokerID)",
	new:   "_ = brokerID",
	shows: "lost|unseen",
}, {
	name: "reading past the last stable offset", file: "storage/read.go",
	old:   "return o.LastStable",
	new:   "return o.HighWatermark",
	shows: "aborted|premature",
}, {
	name: "answering for a coordinator before replication", file: "coordinator/shard.go",
	old:   "if s.committed.Load() >= outcome.end {",
	new:   "if true {",
	shows: "regression|torn|lost|unseen|aborted",
}, {
	name: "replying before the sync", file: "broker/node/log_config.go",
	old:   "config.SyncBeforeAck.Get(broker)",
	new:   "false",
	shows: "lost|unseen",
}, {
	name: "replaying journal entries that a truncation cancelled", file: "storage/sync_promise.go",
	old:   "return j.void(l, min(keptEnd, y.recoveryPoint.Load()))",
	new:   "return nil",
	shows: "divergence|incomplete replica|node failure",
}, {
	name: "ignoring flush.messages", file: "broker/node/log_config.go",
	old:   "config.TopicFlushMessages.Get(topic)",
	new:   "1<<63 - 1",
	shows: "lost|unseen",
}, {
	name: "compacting away the newest value", file: "storage/offsetmap/offsetmap.go",
	old:   "m.base+int64(newest) > offset",
	new:   "m.base+int64(newest) >= offset",
	shows: "compaction",
}, {
	name: "confirming a share acknowledgement before it is stored", file: "coordinator/delivery/partition.go",
	old:   "	p.setLockTimer()\n	return p.changed(), nil\n",
	new:   "	p.setLockTimer()\n	p.changed()\n	return nil, nil\n",
	shows: "redelivery",
}, {
	name: "handing over a task that is not released", file: "coordinator/group/streams_reconcile.go",
	old:   "runs && role == streams.Active)",
	new:   "runs && false)",
	shows: "two owners",
}, {
	name: "keeping a diverged tail", file: "replica/truncate.go",
	old:   "if epoch < request.LastFetchedEpoch || end < request.Offset {",
	new:   "if false {",
	shows: "replica divergence",
}, {
	name: "committing below the minimum ISR", file: "replica/commit.go",
	old:   "	if l.underMinISR() {\n		return s.highWatermark\n	}\n",
	new:   "",
	shows: "incomplete replica",
}, {
	name: "trusting a replica after lost power", file: "replica/control/controller/registration.go",
	old:   "remove := (*partitionChange).removeFromISRAndELR",
	new:   "remove := (*partitionChange).removeFromISR",
	shows: "incomplete replica",
}}

func (b plantedBug) source(t *testing.T) (path, changed string) {
	path, err := filepath.Abs(filepath.Join(moduleRoot, b.file))
	require.NoError(t, err)
	text, err := os.ReadFile(path)
	require.NoError(t, err)
	original := strings.ReplaceAll(string(text), "\r\n", "\n")
	require.Equal(t, 1, strings.Count(original, b.old), "%s has changed; plant %q in it anew", b.file, b.name)
	return path, strings.Replace(original, b.old, b.new, 1)
}

func TestPlantedBugsStillFitTheSource(t *testing.T) {
	for _, bug := range plantedBugs {
		bug.source(t)
	}
}

func TestPlantedBugsAreCaught(t *testing.T) {
	if *plant == 0 {
		t.Skip("each bug takes a build of its own; run it with -plant 500")
	}
	for _, bug := range plantedBugs {
		t.Run(bug.name, func(t *testing.T) {
			path, changed := bug.source(t)
			replacement, overlay := filepath.Join(t.TempDir(), "planted.go"), filepath.Join(t.TempDir(), "overlay.json")
			mapping, err := json.Marshal(map[string]map[string]string{"Replace": {path: replacement}})
			require.NoError(t, err)
			require.NoError(t, os.WriteFile(replacement, []byte(changed), 0o600))
			require.NoError(t, os.WriteFile(overlay, mapping, 0o600))

			output, err := exec.CommandContext(t.Context(), "go", "test", "-tags", "synctests", "-overlay", overlay, "-vet", "off",
				"-count", "1", "-cpu", "1", "-timeout", "30m", "-v", "-run", "^TestHunt$", ".", "-seed", "0", "-seeds", strconv.Itoa(*plant), "-hunt", bug.shows).CombinedOutput()
			require.NoError(t, err, "%s", output)
			verdict := regexp.MustCompile(`caught by .*`).Find(output)
			require.NotEmpty(t, verdict, "%s", output)
			t.Logf("%s", verdict)
		})
	}
}
