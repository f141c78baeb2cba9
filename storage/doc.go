// Package storage keeps partitions' logs on disk. Store is Kafka's LogManager, and Log its
// UnifiedLog. docs/internals/file-formats.md lists the files.
//
// The segment files are the truth. A partition's manifest summarizes the part that has been
// synced, so that opening a log reads only what came after; all else can be rebuilt from
// the segments.
//
// # Where to start
//
//	log.go, append.go   how a batch becomes visible, synced and committed
//	read.go             fetches; read_verify.go checks what they send
//	sync.go             durability; journal.go lets one sync serve many partitions
//	sync_rewrite.go     what follows a failed fsync
//	checkpointer.go     the manifest and the producer snapshots
//	recovery.go         opening a log after a crash: torn against damaged
//	truncate.go         a follower drops what its leader lacks
//	retention.go        deleting old segments
//	cleaner.go          compaction
//	store.go, dir.go    log directories; partitions.go places and deletes logs
//	move.go             moving a log to another directory
//	verify.go           `klamm log verify`; repair.go is `klamm log repair`
//
// Producer state and leader epochs are in the packages producer and epoch, and vfs is the
// file system.
//
// # Locks
//
// They are taken in this order. Turns come first, and may be held across a sync:
//
//	Store.turn            what concerns all directories: Reconcile and Close
//	moves.lane            copying from one directory to another
//	Store.claims          opening, deleting, setting aside or switching one partition
//	journal.emptying      the journal's spare file
//	journal.inPlace.turn  a round of syncs in place
//	Log.turn              all that syncs or removes a log's files
//	journal.copies.turn   the journal's active file
//	logDir.turn           the directory's checkpoint files
//	logDir.identityTurn   meta.properties
//
// No mutex is held across a sync, or while waiting for a turn:
//
//	Log.mu                offsets, segments, epochs and producers (fence.go)
//	Store.mu              which log each partition has
//	logDir.folderMu       choosing the name of a new folder
//	folder.mu             the names of a folder and its files
//	fileCache.mu          a directory's open files
//	file.useMu            one file's handle and its users
//
// Each directory has its own goroutines, journal and file cache, so one whose disk hangs
// holds up no other.
//
// It is not offered to other programs.
package storage
