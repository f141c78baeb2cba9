package txn

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/cockroachdb/datadriven"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/klamm-io/klamm/coordinator"
	"github.com/klamm-io/klamm/coordinator/coordinatortest"
	"github.com/klamm-io/klamm/protocol"
	"github.com/klamm-io/klamm/protocol/record"
)

// TestTranscripts plays the stories in testdata; -rewrite records their output anew.
// Broker 1 coordinates, and leads orders-0. Broker 2 leads orders-1.
//
//	init                               InitProducerId of a new producer
//	add PRODUCER partitions=(N,...)    add partitions of the topic orders
//	verify PRODUCER partitions=(N,...) only check that they were added
//	commit PRODUCER, abort PRODUCER    EndTxn
//	describe                           DescribeTransactions
//	stall-log, resume-log              the followers of __transaction_state stop, and catch up
//	cut broker=N, heal                 markers cannot reach a broker, and can again
//	fail-over                          a new coordinator loads what was committed
//	sleep for=DURATION                 time passes
//
// PRODUCER is producer=(ID,EPOCH), and then v2 if it speaks that protocol. A command
// prints the records and markers that were written, and then the replies that left.
func TestTranscripts(t *testing.T) {
	datadriven.Walk(t, "testdata", func(t *testing.T, path string) {
		inBubble(t, func(t *testing.T, f *fixture) {
			s := &story{f: f}
			f.moveLeader(orders1, 2)
			f.Resign(0, -1)
			f.epoch = 0
			s.lead(&coordinatortest.Log{})
			datadriven.RunTest(t, path, s.step)
		})
	})
}

type story struct {
	f *fixture

	mu              sync.Mutex // guards the rest
	writes, replies []string   // since the last command
}

func (s *story) step(t *testing.T, d *datadriven.TestData) string {
	f := s.f
	switch d.Cmd {
	case "init":
		s.request("InitProducerId", func() string {
			return producerOrError(f.InitProducer(t.Context(), testID, NoProducer, testTimeoutMs))
		})
	case "add", "verify":
		s.addOrVerify(t, d)
	case "commit", "abort":
		from, p := scanProducer(t, d)
		commit := d.Cmd == "commit"
		s.request("EndTxn", func() string { return producerOrError(f.End(t.Context(), testID, from, commit, p)) })
	case "describe":
		return f.state()
	case "stall-log":
		f.log.Hold()
	case "resume-log":
		f.log.Release()
	case "cut":
		var broker int
		d.ScanArgs(t, "broker", &broker)
		f.answerWith(func(_ context.Context, to int32) error {
			if int(to) == broker {
				return errors.New("unreachable")
			}
			return nil
		})
	case "heal":
		f.answerWith(nil)
	case "fail-over":
		s.lead(f.log.Committed())
	case "sleep":
		var text string
		d.ScanArgs(t, "for", &text)
		duration, err := time.ParseDuration(text)
		require.NoError(t, err)
		time.Sleep(duration)
	default:
		d.Fatalf(t, "unknown command %q", d.Cmd)
	}
	return s.output()
}

func (s *story) addOrVerify(t *testing.T, d *datadriven.TestData) {
	r := AddPartitionsRequest{TransactionalID: testID, VerifyOnly: d.Cmd == "verify"}
	r.Producer, r.Protocol = scanProducer(t, d)
	arg := d.CmdArgs[len(d.CmdArgs)-1]
	require.Equal(t, "partitions", arg.Key)
	for at := range arg.Vals {
		var index int
		arg.Scan(t, at, &index)
		r.Partitions = append(r.Partitions, protocol.TopicPartition{Topic: "orders", Partition: int32(index)})
	}
	s.request("AddPartitionsToTxn", func() string {
		refusals := s.f.AddOrVerify(t.Context(), r)
		var results []string
		for _, tp := range r.Partitions {
			results = append(results, tp.String()+" "+errorName(refusals[tp]))
		}
		return strings.Join(results, ", ")
	})
}

func scanProducer(t *testing.T, d *datadriven.TestData) (Producer, Protocol) {
	var id, epoch int
	d.ScanArgs(t, "producer", &id, &epoch)
	producer := Producer{ID: int64(id), Epoch: int16(epoch)}
	if d.HasArg("v2") {
		return producer, V2
	}
	return producer, Explicit
}

func producerOrError(p Producer, err error) string {
	if err != nil {
		return errorName(err)
	}
	return fmt.Sprintf("ok, producer %d/%d", p.ID, p.Epoch)
}

func errorName(err error) string {
	if err == nil {
		return "ok"
	}
	return kerr.TypedErrorForCode(protocol.Code(err)).Message
}

// request lets the story go on while the reply is outstanding.
func (s *story) request(api string, send func() string) {
	go func() {
		reply := send()
		s.mu.Lock()
		defer s.mu.Unlock()
		s.replies = append(s.replies, "reply to "+api+": "+reply)
	}()
}

func (s *story) lead(log *coordinatortest.Log) {
	s.f.log, s.f.epoch = log, s.f.epoch+1
	s.f.Lead(0, s.f.epoch, narratedLog{log, s})
}

// noteMarkers sorts them, since leaders are asked at once. The caller holds s.mu.
func (s *story) noteMarkers() {
	s.f.mu.Lock()
	defer s.f.mu.Unlock()
	for _, marker := range slices.Sorted(slices.Values(s.f.markers)) {
		s.writes = append(s.writes, "marker in "+marker)
	}
	s.f.markers = nil
}

func (s *story) output() string {
	synctest.Wait()
	s.mu.Lock()
	defer s.mu.Unlock()
	s.noteMarkers()
	lines := append(s.writes, slices.Sorted(slices.Values(s.replies))...)
	s.writes, s.replies = nil, nil
	return strings.Join(lines, "\n")
}

// narratedLog tells the story of each record that the coordinator appends.
type narratedLog struct {
	*coordinatortest.Log
	story *story
}

func (l narratedLog) Append(b record.Batch) (int64, error) {
	s := l.story
	s.mu.Lock()
	defer s.mu.Unlock()
	s.noteMarkers()
	if err := b.Each(func(r *record.Record) error {
		_, t, err := decode(coordinator.Record{Key: r.Key, Value: r.Value})
		s.writes = append(s.writes, fmt.Sprintf("log: %v %d/%d %v", t.state, t.producer.ID, t.producer.Epoch, t.partitions))
		return err
	}); err != nil {
		return 0, err
	}
	return l.Log.Append(b)
}
