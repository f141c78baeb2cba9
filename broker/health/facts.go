package health

import (
	"fmt"
	"slices"
)

// NoNode stands for a leader that there is not.
const NoNode = -1

// Cluster is what an observer has learned.
type Cluster struct {
	Quorum Quorum
	// Brokers are those that the metadata offers to clients, and any other that answered.
	Brokers []Broker
	Topics  []Topic
}

// Contact says whether a node reaches an active controller. The zero value is "not known".
type Contact string

// The outcomes of asking for the controller.
const (
	InContact    Contact = "yes"
	OutOfContact Contact = "no"
)

// Quorum is the state of the controllers, as one node or a whole cluster sees it.
type Quorum struct {
	// Contact is InContact only if a majority of the voters has just confirmed Leader.
	Contact Contact `json:"contact"`
	Leader  int32   `json:"leader"`
	// Voters, and those of them that are in reach, are empty if they are not known.
	Voters  []int32 `json:"voters"`
	InReach []int32 `json:"in_reach"`
}

// Majority returns how many voters it takes to decide anything.
func (q Quorum) Majority() int { return len(q.Voters)/2 + 1 }

// Missing returns the voters that are out of reach.
func (q Quorum) Missing() []int32 { return without(q.Voters, q.InReach) }

// String says in a clause how the quorum stands.
func (q Quorum) String() string {
	switch {
	case q.Contact == "":
		return "unknown"
	case q.Contact == InContact && len(q.Voters) == 0:
		return "a controller is active"
	case q.Contact == InContact:
		return fmt.Sprintf("node %d leads, with %d of %d controllers in reach", q.Leader, len(q.InReach), len(q.Voters))
	case len(q.Voters) == 0:
		return "no controller answers, so their majority is lost or out of reach"
	case len(q.InReach) < q.Majority():
		return fmt.Sprintf("the majority is lost: it takes %d of the controllers %v, "+
			"and at most %d can be reached together",
			q.Majority(), q.Voters, len(q.InReach))
	}
	return fmt.Sprintf("no majority of the controllers %v confirms a leader, although %v can be reached",
		q.Voters, q.InReach)
}

// Broker is what is known of one broker.
type Broker struct {
	ID int32
	// IsOffered says that the metadata names it to clients: it is registered and not fenced.
	IsOffered bool
	// IsSilent says that it was asked, and gave no answer.
	IsSilent bool
	Contact  Contact
	// Replicas counts those assigned to it.
	Replicas int
	// Refusals holds the reason of each log directory that refuses writes.
	Refusals []string
}

// Topic holds its partitions in order.
type Topic struct {
	Name       string
	Partitions []Partition
}

// Partition is what is known of one partition.
type Partition struct {
	Leader        int32
	Replicas, ISR []int32
	// Adding and Removing are the parts of Replicas that a reassignment is moving.
	Adding, Removing []int32
	// MinISR is the topic's min.insync.replicas, or 0 if that is not known.
	MinISR int
	// Unwritable lists the replicas whose storage refuses writes.
	Unwritable []int32
	IsStalled  bool
	// IsUnheard says that the leader gave no answer.
	IsUnheard bool
	// IsUnconfirmed says that no controller stands behind Leader and ISR, which may be outdated.
	IsUnconfirmed bool
}

// OutOfSync returns the replicas that should be in sync and are not. One that a
// reassignment is still filling is not among them.
func (p *Partition) OutOfSync() []int32 { return without(without(p.Replicas, p.ISR), p.Adding) }

// Has reports whether a condition holds, in a cluster of so many brokers.
func (p *Partition) Has(condition Condition, brokers int) bool {
	isLed := p.Leader != NoNode
	// A reassignment leaves this many.
	copies := len(p.Replicas) - len(p.Removing)
	switch condition {
	case Offline:
		return !isLed
	case UnderMinISR:
		return isLed && len(p.ISR) < min(p.MinISR, len(p.Replicas))
	case WritesRefused:
		return isLed && slices.ContainsFunc(p.Unwritable, func(id int32) bool { return slices.Contains(p.ISR, id) })
	case WritesStalled:
		return isLed && p.IsStalled && !p.Has(UnderMinISR, brokers) && !p.Has(WritesRefused, brokers)
	case UnderReplicated:
		return isLed && len(p.OutOfSync()) > 0
	case SingleReplica:
		return copies == 1 && brokers > 1
	case MinISROne:
		// Two brokers cannot both insist on two copies and outlive the loss of one.
		return p.MinISR == 1 && copies > 1 && brokers > 2
	case Moving:
		return len(p.Adding)+len(p.Removing) > 0
	}
	return false
}

// State is how a partition or a topic works now, in a word or two for a table.
type State string

// The states.
const (
	StateOffline         State = "offline"
	StateNoAnswer        State = "no answer"
	StateRefusing        State = "refuses writes"
	StateStalled         State = "stalled"
	StateUnknown         State = "unknown"
	StateUnderReplicated State = "under-replicated"
	StateMoving          State = "moving"
	StateOK              State = "ok"
)

// States lists every state, the worst first.
func States() []State {
	return []State{
		StateOffline, StateNoAnswer, StateRefusing, StateStalled, StateUnknown, StateUnderReplicated,
		StateMoving, StateOK,
	}
}

// Worse returns the worse of two states.
func Worse(a, b State) State {
	if states := States(); slices.Index(states, b) < slices.Index(states, a) {
		return b
	}
	return a
}

// State leaves out the conditions that are only risks, which depend on the cluster's size.
func (p *Partition) State() State {
	has := func(condition Condition) bool { return p.Has(condition, 0) }
	switch {
	case has(Offline):
		return StateOffline
	case p.IsUnheard:
		return StateNoAnswer
	case has(UnderMinISR), has(WritesRefused):
		return StateRefusing
	case has(WritesStalled):
		return StateStalled
	case p.IsUnconfirmed:
		return StateUnknown
	case has(UnderReplicated):
		return StateUnderReplicated
	case has(Moving):
		return StateMoving
	}
	return StateOK
}

func without(ids, others []int32) (rest []int32) {
	for _, id := range ids {
		if !slices.Contains(others, id) {
			rest = append(rest, id)
		}
	}
	return rest
}
