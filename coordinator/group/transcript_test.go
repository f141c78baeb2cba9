package group

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/cockroachdb/datadriven"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/coordinator/group/target"
	"github.com/klamm-io/klamm/protocol/record"
)

// TestTranscripts runs the scripts in testdata/transcripts. Run it with -rewrite to
// bring their output up to date. Every member reads "orders", which has 6 partitions.
//
// A classic member, NAME, sends one request:
//
//	join NAME [instance=ID]
//	sync NAME [MEMBER=(PARTITION,...)]...    the leader gives the assignment
//	heartbeat NAME
//	commit NAME
//	leave NAME
//
// A member of the consumer protocol:
//
//	consumer-heartbeat NAME [instance=ID]
//	consumer-commit NAME partition=N
//	consumer-leave NAME [static]
//	revoke NAME                              it stops reading what it is no longer assigned
//
// And around them:
//
//	wait DURATION
//	fail-over                                a new coordinator loads the compacted log
//	describe                                 a consumer group's epochs and assignments
//
// The output is the records that were written, the answers that came, the requests
// that still wait, and the group's state if that changed.
func TestTranscripts(t *testing.T) {
	datadriven.Walk(t, "testdata/transcripts", func(t *testing.T, path string) {
		scenario(t, func(t *testing.T, f *fixture) {
			s := &story{fixture: f, classics: map[string]*classicClient{}, consumers: map[string]*consumer{}}
			datadriven.RunTest(t, path, s.step)
		}, assignAtOnce)
	})
}

// story is a script under way.
type story struct {
	*fixture
	classics  map[string]*classicClient
	consumers map[string]*consumer

	requests []request // that have not been answered
	told     int       // batches of the log that have been printed
	state    string    // as last printed
}

type request struct {
	name   string
	answer func() (text string, came bool)
}

func (s *story) step(t *testing.T, d *datadriven.TestData) string {
	var said []string
	switch d.Cmd {
	case "join", "sync", "heartbeat", "commit", "leave":
		said = s.classicStep(t, d)
	case "consumer-heartbeat", "consumer-commit", "consumer-leave", "revoke":
		said = []string{s.consumerStep(t, d)}
	case "wait":
		duration, err := time.ParseDuration(d.CmdArgs[0].Key)
		require.NoError(t, err)
		s.pass(duration)
	case "fail-over":
		s.failOver()
		s.told, s.state = len(s.log.Batches()), ""
	case "describe":
		said = s.assignments()
	default:
		d.Fatalf(t, "there is no command %q", d.Cmd)
	}
	synctest.Wait()
	return strings.Join(slices.Concat(s.newRecords(), said, s.answers(), s.newState()), "\n")
}

func (s *story) classicStep(t *testing.T, d *datadriven.TestData) []string {
	name := d.CmdArgs[0].Key
	if s.classics[name] == nil {
		s.classics[name] = s.classic()
		s.classics[name].request.InstanceID = instanceIn(t, d)
	}
	switch c := s.classics[name]; d.Cmd {
	case "join":
		s.requests = append(s.requests, pending(name+" <- JoinGroup", c.joinOnce(), s.joinText))
	case "sync":
		s.requests = append(s.requests, pending(name+" <- SyncGroup", c.sync(s.assignmentIn(d)), s.syncText))
	case "heartbeat":
		return []string{name + " <- Heartbeat: " + codeText(c.heartbeat())}
	case "commit":
		return []string{name + " <- OffsetCommit: " + codeText(c.commit("orders", 1))}
	case "leave":
		return []string{name + " <- LeaveGroup: " + codeText(c.leave())}
	}
	return nil
}

func (s *story) consumerStep(t *testing.T, d *datadriven.TestData) string {
	name := d.CmdArgs[0].Key
	if s.consumers[name] == nil {
		s.consumers[name] = s.consumer(name, "orders")
		s.consumers[name].instanceID = instanceIn(t, d)
	}
	c := s.consumers[name]
	switch d.Cmd {
	case "revoke":
		c.release()
		return fmt.Sprint(name, " reads ", numbers(c.owned))
	case "consumer-commit":
		var partition int
		d.ScanArgs(t, "partition", &partition)
		return name + " <- OffsetCommit: " + codeText(c.commit("orders", int32(partition), c.epoch))
	case "consumer-leave":
		epoch := int32(leaveEpoch)
		if d.HasArg("static") {
			epoch = staticLeaveEpoch
		}
		return name + " <- ConsumerGroupHeartbeat: " + codeText(c.leave(epoch))
	}
	if code := c.heartbeat(); code != 0 {
		return name + " <- ConsumerGroupHeartbeat: " + codeText(code)
	}
	return fmt.Sprintf("%s <- ConsumerGroupHeartbeat: epoch %d, assigned %v", name, c.epoch, numbers(c.assigned))
}

func instanceIn(t *testing.T, d *datadriven.TestData) *string {
	var id string
	if d.HasArg("instance") {
		d.ScanArgs(t, "instance", &id)
	}
	return orNull(id)
}

func (s *story) assignmentIn(d *datadriven.TestData) map[string][]byte {
	assignment := map[string][]byte{}
	for _, arg := range d.CmdArgs[1:] {
		var partitions []int32
		for _, value := range arg.Vals {
			partition, err := strconv.Atoi(value)
			require.NoError(s.t, err)
			partitions = append(partitions, int32(partition))
		}
		assignment[s.classics[arg.Key].id()] = assignmentBytes(partitions...)
	}
	return assignment
}

func pending[T any](name string, sent inFlight[T], text func(T) string) request {
	return request{name, func() (string, bool) {
		select {
		case answer := <-sent.answer:
			return text(answer), true
		default:
			return "(waiting)", false
		}
	}}
}

func (s *story) answers() (lines []string) {
	s.requests = slices.DeleteFunc(s.requests, func(r request) bool {
		text, came := r.answer()
		lines = append(lines, r.name+": "+text)
		return came
	})
	return lines
}

func (s *story) joinText(r *kmsg.JoinGroupResponse) string {
	if r.ErrorCode != 0 {
		return codeText(r.ErrorCode)
	}
	text := fmt.Sprintf("generation %d, leader %s", r.Generation, s.nameOf(r.LeaderID))
	var members []string
	for _, m := range r.Members {
		members = append(members, s.nameOf(m.MemberID))
	}
	if members != nil {
		text += fmt.Sprint(", members ", members)
	}
	if r.SkipAssignment {
		text += ", skip the assignment"
	}
	return text
}

func (s *story) syncText(r *kmsg.SyncGroupResponse) string {
	if r.ErrorCode != 0 {
		return codeText(r.ErrorCode)
	}
	return fmt.Sprint("assigned ", s.partitionsIn(r.MemberAssignment))
}

// nameOf hides the random ids of classic members.
func (s *story) nameOf(memberID string) string {
	for name, c := range s.classics {
		if c.id() == memberID {
			return name
		}
	}
	return memberID
}

func codeText(code int16) string {
	if code == 0 {
		return "ok"
	}
	return kerr.TypedErrorForCode(code).Message
}

func numbers(partitions ownedPartitions) (sorted []int32) {
	for p := range partitions {
		sorted = append(sorted, p.Partition)
	}
	slices.Sort(sorted)
	return sorted
}

var recordNames = map[int16]string{
	keyOffset: "offset", keyClassicGroup: "group", keyConsumerEpoch: "group epoch",
	keyConsumerTargetEpoch: "assignment epoch", keyConsumerMember: "metadata of ",
	keyConsumerTarget: "target of ", keyConsumerCurrent: "current assignment of ",
}

// newRecords has a line for each batch.
func (s *story) newRecords() (lines []string) {
	for _, batch := range s.log.Batches()[s.told:] {
		var names []string
		require.NoError(s.t, batch.Each(func(r *record.Record) error {
			kind := int16(r.Key[1])
			key, err := target.ReadKey(r.Key, kind, strings.HasSuffix(recordNames[kind], " of "))
			name := recordNames[kind] + key.Name
			if r.Value == nil {
				name = "no " + name
			}
			names = append(names, name)
			return err
		}))
		lines = append(lines, "log: "+strings.Join(names, ", "))
		s.told++
	}
	return lines
}

func (s *story) newState() []string {
	if state := s.list()[0].GroupState; state != s.state {
		s.state = state
		return []string{"the group is " + state}
	}
	return nil
}

func (s *story) assignments() []string {
	ofOrders := func(a kmsg.Assignment) []int32 {
		if len(a.TopicPartitions) == 0 {
			return nil
		}
		return a.TopicPartitions[0].Partitions
	}
	g := s.describeConsumers()
	lines := []string{fmt.Sprintf("group epoch %d, assignment epoch %d", g.Epoch, g.AssignmentEpoch)}
	for _, m := range g.Members {
		lines = append(lines, fmt.Sprintf("%s: epoch %d, has %v, target %v",
			m.MemberID, m.MemberEpoch, ofOrders(m.Assignment), ofOrders(m.TargetAssignment)))
	}
	return lines
}
