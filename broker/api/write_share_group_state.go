package api

import (
	"github.com/klamm-io/klamm/coordinator/share"
)

// WriteShareGroupState is how a partition's leader has the share coordinator store what became of records
// (KIP-932).
//
//	v1  the count of records whose delivery is complete (KIP-1226)
func init() {
	register(shareStateHandler((*share.Service).Write), spec{versions: versions{0, 1}, maxBytes: listRequestBytes})
}
