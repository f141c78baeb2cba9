package controller

import (
	"fmt"
	"strconv"
	"strings"
	"testing"

	"github.com/cockroachdb/datadriven"
	"github.com/stretchr/testify/require"

	"github.com/klamm-io/klamm/protocol"
	"github.com/klamm-io/klamm/replica/metadata"
)

// TestTranscripts plays the scripts in testdata, which follow one partition through
// its elections. Run it with -rewrite to bring their output up to date.
//
//	create replicas=(ID,...) min-isr=N    start those brokers, and create the partition on them
//	silence ID                            the broker sends no heartbeat for a whole session
//	kill ID...                            the controller sees the processes end, one by one
//	restart ID [clean|empty-disk|old-disk]  a new process registers; by default after a crash
//	alter-isr ID...                       the leader proposes this ISR
//	report ID epoch=N end=N               the broker answers where its log ends
//	elect preferred|unclean               an operator asks for an election
//
// Each prints the brokers that changed, the controller's warnings, and the partition.
func TestTranscripts(t *testing.T) {
	datadriven.Walk(t, "testdata", func(t *testing.T, path string) {
		s := &script{cluster: newCluster(t, 0), oldDisks: map[int32]protocol.UUID{}}
		s.raiseLevel()
		datadriven.RunTest(t, path, func(t *testing.T, d *datadriven.TestData) string {
			before := s.image
			if err := s.run(t, d); err != nil {
				name, _, _ := strings.Cut(err.Error(), ":")
				return "refused: " + name + "\n" + s.describe(before)
			}
			return s.describe(before)
		})
	})
}

type script struct {
	*cluster
	oldDisks map[int32]protocol.UUID // what empty-disk took away
}

func (s *script) run(t *testing.T, d *datadriven.TestData) error {
	var brokers []int32
	for _, arg := range d.CmdArgs {
		if id, err := strconv.ParseInt(arg.Key, 10, 32); err == nil {
			brokers = append(brokers, int32(id))
		}
	}
	switch d.Cmd {
	case "create":
		replicas := numbers(t, d, "replicas")
		for _, id := range replicas {
			s.start(id, crashed)
		}
		s.createT(int(numbers(t, d, "min-isr")[0]), replicas...)
	case "silence":
		s.silence(brokers[0])
	case "kill":
		s.kill(brokers...)
	case "restart":
		s.restart(brokers[0], d)
	case "alter-isr":
		return s.send(s.proposal(brokers...))
	case "report":
		s.report(brokers[0], numbers(t, d, "epoch")[0], int64(numbers(t, d, "end")[0]))
	case "elect":
		if d.HasArg("unclean") {
			return s.electT(uncleanElection)
		}
		return s.electT(preferredElection)
	default:
		d.Fatalf(t, "no such command")
	}
	return nil
}

func numbers(t *testing.T, d *datadriven.TestData, key string) (values []int32) {
	for _, arg := range d.CmdArgs {
		if arg.Key != key {
			continue
		}
		for _, text := range arg.Vals {
			value, err := strconv.ParseInt(text, 10, 32)
			require.NoError(t, err)
			values = append(values, int32(value))
		}
	}
	require.NotEmpty(t, values, "%s needs %s", d.Pos, key)
	return values
}

func (s *script) silence(id int32) {
	s.tickAfter(sessionTimeout / 2)
	for _, broker := range s.image.Brokers() {
		if broker.ID != id && !broker.Fenced {
			s.heartbeat(Heartbeat{NodeID: broker.ID})
		}
	}
	s.tickAfter(sessionTimeout / 2)
}

func (s *script) restart(id int32, d *datadriven.TestData) {
	switch {
	case d.HasArg("clean"):
		s.start(id, stoppedCleanly)
	case d.HasArg("empty-disk"):
		s.oldDisks[id] = s.disks[id]
		s.start(id, wiped)
	case d.HasArg("old-disk"):
		s.startOn(id, s.oldDisks[id])
	default:
		s.start(id, crashed)
	}
}

func (s *script) describe(before *metadata.Image) string {
	var out strings.Builder
	for _, broker := range s.image.Brokers() {
		switch earlier := before.Broker(broker.ID); {
		case earlier == nil || earlier.Epoch != broker.Epoch:
			fmt.Fprintf(&out, "broker %d: registered, %s\n", broker.ID, fencing(broker))
		case earlier.Fenced != broker.Fenced:
			fmt.Fprintf(&out, "broker %d: %s\n", broker.ID, fencing(broker))
		}
	}
	for _, entry := range s.logs.TakeAll() {
		fmt.Fprintf(&out, "warning: %s\n", entry.Message)
	}
	p, leader := s.state(), "none"
	if p.Leader != metadata.NoLeader {
		leader = fmt.Sprint(p.Leader)
	}
	fmt.Fprintf(&out, "leader=%s leader-epoch=%d isr=%v elr=%v last-known-elr=%v",
		leader, p.LeaderEpoch, p.ISR, p.ELR, p.LastKnownELR)
	for _, lost := range p.Lost {
		fmt.Fprintf(&out, " lost-on=%d", lost.Broker)
	}
	return out.String() + "\n"
}

func fencing(b *metadata.Broker) string {
	if b.Fenced {
		return "fenced"
	}
	return "unfenced"
}
