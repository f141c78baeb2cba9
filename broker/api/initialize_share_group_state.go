package api

import (
	"github.com/klamm-io/klamm/coordinator/share"
)

// InitializeShareGroupState is how a group's coordinator has the share coordinator begin the state of a share
// partition (KIP-932).
func init() {
	register(shareStateHandler((*share.Service).Initialize), spec{versions: versions{0, 0}, maxBytes: listRequestBytes})
}
