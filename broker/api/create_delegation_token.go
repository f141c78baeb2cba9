package api

import (
	"context"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/broker/auth"
	"github.com/klamm-io/klamm/protocol"
)

// CreateDelegationToken issues a secret with which others can log in as its owner for a while (KIP-48).
//
//	v1  the oldest served: answers before throttling
//	v2  flexible
//	v3  the owner may be another user (KIP-373)
func init() {
	register(createDelegationToken, spec{versions: versions{1, 3}, maxBytes: auth.MaxLoginBytes})
}

func createDelegationToken(
	ctx context.Context, c *call, request *kmsg.CreateDelegationTokenRequest,
) *kmsg.CreateDelegationTokenResponse {
	response := &kmsg.CreateDelegationTokenResponse{
		PrincipalType: userType, PrincipalName: c.principal.User,
		TokenRequesterPrincipalType: userType, TokenRequesterPrincipalName: c.principal.User,
		IssueTimestamp: -1, ExpiryTimestamp: -1, MaxTimestamp: -1, HMAC: []byte{},
	}
	if orEmpty(request.OwnerPrincipalName) != "" {
		response.PrincipalType = orEmpty(request.OwnerPrincipalType)
		response.PrincipalName = *request.OwnerPrincipalName
	}
	denied := checkCreateToken(c, request, response.PrincipalType, response.PrincipalName)
	if err := decideToken(ctx, c, request, response, denied); err != nil {
		response.ErrorCode = protocol.Code(err)
	}
	return response
}

func checkCreateToken(c *call, request *kmsg.CreateDelegationTokenRequest, ownerType, owner string) error {
	if err := checkTokenAccess(c); err != nil {
		return err
	}
	if principal := ownerType + ":" + owner; principal != c.principal.Principal() {
		err := c.principal.check(kmsg.ACLOperationCreateTokens, kmsg.ACLResourceTypeUser, principal,
			kerr.DelegationTokenAuthorizationFailed)
		if err != nil {
			return err
		}
	}
	isNoUser := func(renewer kmsg.CreateDelegationTokenRequestRenewer) bool { return renewer.PrincipalType != userType }
	if ownerType != userType || slices.ContainsFunc(request.Renewers, isNoUser) {
		return kerr.InvalidPrincipalType
	}
	return nil
}
