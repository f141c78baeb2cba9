package api

import (
	"context"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/broker/auth"
	"github.com/klamm-io/klamm/protocol"
)

// RenewDelegationToken puts off a token's expiry, up to its greatest lifetime (KIP-48).
//
//	v1  the oldest served: answers before throttling
//	v2  flexible
func init() {
	register(renewDelegationToken, spec{versions: versions{1, 2}, maxBytes: auth.MaxLoginBytes})
}

func renewDelegationToken(
	ctx context.Context, c *call, request *kmsg.RenewDelegationTokenRequest,
) *kmsg.RenewDelegationTokenResponse {
	response := kmsg.NewPtrRenewDelegationTokenResponse()
	if err := decideToken(ctx, c, request, response, checkTokenAccess(c)); err != nil {
		response.ErrorCode, response.ExpiryTimestamp = protocol.Code(err), -1
	}
	return response
}
