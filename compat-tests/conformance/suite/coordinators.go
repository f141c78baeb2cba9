package suite

import (
	"fmt"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// The key types of FindCoordinator.
const (
	GroupKey       int8 = 0
	TransactionKey int8 = 1
)

// Group returns the id of a group that does not exist yet, once the home broker
// is ready to coordinate it. Afterwards its classic members are removed and it is deleted.
func (t *T) Group() string {
	group := t.homeKey("g", GroupKey)
	t.Unrecorded(func() {
		t.Await("the group coordinator has loaded", func() bool {
			return !isCoordinatorMoving(FirstError(Do(t, OffsetFetch(group, nil))))
		})
	})
	t.Cleanup(func() { t.removeGroup(group) })
	return group
}

// TransactionalID returns an unused transactional id, once the home broker is ready to coordinate it.
func (t *T) TransactionalID() string {
	id := t.homeKey("x", TransactionKey)
	// EndTxn asks the coordinator about the id without creating it.
	probe := kmsg.NewPtrEndTxnRequest()
	probe.TransactionalID = id
	t.Unrecorded(func() {
		t.Await("the transaction coordinator has loaded", func() bool {
			return !isCoordinatorMoving(FirstError(Do(t, probe)))
		})
	})
	return id
}

// homeKey tries keys until one falls to the home broker.
func (t *T) homeKey(kind string, keyType int8) string {
	name := t.Name(kind)
	key := name
	t.Unrecorded(func() {
		for attempt := 1; t.Coordinator(key, keyType) != t.Home.ID; attempt++ {
			key = fmt.Sprintf("%s-%d", name, attempt)
		}
	})
	t.transcript.Aliases[key] = name
	return key
}

// Coordinator waits until a key has a coordinator and returns its node id.
func (t *T) Coordinator(key string, keyType int8) (nodeID int32) {
	t.Await("a coordinator is available", func() bool {
		resp := Do(t, FindCoordinator(keyType, key))
		if nodeID = resp.NodeID; len(resp.Coordinators) > 0 {
			nodeID = resp.Coordinators[0].NodeID
		}
		return FirstError(resp) == nil
	})
	return nodeID
}

func isCoordinatorMoving(err *kerr.Error) bool {
	return err == kerr.CoordinatorLoadInProgress || err == kerr.NotCoordinator || err == kerr.CoordinatorNotAvailable
}

func (t *T) removeGroup(group string) {
	for _, key := range []kmsg.Key{kmsg.DeleteGroups, kmsg.DescribeGroups, kmsg.LeaveGroup} {
		if _, ok := t.Cluster.Served(key); !ok {
			return
		}
	}
	c := t.Dial()
	if FirstError(Do(c, DeleteGroups(group))) != kerr.NonEmptyGroup {
		return
	}
	for _, member := range Do(c, DescribeGroups(group)).Groups[0].Members {
		Do(c, LeaveGroup(group, member.MemberID))
	}
	Do(c, DeleteGroups(group))
}
