// Package storage keeps partitions' logs on disk: segments and their indexes,
// leader epochs, producer and transaction state, retention and compaction.
// docs/internals/file-formats.md gives the file formats and the durability rules.
//
// The segment files are the truth. A partition's manifest summarizes the part
// that has been synced, so that opening a log reads only what came after; all
// else can be rebuilt from the segments.
//
// Locks are taken in this order: Store.turn, Log.turn, a directory's turn,
// Store.mu, Log.mu, folder.mu, fileCache.mu. A turn is held across fsyncs and
// never needed to append or read.
//
// It is not offered to other programs.
package storage
