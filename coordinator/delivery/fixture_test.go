package delivery

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
	"go.uber.org/zap"

	"github.com/klamm-io/klamm/coordinator/coordinatortest"
	"github.com/klamm-io/klamm/coordinator/share"
	"github.com/klamm-io/klamm/protocol"
	"github.com/klamm-io/klamm/protocol/record"
	"github.com/klamm-io/klamm/replica/metadata"
)

const lockDuration = 30 * time.Second

// fakeLog is a Log whose batches a test may take away.
type fakeLog struct {
	mu         sync.Mutex
	batches    []record.Batch
	start, end int64
	aborted    []AbortedTransaction
	watchers   map[*func()]bool
}

func (l *fakeLog) append(b record.Batch) {
	l.mu.Lock()
	defer l.mu.Unlock()
	b.Stamp(l.end, 0)
	l.batches, l.end = append(l.batches, b), b.LastOffset()+1
	for notify := range l.watchers {
		(*notify)()
	}
}

func batchOf(header record.Header, count, valueBytes int) record.Batch {
	builder := record.NewBuilder(header)
	for range count {
		builder.Add(time.Now().UnixMilli(), nil, make([]byte, valueBytes))
	}
	return builder.Finish()
}

// produce appends one batch of each size.
func (l *fakeLog) produce(sizes ...int) {
	for _, size := range sizes {
		l.append(batchOf(record.NoProducer, size, 100))
	}
}

type bytesSource []byte

func (s bytesSource) Use(fn func(io.ReaderAt) error) error { return fn(bytes.NewReader(s)) }
func (bytesSource) Release()                               {}

func (l *fakeLog) Read(offset int64, maxBytes int, committedOnly bool) (chunk Chunk, err error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if offset < l.start || offset > l.end {
		return chunk, kerr.OffsetOutOfRange
	}
	var data []byte
	for _, b := range l.batches {
		if chunk.More = len(data) > 0 && len(data)+len(b) > maxBytes; chunk.More {
			break
		}
		if b.LastOffset() >= offset {
			data = append(data, b...)
		}
	}
	if committedOnly {
		chunk.Aborted = append(chunk.Aborted, l.aborted...)
	}
	chunk.Region = protocol.Region{Source: bytesSource(data), Size: len(data)}
	return chunk, nil
}

func (l *fakeLog) ListOffset(timestamp int64) (int64, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	switch timestamp {
	case Earliest:
		return l.start, nil
	case Latest:
		return l.end, nil
	}
	for _, b := range l.batches {
		if b.MaxTimestamp() >= timestamp {
			return b.BaseOffset(), nil
		}
	}
	return -1, nil
}

func (l *fakeLog) Watch(notify func()) func() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.watchers[&notify] = true
	return func() {
		l.mu.Lock()
		defer l.mu.Unlock()
		delete(l.watchers, &notify)
	}
}

// fixture is broker 1 on a fake clock. It leads both partitions of one topic,
// which group "g" reads from the earliest offset, and coordinates their state.
type fixture struct {
	*Service
	t        *testing.T
	cluster  *coordinatortest.Cluster
	states   *share.Service
	stateLog *coordinatortest.Log
	topic    protocol.UUID
	logs     [2]*fakeLog
	log      *fakeLog // partition 0's
	settings Settings
	startAt  int64
	failures int32
}

func scenario(t *testing.T, script func(*testing.T, *fixture)) {
	synctest.Test(t, func(t *testing.T) {
		f := &fixture{t: t, cluster: coordinatortest.NewCluster(t), states: share.New(nil, nil, 0), stateLog: &coordinatortest.Log{}, startAt: Earliest}
		defer f.states.Close()
		f.logs = [2]*fakeLog{{watchers: map[*func()]bool{}}, {watchers: map[*func()]bool{}}}
		f.log = f.logs[0]
		f.settings = Settings{LockDuration: lockDuration, DeliveryLimit: 5, MaxLocks: 2000, MayRenew: true, StartAt: func() int64 { return f.startAt }}
		f.Service = New(Options{
			NodeID: 1, Logger: zap.NewNop(), MaxSessions: 10, Image: f.states.Image,
			Settings: func(string) Settings { return f.settings },
			OpenLog:  func(id protocol.PartitionID, _ int32) (Log, error) { return f.logs[id.Partition], nil },
			State: &share.Client{
				Image: f.states.Image, EnsureTopic: func(context.Context) error { return nil },
				Send: func(ctx context.Context, _ int32, request kmsg.Request) (kmsg.Response, error) {
					return f.states.Handle(ctx, request)
				},
			},
		})
		defer f.Close()
		f.cluster.OnChange = func(change metadata.Change) {
			f.states.ImageChanged(change)
			f.ImageChanged(change)
		}
		f.cluster.SetTopic(protocol.ShareStateTopic, 1)
		f.topic = f.cluster.SetTopic("orders", len(f.logs))
		f.states.Lead(0, 0, f.stateLog)
		f.setStart(0, share.NoStartOffset)
		script(t, f)
	})
}

func (f *fixture) setStart(stateEpoch int32, start int64) {
	state := share.State{StateEpoch: stateEpoch, StartOffset: start}
	items := []share.Item{
		{PartitionID: protocol.PartitionID{Topic: f.topic}, State: state}, {PartitionID: protocol.PartitionID{Topic: f.topic, Partition: 1}, State: state},
	}
	f.options.State.Initialize(f.t.Context(), "g", items)
	require.NoError(f.t, items[0].Err)
}

// elect gives partition 0 a new leader epoch.
func (f *fixture) elect(leader int32) {
	record := &metadata.PartitionRecord{ID: protocol.PartitionID{Topic: f.topic}}
	record.State = *f.cluster.Image.Partition(record.ID)
	record.State.Leader = leader
	record.State.LeaderEpoch++
	f.cluster.Apply(record)
}

// failOverState keeps only what the share coordinator had replicated.
func (f *fixture) failOverState() {
	f.stateLog, f.failures = f.stateLog.Committed(), f.failures+1
	f.states.Lead(0, f.failures, f.stateLog)
}

func pass(d time.Duration) {
	time.Sleep(d)
	synctest.Wait()
}

// member is a client with one connection. It reads partition 0.
type member struct {
	f          *fixture
	id         string
	epoch      int32
	caller     Caller
	disconnect context.CancelFunc
}

func (f *fixture) member(id string) *member {
	m := &member{f: f, id: id}
	m.caller.Connection, m.disconnect = context.WithCancel(f.t.Context())
	return m
}

func (m *member) nextEpoch() int32 {
	m.epoch++
	return m.epoch - 1
}

func (m *member) request(maxRecords int32) *kmsg.ShareFetchRequest {
	return &kmsg.ShareFetchRequest{
		Version: 2, GroupID: new("g"), MemberID: &m.id, ShareSessionEpoch: m.nextEpoch(),
		MaxWaitMillis: 100, MaxBytes: 1 << 20, MaxRecords: maxRecords, BatchSize: 500,
		Topics: []kmsg.ShareFetchRequestTopic{{TopicID: m.f.topic, Partitions: []kmsg.ShareFetchRequestTopicPartition{{}}}},
	}
}

func (m *member) send(request *kmsg.ShareFetchRequest) *kmsg.ShareFetchResponse {
	return m.f.Fetch(m.caller.Connection, m.caller, request)
}

// fetch returns what it acquires, as "first-last x deliveries".
func (m *member) fetch(maxRecords int32) string { return m.f.describe(m.send(m.request(maxRecords))) }

func (m *member) fetchExactly(maxRecords int32) string {
	request := m.request(maxRecords)
	request.ShareAcquireMode = recordLimit
	return m.f.describe(m.send(request))
}

// describe also checks that the batches are just those with an acquired offset.
func (f *fixture) describe(response *kmsg.ShareFetchResponse) string {
	f.t.Helper()
	require.NoError(f.t, kerr.ErrorForCode(response.ErrorCode))
	var parts []string
	for _, topic := range response.Topics {
		for _, p := range topic.Partitions {
			if p.ErrorCode != 0 {
				parts = append(parts, kerr.TypedErrorForCode(p.ErrorCode).Message)
			}
			for _, r := range p.AcquiredRecords {
				parts = append(parts, fmt.Sprintf("%d-%dx%d", r.FirstOffset, r.LastOffset, r.DeliveryCount))
			}
			want := []byte{}
			for at := 0; len(p.AcquiredRecords) > 0 && at < len(f.logs[p.Partition].batches); at++ {
				b := f.logs[p.Partition].batches[at]
				for _, r := range p.AcquiredRecords {
					if r.FirstOffset <= b.LastOffset() && b.BaseOffset() <= r.LastOffset {
						want = append(want, b...)
						break
					}
				}
			}
			require.True(f.t, bytes.Equal(want, p.Records), "the batches do not match %v", parts)
		}
	}
	return strings.Join(parts, " ")
}

func acks(first, last int64, types ...int8) ackBatch {
	return ackBatch{FirstOffset: first, LastOffset: last, AcknowledgeTypes: types}
}

func (m *member) ackRequest(batches ...ackBatch) *kmsg.ShareAcknowledgeRequest {
	return &kmsg.ShareAcknowledgeRequest{
		Version: 2, GroupID: new("g"), MemberID: &m.id, ShareSessionEpoch: m.nextEpoch(), IsRenewAck: true,
		Topics: []kmsg.ShareAcknowledgeRequestTopic{{
			TopicID: m.f.topic, Partitions: []kmsg.ShareAcknowledgeRequestTopicPartition{{AcknowledgementBatches: batches}},
		}},
	}
}

func (m *member) sendAck(request *kmsg.ShareAcknowledgeRequest) error {
	response := m.f.Acknowledge(m.caller.Connection, m.caller, request)
	if response.ErrorCode != 0 {
		return kerr.ErrorForCode(response.ErrorCode)
	}
	return kerr.ErrorForCode(response.Topics[0].Partitions[0].ErrorCode)
}

func (m *member) tryAck(batches ...ackBatch) error { return m.sendAck(m.ackRequest(batches...)) }

func (m *member) ack(first, last int64, types ...int8) {
	m.f.t.Helper()
	require.NoError(m.f.t, m.tryAck(acks(first, last, types...)))
}
