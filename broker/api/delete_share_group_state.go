package api

import (
	"github.com/klamm-io/klamm/coordinator/share"
)

// DeleteShareGroupState is how a group's coordinator has the share coordinator drop the state of a share
// partition (KIP-932).
func init() {
	register(shareStateHandler((*share.Service).Delete), spec{versions: versions{0, 0}, maxBytes: listRequestBytes})
}
