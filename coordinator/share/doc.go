// Package share is Kafka's share coordinator (KIP-932). It keeps in
// __share_group_state how far each share group has got in each partition. Start
// reading at [State], and then at shard.go.
//
// Share groups take three packages:
//
//   - group has their members and assignments, as it has those of any group.
//   - delivery runs on a partition's leader, and locks records for members. It is
//     Kafka's SharePartitionManager and SharePartition.
//   - share, this one, stores what must outlive that leader. Consumers never talk to it.
//
// [Service] answers the five share state APIs, each in an api_ file of its own.
// [Client], Kafka's Persister, calls them: the group coordinator to initialize,
// summarize and delete a state, and a partition's leader to read and write it.
//
// Two epochs keep stale writers out. The state epoch rises when the group coordinator
// sets the start offset, which fences a leader that read the state before. The leader
// epoch is stored by a read, which fences the partition's earlier leaders.
//
// It is not offered to other programs.
package share
