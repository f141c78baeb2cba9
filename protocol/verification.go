package protocol

import "sync/atomic"

// VerificationGuard ties a transaction's first write in a partition to the check
// that was made for it at the transaction coordinator (KIP-890).
//
// The partition's log gives out a guard before the coordinator is asked, and wants
// the same one back with the batch. A marker in between voids it, so a write that
// its transaction's end has overtaken is refused. The zero value is no guard.
type VerificationGuard struct{ serial uint64 }

var lastVerificationGuard atomic.Uint64

// NewVerificationGuard returns a guard that equals no other in this process.
func NewVerificationGuard() VerificationGuard {
	return VerificationGuard{lastVerificationGuard.Add(1)}
}
