package api

import (
	"context"
	"slices"

	"github.com/klamm-io/klamm/broker/server"
)

// maxInlineSyncBytes is the largest request that waits for its sync on the connection's
// goroutine. A larger one comes from a producer in bulk, whose next request is better read meanwhile.
const maxInlineSyncBytes = 4 << 10

// startSyncs follows the request's last append, so that one sync serves all of them.
func (p *production) startSyncs(ctx context.Context) {
	if !slices.ContainsFunc(p.uncommitted, func(u uncommittedAppend) bool { return u.appended.AwaitsSync }) {
		return
	}
	// A sync cannot be interrupted, so a write that another leader could take over does not wait in it.
	isReplicated := slices.ContainsFunc(p.uncommitted, func(u uncommittedAppend) bool { return !u.appended.IsSole })
	if !isReplicated && p.caller.frameBytes <= maxInlineSyncBytes && server.IsAlone(ctx) {
		p.uncommitted = slices.DeleteFunc(p.uncommitted, p.syncNow)
		return
	}
	for _, u := range p.uncommitted {
		if u.appended.AwaitsSync {
			u.partition.SyncSoon()
		}
	}
}

// syncNow reports whether the append has its answer.
func (p *production) syncNow(u uncommittedAppend) (isAnswered bool) {
	err := u.partition.SyncNow(u.appended)
	if err == nil {
		isAnswered, err = u.partition.Committed(u.appended)
	}
	if err != nil {
		p.fail(u.id, u.result, err)
	}
	return isAnswered || err != nil
}
