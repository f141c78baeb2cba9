package replica

import (
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/cockroachdb/datadriven"
	"github.com/stretchr/testify/require"

	"github.com/klamm-io/klamm/protocol/record"
	"github.com/klamm-io/klamm/replica/metadata"
)

// TestTranscripts plays the scripts in testdata, and -rewrite records their output anew.
// They are about one partition, with replicas on brokers 1 to 3.
//
//	min-isr N                    sets min.insync.replicas
//	elect leader=N isr=(N,...)   the controller begins a leader epoch
//	produce acks=1|all VALUE     a client writes one record to the leader
//	fetch N... [lost]            each follower fetches once; with lost, no response arrives
//	wait DURATION                time passes
//	commit-isr                   the controller accepts the ISR that the leader has proposed
//	logs                         shows each replica's records, as offset:epoch:value
func TestTranscripts(t *testing.T) {
	datadriven.Walk(t, "testdata", func(t *testing.T, path string) {
		onStage(t, func(t *testing.T, s *stage) {
			datadriven.RunTest(t, path, (&transcript{stage: s}).run)
		})
	})
}

// transcript says what each command does, and then what has followed from it on the leader.
type transcript struct {
	*stage
	out           strings.Builder
	highWatermark int64
	unanswered    []unansweredProduce
	proposed      controllerCall
}

type unansweredProduce struct {
	value  string
	answer chan error
}

func (tr *transcript) say(format string, args ...any) { fmt.Fprintf(&tr.out, format+"\n", args...) }

func (tr *transcript) leader() int32 { return tr.image.Partition(testID).Leader }

func (tr *transcript) run(t *testing.T, d *datadriven.TestData) string {
	tr.out.Reset()
	switch d.Cmd {
	case "min-isr":
		tr.configureTopic("min.insync.replicas", d.CmdArgs[0].Key)
		return "ok"
	case "elect":
		tr.electLeader(t, d)
	case "produce":
		tr.produce(t, d.CmdArgs[1].Key, d.CmdArgs[0].Vals[0] == "all")
	case "fetch":
		for _, arg := range d.CmdArgs {
			if id, err := strconv.Atoi(arg.Key); err == nil {
				tr.fetchOnce(t, int32(id), d.HasArg("lost"))
			}
		}
	case "wait":
		duration, err := time.ParseDuration(d.CmdArgs[0].Key)
		require.NoError(t, err)
		time.Sleep(duration)
		tr.say("%v pass", duration)
	case "commit-isr":
		tr.proposed.answer(0)
		tr.setISR(tr.proposedISR()...)
		tr.say("the ISR is %v", tr.proposedISR())
	case "logs":
		for _, id := range []int32{1, 2, 3} {
			p := tr.replica(id)
			tr.say("broker %d: %v, high watermark %d", id, contents(t, p), p.Offsets().HighWatermark)
		}
	default:
		d.Fatalf(t, "unknown command %s", d.Cmd)
	}
	tr.sayWhatFollowed()
	return tr.out.String()
}

func (tr *transcript) electLeader(t *testing.T, d *datadriven.TestData) {
	var leader int
	d.ScanArgs(t, "leader", &leader)
	var isr []int32
	for at := range d.CmdArgs[1].Vals {
		var id int
		d.CmdArgs[1].Scan(t, at, &id)
		isr = append(isr, int32(id))
	}
	tr.change(func(p *metadata.Partition) { p.Leader, p.ISR, p.LeaderEpoch = int32(leader), isr, p.LeaderEpoch+1 })
	offsets := tr.replica(tr.leader()).Offsets()
	tr.highWatermark = offsets.HighWatermark
	tr.say("broker %d leads epoch %d from offset %d, with high watermark %d",
		leader, tr.image.Partition(testID).LeaderEpoch, offsets.End, offsets.HighWatermark)
}

func (tr *transcript) produce(t *testing.T, value string, isAcksAll bool) {
	leader := tr.replica(tr.leader())
	appended, err := leader.Append(AppendRequest{
		Batch: batchOf(record.NoProducer, value), RequireMinISR: isAcksAll, LeaderEpoch: unknown,
	})
	if err != nil {
		tr.say("%s is refused: %v", value, err)
		return
	}
	tr.say("broker %d appends %s at offset %d", tr.leader(), value, appended.BaseOffset)
	if isAcksAll {
		tr.unanswered = append(tr.unanswered, unansweredProduce{value, awaiting(t.Context(), leader, appended)})
	}
}

func (tr *transcript) fetchOnce(t *testing.T, id int32, isLost bool) {
	x := tr.ask(id, math.MaxInt32)
	tr.say("broker %d fetches from offset %d, last epoch %d", id, x.asked.end, x.asked.lastRecordEpoch)
	if isLost {
		tr.say("  the response is lost")
		return
	}
	require.NoError(t, x.deliver())
	end := x.follower.Offsets().End
	if diverging := x.result.Diverging; diverging != nil {
		tr.say("  diverging epoch %d ends at %d: it truncates to %d", diverging.Epoch, diverging.End, end)
	} else {
		tr.say("  it gets %v and high watermark %d", contents(t, x.follower)[x.asked.end:], x.answer.HighWatermark)
	}
}

func (tr *transcript) proposedISR() (isr []int32) {
	for _, member := range tr.proposed.isr() {
		isr = append(isr, member.BrokerID)
	}
	return isr
}

func (tr *transcript) sayWhatFollowed() {
	synctest.Wait()
	select {
	case tr.proposed = <-tr.broker(tr.leader()).calls:
		tr.say("=> the leader proposes the ISR %v", tr.proposedISR())
	default:
	}
	if now := tr.replica(tr.leader()).Offsets().HighWatermark; now != tr.highWatermark {
		tr.say("=> the leader's high watermark moves from %d to %d", tr.highWatermark, now)
		tr.highWatermark = now
	}
	tr.unanswered = slices.DeleteFunc(tr.unanswered, func(p unansweredProduce) bool {
		if isWaiting(p.answer) {
			return false
		}
		if err := <-p.answer; err != nil {
			tr.say("=> %s fails: %v", p.value, err)
		} else {
			tr.say("=> %s is acknowledged", p.value)
		}
		return true
	})
}
