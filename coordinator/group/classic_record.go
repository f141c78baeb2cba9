package group

import (
	"bytes"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/coordinator"
)

const (
	classicValueVersion       = 3
	newestClassicValueVersion = 4
)

func classicKey(groupID string) []byte {
	key := kmsg.GroupMetadataKey{Version: keyClassicGroup, Group: groupID}
	return key.AppendTo(nil)
}

// record returns the record of g's generation with the given members.
func (g *classicGroup) record(op *coordinator.Op, members []*classicMember) coordinator.Record {
	value := kmsg.NewGroupMetadataValue()
	value.Version, value.ProtocolType, value.Generation = classicValueVersion, g.protocolType, g.generation
	value.CurrentStateTimestamp = op.NowMs
	if len(members) > 0 {
		value.Protocol, value.Leader = &g.protocol, orNull(g.leader)
	}
	for _, m := range members {
		value.Members = append(value.Members, kmsg.GroupMetadataValueMember{
			MemberID:               m.id,
			InstanceID:             m.instanceID,
			ClientID:               m.clientID,
			ClientHost:             m.clientHost,
			RebalanceTimeoutMillis: m.rebalanceTimeoutMs,
			SessionTimeoutMillis:   m.sessionTimeoutMs,
			Subscription:           m.protocols.metadata(g.protocol),
			Assignment:             m.assignment,
		})
	}
	return coordinator.Record{Key: classicKey(g.id), Value: value.AppendTo(nil)}
}

func (g *classicGroup) tombstones() []coordinator.Record {
	return []coordinator.Record{{Key: classicKey(g.id)}}
}

func (s *shard) applyClassicGroup(r coordinator.Record) error {
	var key kmsg.GroupMetadataKey
	if err := key.ReadFrom(r.Key); err != nil {
		return err
	}
	g, isClassic := s.groups[key.Group].(*classicGroup)
	if r.Value == nil {
		if isClassic {
			s.forget(key.Group)
		}
		return nil
	}
	if err := checkValueVersion(r.Value, newestClassicValueVersion); err != nil {
		return err
	}
	var value kmsg.GroupMetadataValue
	if err := value.ReadFrom(r.Value); err != nil {
		return err
	}
	if !isClassic {
		g = newClassicGroup(s, key.Group)
		s.groups[key.Group] = g
	}
	g.restore(&value)
	return nil
}

// restore makes the group what a record says. Members that it already has keep
// what no record holds: their waiting requests and their other protocols.
func (g *classicGroup) restore(value *kmsg.GroupMetadataValue) {
	g.protocolType, g.protocol, g.leader = value.ProtocolType, orEmpty(value.Protocol), orEmpty(value.Leader)
	g.generation, g.stateSinceMs, g.state = value.Generation, value.CurrentStateTimestamp, stateEmpty
	if value.Version < 2 {
		g.stateSinceMs = -1
	}
	listed := make(map[string]bool, len(value.Members))
	for _, stored := range value.Members {
		listed[stored.MemberID], g.state = true, stateStable
	}
	for _, m := range g.members {
		if !listed[m.id] {
			g.drop(m)
		}
	}
	for _, stored := range value.Members {
		g.restoreMember(stored, value.Version)
	}
	g.readTopics()
}

func (g *classicGroup) restoreMember(stored kmsg.GroupMetadataValueMember, version int16) {
	m := g.members[stored.MemberID]
	if m == nil {
		m = &classicMember{id: stored.MemberID, instanceID: stored.InstanceID}
		g.add(m)
	}
	m.clientID, m.clientHost, m.assignment = stored.ClientID, stored.ClientHost, bytes.Clone(stored.Assignment)
	m.sessionTimeoutMs, m.rebalanceTimeoutMs = stored.SessionTimeoutMillis, stored.RebalanceTimeoutMillis
	if version == 0 {
		m.rebalanceTimeoutMs = m.sessionTimeoutMs
	}
	inUse := memberProtocol{g.protocol, stored.Subscription}
	if !m.protocols.has(inUse) {
		g.setProtocols(m, protocolList{{inUse.name, bytes.Clone(inUse.metadata)}})
	}
}
