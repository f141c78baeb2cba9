// Package replica runs the partitions that metadata assigns to one broker, each
// as leader or follower.
//
// A Manager turns metadata changes into roles. On a leader, a leadership value
// decides the high watermark and what ISR to propose; it does no I/O and reads
// no clock. Partition is the shell around it and the log. Three kinds of
// goroutine serve all partitions together: one fetcher per peer, one proposer
// that talks to the controller, and one monitor for the partitions that have a
// deadline. An idle partition is known to none of them.
//
// It is not offered to other programs.
package replica
