package group

import (
	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/klamm-io/klamm/coordinator"
)

// Static membership (KIP-345)
//
// A member id lasts as long as one process, so a restart costs two rebalances: one when
// the old process leaves and one when the new one joins. A static member also has an
// instance id, its group.instance.id, which its next process brings again. The group
// keeps the member's place while it is away, until its session times out. Its partitions
// are not read meanwhile. The next process replaces it: it gets the same assignment
// under a member id of its own, and the other members notice nothing.
//
// The instance id now leads to the new member id. So if the old process is still
// running, its heartbeats fail with FENCED_INSTANCE_ID.
//
// The two protocols differ in who wins when both processes are alive:
//
//   - A static member of a classic group stops without a word, so the coordinator cannot
//     tell a restart from a duplicate. The later process wins.
//   - One of the consumer protocol says that it is leaving, with member epoch -2. Until
//     it has, a later process is refused with UNRELEASED_INSTANCE_ID.
//
// testdata/transcripts/static_member_* tell both stories.

// replaceStaticMember gives a static member's place to its new process, and fences the old one.
// A rebalance follows only if one was under way, or if the group must change its protocol.
func (g *classicGroup) replaceStaticMember(op *coordinator.Op, j *join, old *classicMember, id string) error {
	replacement := &classicMember{
		id: id, instanceID: old.instanceID, clientID: j.client.ID, clientHost: j.client.Host,
		sessionTimeoutMs: j.sessionTimeoutMs, rebalanceTimeoutMs: j.rebalanceTimeoutMs,
		protocols: j.protocols, assignment: old.assignment, arrival: old.arrival,
	}
	if g.state == stateStable {
		members := g.byAge()
		for i, m := range members {
			if m == old {
				members[i] = replacement
			}
		}
		if selectProtocolOf(members) == g.protocol {
			return g.replaceWithoutRebalance(op, j, old, replacement, members)
		}
	}
	g.remove(op, old, kerr.FencedInstanceID)
	g.add(replacement)
	if g.leader == old.id {
		g.leader = id
	}
	g.renewSession(op, replacement)
	return g.awaitJoin(op, replacement, j)
}

// replaceWithoutRebalance stores the same generation again. members is that generation
// with replacement in the place of old.
func (g *classicGroup) replaceWithoutRebalance(
	op *coordinator.Op, j *join, old, replacement *classicMember, members []*classicMember,
) error {
	oldLeader, next := g.leader, *g
	if g.leader == old.id {
		next.leader = replacement.id
	}
	if err := op.Write(next.record(op, members)); err != nil {
		return err
	}
	g.failRequests(op, old, kerr.FencedInstanceID)
	m := g.members[replacement.id]
	m.arrival = replacement.arrival
	// A member may also come back with other topics than the assignment was made for.
	g.coverage = coverageWatch{isInherited: g.coverage.isInherited || g.leader == m.id, tried: g.coverage.tried}
	g.setProtocols(m, j.protocols) // the record holds only the one in use
	g.renewSession(op, m)

	// A returning leader must not assign. From v9 it can be told so (KIP-814);
	// before, it is kept from learning that it leads.
	response := g.joinResponse(m)
	if j.version >= 9 {
		response.SkipAssignment = g.leader == m.id
	} else {
		response.LeaderID, response.Members = oldLeader, nil
	}
	j.reply.Keep(op, response)
	return nil
}

// keepPlace marks a static member as away. It has stopped reading, so what it had yet
// to revoke is free. The rest waits for its replacement, whose epochs start again from 0.
func (g *consumerGroup) keepPlace(op *coordinator.Op, m *consumerMember) error {
	away := currentAssignment{
		epoch: staticLeaveEpoch, previousEpoch: m.previousEpoch, state: m.state,
		assigned: epochsOf(m.assigned.sorted(), 0),
	}
	if err := op.Write(currentAssignmentRecord(g.id, m.id, away)); err != nil {
		return err
	}
	op.Cancel(timerKey{g, joinTimer, m.id})
	return nil
}

// replaceStaticMember returns the records that move a static member's target and current
// assignment to the member id of its new process. They leave the group epoch as it is.
func (g *consumerGroup) replaceStaticMember(old *consumerMember, id string, m memberMetadata) []coordinator.Record {
	inherited := old.currentAssignment
	inherited.epoch, inherited.previousEpoch = 0, 0
	return append(g.memberTombstones(old.id),
		memberRecord(g.id, id, m),
		g.target.MemberRecord(id, g.target.Of(old.id)),
		currentAssignmentRecord(g.id, id, inherited),
	)
}
