// Package group is Kafka's group coordinator: who belongs to a group, what each
// member is assigned, and which offsets the group has committed. Its state lives in
// __consumer_offsets, in Kafka's record formats.
//
// [Service] has a method for each request, which runs as one operation on the shard
// that holds the group (see package coordinator). A shard runs one operation at a
// time, timers included, so nothing in this package has a lock. Whatever takes a
// *coordinator.Op runs inside an operation and must not wait. Stored state changes
// only when shard.Apply sees its record, live or in replay. The exception is a
// classic rebalance under way, which is never stored.
//
// There are four types of group, and each begins its files' names:
//
//   - classic: the members assign, by JoinGroup and SyncGroup. Start at classic_rebalance.go.
//   - consumer: the coordinator assigns, and a partition has one reader (KIP-848). Start
//     at consumer_heartbeat.go, then read consumer_reconcile.go.
//   - share: the coordinator assigns, and a partition may have many readers (KIP-932).
//     Start at share_heartbeat.go.
//   - streams: the coordinator assigns the tasks of a Kafka Streams application (KIP-1071).
//     Start at streams_heartbeat.go. Package streams has the topology and the assignor.
//
// The last three keep their epochs and target assignments in package target. All but share
// groups have static members (static_member.go) and commit offsets (offset_*.go). Classic
// and consumer groups turn into each other (migrate.go).
//
// It is not offered to other programs.
package group
