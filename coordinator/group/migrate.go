package group

import (
	"maps"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/klamm-io/klamm/coordinator"
	"github.com/klamm-io/klamm/coordinator/group/target"
	"github.com/klamm-io/klamm/protocol"
	"github.com/klamm-io/klamm/replica/metadata"
)

// upgrade turns a classic group with members into a consumer group, for a member
// that is about to join it. Its generation becomes the epoch, and each member
// keeps its partitions and goes on speaking the classic protocol.
func (g *classicGroup) upgrade(op *coordinator.Op, joinerInstanceID *string) error {
	refuse := func(reason string) error {
		return protocol.Errorf(kerr.GroupIDNotFound,
			"%q is a classic group and cannot become a consumer group: %s", g.id, reason)
	}
	options := g.shard.options.Consumer
	switch {
	case !options.Upgrade:
		return refuse("group.consumer.migration.policy forbids it")
	case g.protocolType != consumerProtocolType:
		return refuse("its members are not consumers")
	case len(g.members) > options.MaxSize:
		return refuse("it has more members than group.consumer.max.size allows")
	case len(g.members) == options.MaxSize && (joinerInstanceID == nil || g.instances[*joinerInstanceID] == nil):
		return errFull(options.MaxSize)
	}
	records, taken, engine := g.tombstones(), ownedPartitions{}, target.New(&consumerFormat, g.id)
	for _, m := range g.byAge() {
		converted, obstacle := g.convertMember(op, &engine, m, taken)
		if obstacle != "" {
			return refuse(obstacle)
		}
		records = append(records, converted...)
	}
	records = append(records, engine.Adopt(g.generation, g.hashIfCovered(op.Image(), taken))...)
	if err := op.Write(records...); err != nil {
		return err
	}
	for _, m := range g.members {
		g.failRequests(op, m, kerr.RebalanceInProgress)
	}
	g.shard.groups[g.id].resume(op)
	return nil
}

// hashIfCovered returns the hash of the group's topics if its assignment can
// stand as their target. Otherwise it returns 0, which calls for a new one.
func (g *classicGroup) hashIfCovered(image *metadata.Image, assigned ownedPartitions) int64 {
	topics := existingTopics(image, slices.Collect(maps.Keys(g.topics)))
	partitions := 0
	for _, topic := range topics {
		partitions += len(topic.Partitions)
	}
	if g.state != stateStable || partitions != len(assigned) {
		return 0
	}
	return hashTopics(topics)
}

// convertMember returns a member's records in a consumer group, or why it cannot
// have any. Its partitions are added to taken, and none of those is given twice.
func (g *classicGroup) convertMember(
	op *coordinator.Op, engine *consumerTarget, m *classicMember, taken ownedPartitions,
) (records []coordinator.Record, obstacle string) {
	stated := m.protocols.metadata(g.protocol)
	if stated == nil { // it has joined since the protocol was chosen
		stated = m.protocols[0].metadata
	}
	s, isSubscription := readSubscription(stated, newestEmbeddedVersion)
	assigned, hasUserData, isAssignment := readAssignment(m.assignment)
	switch {
	case !isSubscription || !isAssignment:
		return nil, "a member's subscription or assignment cannot be read"
	case hasUserData:
		return nil, "its assignor passes data of its own to the members"
	case len(m.assignment) == 0: // a rebalance was cut short, through which it may have kept partitions
		assigned = s.owned
	}
	held := currentAssignment{epoch: g.generation, previousEpoch: g.generation, assigned: partitionEpochs{}}
	for p := range identifyPartitions(op.Image(), assigned) {
		if !taken[p] {
			held.assigned[p], taken[p] = g.generation, true
		}
	}
	return []coordinator.Record{
		memberRecord(g.id, m.id, memberMetadata{
			instanceID: m.instanceID, rackID: s.rackID, clientID: m.clientID,
			clientHost: m.clientHost, topics: sortedNames(s.topics),
			rebalanceTimeoutMs: m.rebalanceTimeoutMs, classic: &classicMetadata{m.sessionTimeoutMs, m.protocols},
		}),
		engine.MemberRecord(m.id, held.assigned.sorted()),
		currentAssignmentRecord(g.id, m.id, held),
	}, ""
}

// canDowngrade reports whether the members other than leavers can form a classic group.
func (g *consumerGroup) canDowngrade(leavers []*consumerMember) bool {
	staying, classic := len(g.members)-len(leavers), g.classicCount
	for _, m := range leavers {
		if m.classic != nil {
			classic--
		}
	}
	return g.options().Downgrade && staying > 0 && classic == staying && staying <= g.shard.options.MaxSize
}

// downgrade turns the group, without leavers, into a classic one. Unless every
// partition is where it belongs, that is recorded without a leader, which makes
// this coordinator or the next begin a rebalance. generation is the epoch from
// before the request that ends the consumer group.
func (g *consumerGroup) downgrade(op *coordinator.Op, generation int32, leavers []*consumerMember) error {
	var members []*classicMember
	for _, m := range g.sortedMembers() {
		if !slices.Contains(leavers, m) {
			members = append(members, &classicMember{
				id: m.id, instanceID: m.instanceID, clientID: m.clientID, clientHost: m.clientHost,
				rebalanceTimeoutMs: m.rebalanceTimeoutMs, sessionTimeoutMs: m.classic.sessionTimeoutMs,
				protocols: m.classic.protocols, assignment: writeAssignment(op.Image(), m),
			})
		}
	}
	next := classicGroup{
		id: g.id, generation: generation,
		protocolType: consumerProtocolType, protocol: selectProtocolOf(members),
	}
	if len(leavers) == 0 && g.state() == stateStable {
		next.leader = members[0].id
	}
	former := g.sortedMembers()
	if err := op.Write(append(g.tombstones(), next.record(op, members))...); err != nil {
		return err
	}
	for _, m := range former {
		g.cancelTimers(op, m.id)
	}
	classic := g.shard.groups[g.id].(*classicGroup)
	for _, m := range members {
		classic.setProtocols(classic.members[m.id], m.protocols) // the record holds only the one in use
	}
	classic.resume(op)
	return nil
}
