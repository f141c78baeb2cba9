// Package replica is the data plane: it runs the partitions that metadata assigns to
// one broker, each as leader or follower. Manager is Kafka's ReplicaManager, and
// Partition its Partition. Start reading at partition.go, which says what the lock guards.
//
//	apply.go, role.go       metadata makes a replica leader or follower
//	append.go, read.go      Produce and Fetch on one partition
//	commit.go               the high watermark, and the writes that wait for it
//	isr.go                  the ISR shrinks and expands
//	fetcher.go, follow.go   a follower copies its leader
//	truncate.go             a follower drops what its leader does not have
//	confirm.go              a leader makes sure that it has not been replaced
//	dir_queues.go           a hung disk holds up only its own replicas
//	dormant.go              a sole replica gets its log when it is first used
//
// A leader's decisions are methods of leadership, which does no I/O and reads no clock.
// Goroutines serve many partitions together: a fetcher for each leader and log directory,
// one sender of AlterPartition, and monitors for the partitions that have a deadline. An
// idle partition costs none of them any work.
//
// It is not offered to other programs.
package replica
