package api

import (
	"github.com/klamm-io/klamm/coordinator/share"
)

// ReadShareGroupState is how a partition's leader loads a share partition from the share coordinator
// (KIP-932).
func init() {
	register(shareStateHandler((*share.Service).Read), spec{versions: versions{0, 0}, maxBytes: listRequestBytes})
}
