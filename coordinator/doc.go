// Package coordinator is the runtime under the group, transaction and share
// coordinators: Kafka's CoordinatorRuntime. It runs state machines whose state lives
// in the partitions of an internal topic, so that it replicates and fails over as
// data does. Start reading at [Runtime.Do].
//
// A key, such as a group id, hashes to one partition of the topic, and whoever leads
// that partition is the key's coordinator. Each partition that this broker leads is a
// shard, which holds one [Machine] in memory.
//
// # From an operation to its reply
//
//	Runtime.Do
//	  ├─ take the shard's turn
//	  │    the operation reads the machine and decides
//	  │    Op.Write ─→ Log.Append ─→ Machine.Apply, for each record
//	  ├─ give up the turn, noting the log's end
//	  ├─ wait until the high watermark reaches that end
//	  └─ reply
//
// Operations on a shard run one at a time, on their caller's goroutine. Kafka's return
// records for the runtime to append. Ours append their own, and so see each write's
// effect, or its error, before they go on.
//
// Durable state changes only in [Machine.Apply], which sees a record only after the
// log has taken it. That state is thus always what a replay of the local log would give.
// It runs ahead of what is committed, which lets the next operation start while the
// last one replicates. The price is that every reply waits for all that was written
// before it, by any operation: even a read or a refusal may rest on a record that a
// failover would lose.
//
// A commit also shows that this broker still led. A reply that wrote nothing has no
// such proof, so it waits for [Log.Confirm] too, unless [Op.TolerateStale] exempts it.
//
// A reply that depends on later events, as JoinGroup's does, is a [Promise]. Timers
// ([Op.Schedule]) run as operations. Work that blocks, such as a request to another
// broker, runs outside the turn ([Op.AfterCommit]).
//
// # Loading, failure and unloading
//
// [Runtime.Lead] replays the partition through the same Apply into an empty machine,
// and [Machine.Loaded] then restarts the timers and any unfinished work. Requests wait
// a moment for that, and are then told COORDINATOR_LOAD_IN_PROGRESS.
//
// Nothing is ever rolled back, so machines need no snapshots:
//
//   - An append that the log refuses has changed nothing.
//   - If an append fails but its batch is in the log, or Apply fails on it, memory
//     lacks what the log has. The shard is replaced by one that replays the log.
//   - If the commit takes too long, the client gets COORDINATOR_NOT_AVAILABLE. The
//     records stay, and may yet commit, so operations must be safe to repeat.
//   - [Runtime.Resign] throws the shard away with its timers and tasks. Its waiters get
//     NOT_COORDINATOR, and what counts is what the next leader finds in its log.
//
// It is not offered to other programs.
package coordinator
