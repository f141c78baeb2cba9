package storage

import (
	"fmt"
	"math"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"
	"go.uber.org/zap"
	"go.uber.org/zap/zaptest/observer"

	"github.com/klamm-io/klamm/protocol"
	"github.com/klamm-io/klamm/protocol/record"
	"github.com/klamm-io/klamm/storage/vfs"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

var (
	orders   = protocol.TopicPartition{Topic: "orders"}
	payments = protocol.TopicPartition{Topic: "payments"}
	topicID  = protocol.UUID{1}
)

// fixture is a store on a file system in memory, with the log of orders open.
// Its background work runs only when a test calls it, unless live is set.
type fixture struct {
	*testing.T
	*Log
	mem        *vfs.Mem
	cache      *forgetfulCache // nil for a file system whose fsync keeps its word
	hook       func(vfs.Op) error
	options    Options
	cfg        *Config
	logged     *observer.ObservedLogs
	live       bool
	unassigned bool // no replica sets the removal limit
}

func newFixture(t *testing.T, adjust ...func(*fixture)) *fixture {
	core, logged := observer.New(zap.WarnLevel)
	f := &fixture{T: t, mem: vfs.NewMem(), cfg: DefaultConfig(), logged: logged}
	f.options = Options{Dirs: []string{"data"}, NodeID: 1, Logger: zap.New(core)}
	for _, fn := range adjust {
		fn(f)
	}
	require.NoError(t, f.start())
	t.Cleanup(func() { _ = f.store.Close(1) })
	return f
}

// smallSegments hold about three of the batches that put writes.
func smallSegments(f *fixture) { f.cfg.SegmentBytes, f.cfg.IndexIntervalBytes = 250, 50 }
func compacted(f *fixture)     { smallSegments(f); f.cfg.Compact, f.cfg.Delete = true, false }
func live(f *fixture)          { f.live = true }

func (f *fixture) start() error {
	f.options.FS = vfs.WithFaults(f.mem, func(op vfs.Op) error {
		if f.hook == nil {
			return nil
		}
		return f.hook(op)
	})
	if f.cache != nil {
		f.options.FS = forgetfulFS{f.options.FS, f.cache}
	}
	store, err := open(f.options)
	require.NoError(f, err)
	if f.live {
		store.startBackground()
	}
	require.NoError(f, store.BindCluster("cluster"))
	f.Log, err = store.Log(orders, topicID, f.cfg)
	if err != nil {
		f.Log = &Log{store: store}
	} else if !f.unassigned {
		f.SetRemovalLimit(math.MaxInt64)
	}
	return err
}

func (f *fixture) stop() { require.NoError(f, f.store.Close(1)) }

func (f *fixture) restart() {
	f.stop()
	require.NoError(f, f.start())
}

// crash replaces the file system by what lose leaves of it.
func (f *fixture) crash(lose func(*vfs.Mem) *vfs.Mem) {
	f.mem = lose(f.mem)
	_ = f.store.Close(1)
}

func (f *fixture) kill() {
	f.crash((*vfs.Mem).Kill)
	require.NoError(f, f.start())
}

func (f *fixture) losePower() {
	f.crash(func(m *vfs.Mem) *vfs.Mem { return m.PowerLoss(nil) })
	require.NoError(f, f.start())
}

// batchOf takes records as "key=value", or "key" for a tombstone.
func batchOf(header record.Header, timestamp int64, records ...string) record.Batch {
	builder := record.NewBuilder(header)
	for _, text := range records {
		key, value, hasValue := strings.Cut(text, "=")
		if hasValue {
			builder.Add(timestamp, []byte(key), []byte(value))
		} else {
			builder.Add(timestamp, []byte(key), nil)
		}
	}
	return builder.Finish()
}

func (f *fixture) add(b record.Batch, options AppendOptions) Appended {
	f.Helper()
	options.LeaderEpoch = max(f.EpochAt(maxOffset), 0)
	require.NoError(f, f.Prepare())
	appended, err := f.Append(b, options)
	require.NoError(f, err)
	return appended
}

// put appends each record as a batch and commits it.
func (f *fixture) put(records ...string) {
	f.Helper()
	for _, text := range records {
		f.SetHighWatermark(f.add(batchOf(record.NoProducer, nowMs(), text), AppendOptions{}).EndOffset)
	}
}

func (f *fixture) putMany(count int) {
	f.Helper()
	for range count {
		f.put(fmt.Sprintf("k%04d=v", f.Offsets().End))
	}
}

func idempotent(id int64, epoch int16, sequence int32, records ...string) record.Batch {
	return batchOf(record.Header{ProducerID: id, ProducerEpoch: epoch, BaseSequence: sequence}, nowMs(), records...)
}

func transactional(id int64, epoch int16, sequence int32, records ...string) record.Batch {
	return batchOf(record.Header{ProducerID: id, ProducerEpoch: epoch, BaseSequence: sequence, Transactional: true}, nowMs(), records...)
}

func marker(id int64, epoch int16, commit bool) record.Batch {
	return record.NewMarkerBatch(record.Marker{ProducerID: id, ProducerEpoch: epoch, Commit: commit}, nowMs())
}

func (f *fixture) putInTransaction(id int64, sequence int32, records ...string) {
	f.Helper()
	guard, _, err := f.TransactionGuard(id, 0, sequence, false)
	require.NoError(f, err)
	f.SetHighWatermark(f.add(transactional(id, 0, sequence, records...), AppendOptions{Guard: guard}).EndOffset)
}

func (f *fixture) endTransaction(id int64, commit bool) {
	f.Helper()
	f.SetHighWatermark(f.add(marker(id, 0, commit), AppendOptions{Origin: FromCoordinator}).EndOffset)
}

// eachFetched reads a log from its start as a consumer does, and visits the
// batches that it would not drop as aborted.
func eachFetched(l *Log, options ReadOptions, visit func(record.Batch)) error {
	options.AtLeastOne = true
	for offset := l.Offsets().Start; ; {
		read, err := l.Read(offset, options)
		if err != nil || read.Region.Size == 0 {
			return err
		}
		data, err := read.Region.AppendTo(nil)
		read.Region.Release()
		aborting := map[int64]bool{}
		for err == nil && len(data) > 0 {
			var b record.Batch
			if b, data, err = record.Next(data); err != nil {
				break
			}
			read.Aborted = slices.DeleteFunc(read.Aborted, func(a AbortedTransaction) bool {
				aborting[a.ProducerID] = aborting[a.ProducerID] || a.FirstOffset <= b.LastOffset()
				return a.FirstOffset <= b.LastOffset()
			})
			if m, err := b.Marker(); b.IsControl() && err == nil && !m.Commit {
				delete(aborting, b.ProducerID())
			}
			if !b.IsTransactional() || !aborting[b.ProducerID()] {
				visit(b)
			}
			offset, err = b.LastOffset()+1, b.CheckCRC()
		}
		if err != nil {
			return err
		}
	}
}

// contents returns the records as "offset:key=value".
func (f *fixture) contents(isolation Isolation) (records []string) {
	f.Helper()
	start := f.Offsets().Start
	require.NoError(f, eachFetched(f.Log, ReadOptions{MaxBytes: 1 << 20, Isolation: isolation}, func(b record.Batch) {
		require.NoError(f, b.Each(func(r *record.Record) error {
			switch {
			case r.Offset < start || b.IsControl() && isolation == ToLastStable:
			case b.IsControl():
				records = append(records, fmt.Sprintf("%d:marker", r.Offset))
			case r.Value == nil:
				records = append(records, fmt.Sprintf("%d:%s", r.Offset, r.Key))
			default:
				records = append(records, fmt.Sprintf("%d:%s=%s", r.Offset, r.Key, r.Value))
			}
			return nil
		}))
	}))
	return records
}

func pathOf(name string) string { return filepath.Join("data", orders.String(), name) }

// files returns the names in the directory of orders that end in suffix.
func (f *fixture) files(suffix string) []string {
	return slices.DeleteFunc(f.entries(pathOf("")), func(name string) bool { return !strings.HasSuffix(name, suffix) })
}

func (f *fixture) readFile(path string) []byte {
	f.Helper()
	data, err := vfs.ReadFile(f.mem, path)
	require.NoError(f, err)
	return data
}

// edit changes a file in place.
func (f *fixture) edit(path string, change func([]byte) []byte) {
	f.Helper()
	require.NoError(f, writeFile(f.mem, path, change(f.readFile(path)), true))
}

func flip(position int) func([]byte) []byte {
	return func(data []byte) []byte {
		data[(position+len(data))%len(data)] ^= 1
		return data
	}
}

func (f *fixture) warned(snippet string) bool {
	return f.logged.FilterMessageSnippet(snippet).Len() > 0
}

func (f *fixture) entries(dir string) (names []string) {
	entries, _ := f.mem.ReadDir(dir)
	for _, entry := range entries {
		names = append(names, entry.Name())
	}
	return names
}

func isCheckpoint(name string) bool { return strings.HasSuffix(name, "-checkpoint") }
