package api

import (
	"github.com/klamm-io/klamm/coordinator/share"
)

// ReadShareGroupStateSummary is how a group's coordinator learns the start offset of a share partition from
// the share coordinator (KIP-932).
//
//	v1  the count of records whose delivery is complete (KIP-1226)
func init() {
	register(shareStateHandler((*share.Service).Summarize), spec{versions: versions{0, 1}, maxBytes: listRequestBytes})
}
