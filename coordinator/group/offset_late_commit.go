package group

import (
	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/klamm-io/klamm/protocol"
)

// A commit can linger on a connection that its client gave up on, and arrive after the commits that
// followed it. It would then take the group back, to read records again. What gives it away is that
// its member has since committed on a newer connection. Clients that are still there try again.
var errLateCommit = protocol.Errorf(kerr.NotCoordinator, "the member has since committed on a newer connection")

// checkLateCommit follows the validation of the committer.
func (s *shard) checkLateCommit(c *commit) error {
	newest := s.commitConnection(c.groupID, c.memberID)
	if newest == nil || c.transactional {
		return nil
	}
	if c.connection >= *newest {
		*newest = c.connection
		return nil
	}
	committed := s.offsets.of(c.groupID).committed
	for _, p := range c.partitions {
		if stored, isStored := committed[p.tp]; isStored && p.offset.offset < stored.offset {
			return errLateCommit
		}
	}
	return nil
}

// commitConnection returns where a member keeps the newest connection that it has committed on, or nil.
func (s *shard) commitConnection(groupID, memberID string) *uint64 {
	switch g := s.groups[groupID].(type) {
	case *classicGroup:
		if m := g.members[memberID]; m != nil {
			return &m.commitConnection
		}
	case *consumerGroup:
		if m := g.members[memberID]; m != nil {
			return &m.commitConnection
		}
	case *streamsGroup:
		if m := g.members[memberID]; m != nil {
			return &m.commitConnection
		}
	}
	return nil
}
