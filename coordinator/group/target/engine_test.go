package target

import (
	"encoding/binary"
	"fmt"
	"iter"
	"maps"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/klamm-io/klamm/coordinator"
	"github.com/klamm-io/klamm/coordinator/coordinatortest"
	"github.com/klamm-io/klamm/protocol"
	"github.com/klamm-io/klamm/protocol/codec"
	"github.com/klamm-io/klamm/replica/metadata"
)

// tasks is an assignment that is not a set of partitions.
type tasks struct{ active, standby []int32 }

func (t *tasks) fields(c *codec.Codec) {
	codec.List(c, &t.active, codec.Int32)
	codec.List(c, &t.standby, codec.Int32)
	codec.Tags(c)
}

// taskFormat has an extra field in its metadata, which is -1 if absent.
var taskFormat = Format[tasks, int32]{
	MetadataKind: 17, AssignmentEpochKind: 20, MemberKind: 21, DefaultExtra: -1,
	MetadataFields: func(c *codec.Codec, m *Metadata[int32]) {
		codec.Int32(c, &m.Epoch)
		codec.Int64(c, &m.Hash)
		codec.Tags(c, codec.Tag{Present: m.Extra != -1, Fields: func(c *codec.Codec) { codec.Int32(c, &m.Extra) }})
	},
	Encode: func(t tasks) []byte { return Value(t.fields) },
	Decode: func(value []byte) (t tasks, err error) {
		err = ReadValue(value, t.fields)
		return t, err
	},
	Equal: func(a, b tasks) bool { return slices.Equal(a.active, b.active) && slices.Equal(a.standby, b.standby) },
}

// taskGroup is the only group of a shard. Its assignor returns whatever the test wants.
type taskGroup struct {
	Engine[tasks, int32]
	wanted   map[string]tasks
	hash     int64
	released bool
}

func (g *taskGroup) AssignmentInterval(*coordinator.Op) time.Duration { return time.Second }
func (g *taskGroup) HasReleasedAll() bool                             { return g.released }
func (g *taskGroup) Loaded(*coordinator.Op)                           {}

func (g *taskGroup) Assign(*metadata.Image) (iter.Seq2[string, tasks], int64) {
	return maps.All(g.wanted), g.hash
}

func (g *taskGroup) Apply(entry coordinator.Entry) error {
	kind := int16(binary.BigEndian.Uint16(entry.Key))
	key, err := ReadKey(entry.Key, kind, kind == taskFormat.MemberKind)
	if err != nil {
		return err
	}
	return g.Engine.Apply(key, entry.Value)
}

type fixture struct {
	*testing.T
	*taskGroup
	runtime *coordinator.Runtime[*taskGroup]
	cluster *coordinatortest.Cluster
	log     *coordinatortest.Log
	leads   int32
}

func scenario(t *testing.T, script func(*fixture)) {
	synctest.Test(t, func(t *testing.T) {
		f := &fixture{
			T: t, taskGroup: &taskGroup{}, cluster: coordinatortest.NewCluster(t), log: &coordinatortest.Log{},
		}
		f.runtime = coordinator.New(coordinator.Options[*taskGroup]{NewMachine: func(int32) *taskGroup {
			f.Engine = New(&taskFormat, "g")
			return f.taskGroup
		}})
		defer f.runtime.Close()
		f.cluster.OnChange = f.runtime.ImageChanged
		f.wanted = map[string]tasks{"a": {active: []int32{0}, standby: []int32{1}}, "b": {active: []int32{1}}}
		f.failOver()
		script(f)
	})
}

func (f *fixture) failOver() {
	log, err := f.log.Compacted()
	require.NoError(f, err)
	f.log, f.leads = log, f.leads+1
	f.runtime.Lead(0, f.leads, log)
	synctest.Wait()
}

func (f *fixture) do(fn func(*coordinator.Op) error) error {
	return f.runtime.Do(f.Context(), 0, func(_ *taskGroup, op *coordinator.Op) error { return fn(op) })
}

func (f *fixture) write(records ...coordinator.Record) {
	require.NoError(f, f.do(func(op *coordinator.Op) error { return op.Write(records...) }))
}

// update reports whether a target was computed.
func (f *fixture) update() (computed bool) {
	require.NoError(f, f.do(func(op *coordinator.Op) (err error) {
		computed, err = f.Update(op, f.taskGroup)
		return err
	}))
	return computed
}

// refresh reports whether the hash was worked out.
func (f *fixture) refresh() (hashed bool) {
	require.NoError(f, f.do(func(op *coordinator.Op) error {
		return f.Refresh(op, false, func() int64 { hashed = true; return f.hash })
	}))
	return hashed
}

func (f *fixture) expectEpochs(group, assignment int32) {
	f.Helper()
	require.Equal(f, []int32{group, assignment}, []int32{f.GroupEpoch(), f.AssignmentEpoch()})
}

func TestChangesWithinAnIntervalShareOneTarget(t *testing.T) {
	scenario(t, func(f *fixture) {
		require.False(f, f.update())
		f.write(f.Bump(0))
		require.True(f, f.update(), "the first target does not wait")
		f.write(f.Bump(0))
		f.write(f.Bump(0))
		f.failOver()
		require.False(f, f.update())
		f.expectEpochs(4, 2)

		time.Sleep(time.Second)
		f.wanted["b"] = tasks{active: []int32{1}, standby: []int32{0}}
		require.True(f, f.update())
		batches := f.log.Batches()
		require.EqualValues(f, 2, batches[len(batches)-1].Count(), "the part that changed, and the epoch")
		f.failOver()
		f.expectEpochs(4, 4)
		require.Equal(f, f.wanted, map[string]tasks{"a": f.Of("a"), "b": f.Of("b")})
	})
}

func TestTopicsAreHashedOnlyWhenTheyMayHaveChanged(t *testing.T) {
	scenario(t, func(f *fixture) {
		require.True(f, f.refresh())
		require.False(f, f.refresh())
		f.cluster.SetTopic("unrelated", 1)
		require.True(f, f.refresh())
		f.expectEpochs(1, 1)

		f.hash = 7
		f.ExpireHash()
		f.log.FailAppends(kerr.NotEnoughReplicas)
		require.Error(f, f.do(func(op *coordinator.Op) error {
			return f.Refresh(op, false, func() int64 { return 7 })
		}))
		f.log.FailAppends(nil)
		require.True(f, f.refresh(), "a change that was not stored is noticed again")
		f.expectEpochs(2, 1)

		f.hash = 8
		require.True(f, f.update())
		require.Equal(f, Metadata[int32]{Epoch: 2, Hash: 8, Extra: -1}, f.Metadata(), "the hash is that of the target")
	})
}

func TestAWithheldTargetComesOnceAllHaveLetGo(t *testing.T) {
	scenario(t, func(f *fixture) {
		f.write(f.Bump(0))
		f.update()
		require.NoError(f, f.do(func(op *coordinator.Op) error { return f.Withhold(op, []string{"a", "b"}) }))
		require.Zero(f, f.Of("a"))
		f.refresh()
		require.False(f, f.update())
		f.released = true
		require.True(f, f.update())
		require.Equal(f, f.wanted["a"], f.Of("a"))
	})
}

func TestExtraMetadataOutlivesEpochs(t *testing.T) {
	scenario(t, func(f *fixture) {
		f.write(f.MetadataRecord(Metadata[int32]{Epoch: 2, Extra: 5}))
		f.write(f.BumpEmpty()...)
		f.failOver()
		require.Equal(f, Metadata[int32]{Epoch: 3, Extra: 5}, f.Metadata())
		f.write(f.MetadataRecord(Metadata[int32]{Epoch: 4, Extra: -1}))
		require.EqualValues(f, -1, f.Metadata().Extra)

		f.write(f.Tombstones()...)
		f.failOver()
		require.Empty(f, f.log.Batches())
	})
}

func TestStoredBytes(t *testing.T) {
	e := New(&taskFormat, "g")
	text := func(r coordinator.Record) string { return fmt.Sprintf("%x %x", r.Key, r.Value) }
	require.Equal(t, "0014000167 00000000000300", text(e.AssignmentEpochRecord(3, 0)))
	require.Equal(t, "0014000167 0000000000030100080000000000000009", text(e.AssignmentEpochRecord(3, 9)))
	require.Equal(t, "001500016700016d ", text(e.MemberTombstone("m")))

	describe := func(partitions int) (protocol.UUID, int) { return protocol.UUID{1}, partitions }
	require.Zero(t, Hash(nil, describe))
	require.Equal(t, int64(889815085333321085), Hash([]int{3}, describe))
}
