package differential

import (
	"strings"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/compat-tests/conformance/suite"
)

// stranger is an id that no member has.
const stranger = "stranger"

// identity is what a request says about the member that sends it.
type identity struct {
	id       string
	instance *string
	// generation is the member's epoch, unless it is a classic one.
	generation int32
}

var outsider = identity{generation: -1}

// instance draws from so few that static members replace each other.
func (w *world) instance() *string { return pick(w, nil, nil, nil, new("i"), new("i"), new("j")) }

// garbled usually returns who as it is.
func (w *world) garbled(who identity) identity {
	usually(w, func() {},
		func() { who.generation-- }, func() { who.generation-- }, func() { who.generation++ },
		func() { who.id = stranger }, func() { who.instance = pick(w, nil, new("i"), new("j")) },
	)()
	return who
}

// committer is mostly a member, if there is any.
func (w *world) committer() identity {
	all := []identity{outsider}
	for _, m := range w.classic.members {
		if m.id != "" {
			all = append(all, m.identity, m.identity)
		}
	}
	for _, c := range w.consumers {
		if c.generation != 0 {
			all = append(all, c.identity, c.identity)
		}
	}
	for _, s := range w.threads {
		if s.generation != 0 {
			all = append(all, s.identity, s.identity)
		}
	}
	return w.garbled(pick(w, all...))
}

func commit(w *world) {
	who := w.committer()
	req := suite.OffsetCommit(w.group(), pick(w, w.topics[0], w.topic()), w.partition(), w.rng.Int64N(10)-1)
	req.Generation, req.MemberID, req.InstanceID = who.generation, who.id, who.instance
	p := &req.Topics[0].Partitions[0]
	p.LeaderEpoch, p.Metadata = w.rng.Int32N(3)-1, pick(w, nil, new("note"))
	// Oversized metadata comes only beside a partition that is stored. Alone, it leaves Kafka
	// with a group that readers see only after some other group's next write.
	if p.Partition == 0 && w.oneIn(4) {
		oversized := *p
		oversized.Partition, oversized.Metadata = 1, new(strings.Repeat("m", 5000))
		req.Topics[0].Partitions = append(req.Topics[0].Partitions, oversized)
	}
	const firstForConsumers = 9
	sendBetween(w, pick[int16](w, 0, firstForConsumers), newest, req)
}

func fetchOffsets(w *world) {
	topic := w.topic()
	req := suite.OffsetFetch(w.group(), pick(w, &topic, nil), 0, 1, 9)
	// Version 1 cannot ask for all topics.
	req.Topics, req.RequireStable = suite.OffsetFetch("", &topic, 0, 1, 9).Topics, pick(w, false, true)
	if who := w.committer(); who.id != "" {
		req.Groups[0].MemberID, req.Groups[0].MemberEpoch = &who.id, who.generation
	}
	const firstWithStable = 7
	sendBetween(w, pick[int16](w, 0, firstWithStable), newest, req)
}

func deleteOffset(w *world) { send(w, suite.OffsetDelete(w.group(), w.topic(), w.partition())) }

func deleteGroup(w *world) {
	if group := w.group(); suite.FirstError(send(w, suite.DeleteGroups(group))) == nil {
		delete(w.alterations, group)
	}
	w.settleClassic()
}

func describeGroup(w *world) {
	req := suite.DescribeGroups(w.group())
	req.IncludeAuthorizedOperations = pick(w, false, true)
	send(w, req)
}

func listGroups(w *world) {
	send(w, &kmsg.ListGroupsRequest{
		StatesFilter: pick(w, nil, nil, []string{"stable"}, []string{"Empty", "Reconciling", "PreparingRebalance"}),
		TypesFilter:  pick(w, nil, nil, []string{"classic"}, []string{"Consumer", "share"}),
	})
}
