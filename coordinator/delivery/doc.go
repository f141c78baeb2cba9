// Package delivery hands a partition's records to the members of share groups
// (KIP-932), on the broker that leads the partition. [Service] is Kafka's
// SharePartitionManager, and sharePartition its SharePartition. What must outlive this
// leader is stored by the share coordinator, package share. Who belongs to a group is
// the business of package group. Start reading at inflight.go, and then at
// [Service.Fetch].
//
// # The life of a record
//
// Many members read one partition at once, so a committed offset cannot say what is
// done. Each record has a state and a delivery count instead:
//
//	            ShareFetch               accept
//	Available ─────────────→ Acquired ──────────→ Acknowledged
//	    ↑                     │    │
//	    └─────────────────────┘    └────────────→ Archived
//	     release, or the lock       reject, or a release
//	     ends                       at the delivery limit
//
// A fetch acquires records (acquire.go): it locks them for one member and counts a
// delivery. The member acknowledges each (acknowledge.go), or renews its lock. A lock
// that runs out, or whose session closes, counts as a release. Compacted records, and
// for read_committed aborted ones, are archived as a fetch passes them. A transaction's
// marker is acquired like a record, and the member acknowledges it as a gap.
//
// In a group with a dead-letter queue, a record that is given up is Archiving until its
// letter is written (dead_letters.go).
//
// Acknowledged and Archived are terminal. Only the records in flight are tracked: those
// from the start offset, the first that is not terminal, to the last ever acquired.
// The group's limit on locks bounds that distance, so one unfinished record holds up
// the rest in the end. If retention deletes records first, the start offset follows.
//
// # What survives a failover
//
// An acknowledgement is confirmed only once the share coordinator has committed it
// (persist.go). An acquisition is never stored, which keeps a write off the path of a
// fetch. So a new leader starts with no locks, and offers again what was acquired:
// delivery is at least once.
//
// # Locks
//
// Service.mu, then a sharePartition's mu, then the log's own, then waiters.mu. None is
// held across a wait for the share coordinator or for new records.
//
// It is not offered to other programs.
package delivery
