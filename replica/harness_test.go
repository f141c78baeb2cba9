package replica

import (
	"context"
	"fmt"
	"math"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/protocol"
	"github.com/klamm-io/klamm/protocol/record"
	"github.com/klamm-io/klamm/protocol/wire"
	"github.com/klamm-io/klamm/replica/metadata"
	"github.com/klamm-io/klamm/storage"
	"github.com/klamm-io/klamm/storage/vfs"
)

const testTopic = "orders"

var testID = protocol.PartitionID{Topic: protocol.UUID{1}}

// tester is what the harness needs of a test, a benchmark or a property.
type tester interface {
	require.TestingT
	Helper()
	Cleanup(func())
}

// stage is brokers 1 to 3 with no network and no controller between them. The
// test writes their metadata, carries their fetches and answers their proposals.
type stage struct {
	t       tester
	image   *metadata.Image
	brokers map[int32]*testBroker
	dirs    []string // of the brokers that start from now on
}

type testBroker struct {
	*Manager
	t       tester
	id      int32
	store   *storage.Store
	seen    *metadata.Image
	calls   chan controllerCall
	offline atomic.Int32 // calls of OnOffline
	dialed  atomic.Pointer[metadata.Broker]

	faultMu sync.Mutex
	fault   func(vfs.Op) error
}

type controllerCall struct {
	request *kmsg.AlterPartitionRequest
	reply   chan *kmsg.AlterPartitionResponse // nil stands for a lost reply
}

func newStage(t tester) *stage {
	s := &stage{t: t, image: imageOf(threeBrokers()...), brokers: map[int32]*testBroker{}, dirs: []string{"data"}}
	s.commit(&metadata.TopicRecord{Name: testTopic, ID: testID.Topic})
	return s
}

// broker returns a broker, which starts on first use.
func (s *stage) broker(id int32) *testBroker {
	if s.brokers[id] == nil {
		s.start(id, vfs.NewMem())
	}
	return s.brokers[id]
}

func (s *stage) start(id int32, fs vfs.FS) *testBroker {
	b := &testBroker{t: s.t, id: id, seen: metadata.Empty(), calls: make(chan controllerCall)}
	var err error
	b.store, err = storage.Open(storage.Options{FS: vfs.WithFaults(fs, b.checkFault), Dirs: s.dirs, NodeID: id})
	require.NoError(s.t, err)
	b.Manager = NewManager(Options{
		NodeID: id, Store: b.store, RackAwareFetch: true,
		TopicSettings: testSettings,
		ThrottleRates: func(image *metadata.Image) (int64, int64) {
			rate, _ := strconv.ParseInt(image.Configs(metadata.Resource{Type: kmsg.ConfigResourceTypeBroker})["rate"], 10, 64)
			return rate, rate
		},
		Controller:  b.callController,
		BrokerEpoch: func() int64 { return int64(id) * 10 },
		OnOffline:   func() { b.offline.Add(1) },
		DialBroker: func(ctx context.Context, peer *metadata.Broker) (*wire.Conn, error) {
			b.dialed.Store(peer)
			<-ctx.Done()
			return nil, ctx.Err()
		},
	})
	s.t.Cleanup(b.stop)
	s.brokers[id] = b
	b.catchUp(s.image)
	return b
}

func testSettings(image *metadata.Image, topic string) TopicSettings {
	configs := image.Configs(metadata.TopicResource(topic))
	settings := TopicSettings{Log: storage.DefaultConfig(), MinISR: 1, LeaderThrottled: strings.Split(configs["throttled"], ",")}
	settings.Log.RetentionMs = -1
	if value, err := strconv.Atoi(configs["min.insync.replicas"]); err == nil {
		settings.MinISR = value
	}
	if configs["flush.messages"] == "1" {
		settings.Log.FlushMessages = 1
	}
	if configs["cleanup.policy"] == "compact" {
		settings.Log.Compact, settings.Log.Delete = true, false
	}
	return settings
}

func (b *testBroker) stop() {
	if b.ctx.Err() == nil {
		b.Close()
		_ = b.store.Close(0) // some tests have broken the disk
	}
}

func (b *testBroker) setFault(fault func(vfs.Op) error) {
	b.faultMu.Lock()
	defer b.faultMu.Unlock()
	b.fault = fault
}

func (b *testBroker) checkFault(op vfs.Op) error {
	b.faultMu.Lock()
	fault := b.fault
	b.faultMu.Unlock()
	if fault == nil {
		return nil
	}
	return fault(op)
}

func (b *testBroker) callController(ctx context.Context, request kmsg.Request) (kmsg.Response, error) {
	call := controllerCall{request.(*kmsg.AlterPartitionRequest), make(chan *kmsg.AlterPartitionResponse, 1)}
	select {
	case b.calls <- call:
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	select {
	case response := <-call.reply:
		if response == nil {
			return nil, context.DeadlineExceeded
		}
		return response, nil
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

// answer gives every partition of the call the same error code.
func (c controllerCall) answer(code int16) {
	response := kmsg.NewPtrAlterPartitionResponse()
	for _, topic := range c.request.Topics {
		answers := kmsg.AlterPartitionResponseTopic{TopidID: topic.TopicID}
		for _, partition := range topic.Partitions {
			answers.Partitions = append(answers.Partitions, kmsg.AlterPartitionResponseTopicPartition{Partition: partition.Partition, ErrorCode: code})
		}
		response.Topics = append(response.Topics, answers)
	}
	c.reply <- response
}

func (b *testBroker) catchUp(image *metadata.Image) {
	b.Apply(metadata.Diff(b.seen, image))
	b.seen = image
}

// commit changes the metadata of every running broker.
func (s *stage) commit(records ...metadata.Record) {
	s.t.Helper()
	var err error
	s.image, err = s.image.Apply(s.image.Index()+1, records)
	require.NoError(s.t, err)
	for _, b := range s.brokers {
		b.catchUp(s.image)
	}
}

// change commits an edit of the test partition.
func (s *stage) change(edit func(*metadata.Partition)) {
	state := metadata.Partition{Replicas: []int32{1, 2, 3}, LeaderEpoch: -1, PartitionEpoch: -1}
	if current := s.image.Partition(testID); current != nil {
		state = *current
	}
	state.PartitionEpoch++
	edit(&state)
	s.commit(&metadata.PartitionRecord{ID: testID, State: state})
}

// elect starts a new leader epoch, led by the first of the ISR.
func (s *stage) elect(isr ...int32) *Partition {
	s.change(func(p *metadata.Partition) { p.Leader, p.ISR, p.LeaderEpoch = isr[0], isr, p.LeaderEpoch+1 })
	return s.replica(isr[0])
}

func (s *stage) setISR(isr ...int32) { s.change(func(p *metadata.Partition) { p.ISR = isr }) }

func (s *stage) configure(resource metadata.Resource, name, value string) {
	s.commit(&metadata.ConfigRecord{Resource: resource, Name: name, Value: &value})
}

func (s *stage) configureTopic(name, value string) {
	s.configure(metadata.TopicResource(testTopic), name, value)
}

func (s *stage) replica(id int32) *Partition {
	s.t.Helper()
	p, err := s.broker(id).Partition(testID)
	require.NoError(s.t, err)
	return p
}

// exchange is one fetch of the test partition, read but not yet delivered.
type exchange struct {
	follower *Partition
	fetcher  *fetcher
	asked    position
	result   ReadResult
	answer   kmsg.FetchResponseTopicPartition
}

// ask has the leader read what a follower asks for, up to maxBytes or one batch.
func (s *stage) ask(id int32, maxBytes int) exchange {
	x := exchange{follower: s.replica(id), answer: kmsg.NewFetchResponseTopicPartition()}
	leader := s.image.Partition(testID).Leader
	x.fetcher = s.broker(id).fetchers.running[fetcherKey{leader: leader}]
	view, follows := x.follower.viewFor(x.fetcher)
	require.True(s.t, follows)
	x.asked = view.position

	sent := x.asked.encode(0, 0)
	var err error
	x.result, err = s.replica(leader).Read(ReadRequest{
		Offset: sent.FetchOffset, MaxBytes: maxBytes, AtLeastOne: true,
		CurrentLeaderEpoch: sent.CurrentLeaderEpoch, LastFetchedEpoch: sent.LastFetchedEpoch,
		ReplicaID: id, ReplicaEpoch: int64(id) * 10, FollowerLogStart: sent.LogStartOffset, Follower: FollowerStateOf(&sent),
	})
	require.NoError(s.t, err)
	x.answer.HighWatermark, x.answer.LogStartOffset, x.answer.UnknownTags = x.result.Offsets.HighWatermark, x.result.Offsets.Start, x.result.Tags()
	if diverging := x.result.Diverging; diverging != nil {
		x.answer.DivergingEpoch.Epoch, x.answer.DivergingEpoch.EndOffset = diverging.Epoch, diverging.End
	}
	x.answer.RecordBatches = regionBytes(s.t, x.result.Region)
	return x
}

func (x exchange) deliver() error {
	return x.follower.processFetchResponse(x.fetcher, x.asked, &x.answer)
}

// fetch is one whole round trip.
func (s *stage) fetch(id int32) ReadResult {
	x := s.ask(id, math.MaxInt32)
	require.NoError(s.t, x.deliver())
	return x.result
}

// replicate fetches until the leader has nothing more to tell the followers.
func (s *stage) replicate(ids ...int32) {
	for range 100 {
		isDone := true
		for _, id := range ids {
			result := s.fetch(id)
			isDone = isDone && result.Region.Size == 0 && result.Diverging == nil && !result.News
		}
		if isDone {
			return
		}
	}
	require.Fail(s.t, "replication does not end")
}

func regionBytes(t tester, region protocol.Region) []byte {
	defer region.Release()
	data, err := region.AppendTo(nil)
	require.NoError(t, err)
	return data
}

func batchOf(header record.Header, values ...string) record.Batch {
	builder := record.NewBuilder(header)
	for i, value := range values {
		builder.Add(int64(1000+i), []byte(value), []byte(value))
	}
	return builder.Finish()
}

func write(t tester, p *Partition, values ...string) Appended {
	t.Helper()
	appended, err := p.Append(AppendRequest{Batch: batchOf(record.NoProducer, values...), LeaderEpoch: -1})
	require.NoError(t, err)
	return appended
}

// contents lists a replica's records as "offset:epoch:value".
func contents(t tester, p *Partition) []string {
	var records []string
	offsets := p.log().Offsets()
	for next := offsets.Start; next < offsets.End; {
		read, err := p.log().Read(next, storage.ReadOptions{AtLeastOne: true})
		require.NoError(t, err)
		batch := record.Batch(regionBytes(t, read.Region))
		require.NoError(t, batch.Each(func(r *record.Record) error {
			if r.Offset >= offsets.Start {
				records = append(records, fmt.Sprintf("%d:%d:%s", r.Offset, batch.LeaderEpoch(), r.Value))
			}
			return nil
		}))
		next = batch.LastOffset() + 1
	}
	return records
}

func consume(p *Partition, edit func(*ReadRequest)) (ReadResult, error) {
	request := ReadRequest{
		MaxBytes: math.MaxInt32, Isolation: storage.ToHighWatermark,
		CurrentLeaderEpoch: -1, LastFetchedEpoch: -1, ReplicaID: Consumer,
	}
	if edit != nil {
		edit(&request)
	}
	result, err := p.Read(request)
	result.Region.Release()
	return result, err
}
