// Package txn is the transaction coordinator. It keeps each transactional id's
// producer and open transaction in __transaction_state, and drives every decided
// transaction to its markers, across failovers. Start reading at decide.go, which is
// the state machine, or at the stories in testdata.
//
// # The life of a transaction
//
// A transaction is a two-phase commit in which the partitions have no vote: what they
// have taken is in their logs already, and only hidden from read_committed consumers.
//
//  1. InitProducerId gives the transactional id a producer id and a higher epoch. That
//     fences any earlier producer, and aborts its transaction. State: Empty.
//  2. A partition is added, and that is committed, before it takes the transaction's
//     data. So every coordinator knows where markers are due. The first one starts the
//     timeout. Consumed offsets are data in __consumer_offsets. State: Ongoing.
//  3. EndTxn writes the outcome. Once that record is committed the outcome is final,
//     and the producer gets its reply. State: PrepareCommit or PrepareAbort.
//  4. The coordinator sends WriteTxnMarkers to the leader of each partition, until all
//     have committed a marker (markers.go). The marker lets the last stable offset
//     pass the transaction, so that consumers read it, or skip it after an abort.
//  5. It records that the markers are in. State: CompleteCommit or CompleteAbort. A
//     request that needs this waits for it briefly, or gets CONCURRENT_TRANSACTIONS.
//
// A coordinator that loads a Prepare record does not know which markers were written,
// and sends them all again. A second marker ends nothing. Each carries the
// coordinator's epoch, by which partitions refuse a coordinator that was replaced.
//
// # Two protocols
//
// Under the older one, [Explicit], the producer sends AddPartitionsToTxn itself and
// keeps its epoch from one transaction to the next. A delayed request thus looks like
// part of the next transaction; [Connection] makes up for some of that.
//
// Under [V2] (KIP-890) the partition's leader adds the partition on the first write,
// and every end bumps the epoch. The markers carry the new epoch, and so fence
// whatever is left of the old transaction. The version of a request says which
// protocol its producer speaks.
//
// # Verification
//
// Data that landed after its transaction's marker would open a transaction that no
// coordinator knows of, and hold back the partition's consumers for ever: a hanging
// transaction. So before a transaction's first write in a partition, the leader takes a
// protocol.VerificationGuard from the log, and then calls [Service.AddOrVerify]. That
// checks that the partition is in the transaction, or under V2 adds it. The append
// hands the guard back, and fails if a marker has come in between.
//
// It is not offered to other programs.
package txn
