package group

import "sync/atomic"

// answer is the reply to one heartbeat of a consumer or streams member.
//
// A reply has the assignment only if that has changed, so a member that misses one would leave its
// new partitions unread for good. The protocol has it send every field after a failure, but that
// does not always help: a client may repeat the same request instead, or a request that it gave up
// on may arrive after its successor. So the assignment is also repeated whenever the last reply
// went to another connection, became an error, or came from another coordinator.
type answer struct {
	connection uint64
	hasFailed  atomic.Bool // set outside the shard, once the wait for the log has ended
}

// replace makes this a member's last answer, and reports whether it may have missed the one before.
func (a *answer) replace(last **answer) (mayBeMissed bool) {
	before := *last
	*last = a
	return before == nil || before.connection != a.connection || before.hasFailed.Load()
}
