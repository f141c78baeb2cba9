package api

import (
	"context"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/broker/auth"
	"github.com/klamm-io/klamm/protocol"
)

// ExpireDelegationToken ends a token, now or after a given time (KIP-48).
//
//	v1  the oldest served: answers before throttling
//	v2  flexible
func init() {
	register(expireDelegationToken, spec{versions: versions{1, 2}, maxBytes: auth.MaxLoginBytes})
}

func expireDelegationToken(
	ctx context.Context, c *call, request *kmsg.ExpireDelegationTokenRequest,
) *kmsg.ExpireDelegationTokenResponse {
	response := kmsg.NewPtrExpireDelegationTokenResponse()
	if err := decideToken(ctx, c, request, response, checkTokenAccess(c)); err != nil {
		response.ErrorCode, response.ExpiryTimestamp = protocol.Code(err), -1
	}
	return response
}
