package api

import (
	"context"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/broker/auth"
	"github.com/klamm-io/klamm/protocol"
	"github.com/klamm-io/klamm/replica/metadata"
)

// DescribeDelegationToken lists the tokens that the client may see (KIP-48).
//
//	v1  the oldest served: answers before throttling
//	v2  flexible
//	v3  who requested each token (KIP-373)
func init() {
	register(describeDelegationToken, spec{
		versions:     versions{1, 3},
		maxBytes:     smallRequestBytes,
		hasLongReply: always,
	})
}

func describeDelegationToken(
	_ context.Context, c *call, request *kmsg.DescribeDelegationTokenRequest,
) *kmsg.DescribeDelegationTokenResponse {
	err := checkTokenAccess(c)
	if err == nil && c.broker.Tokens.SecretKey == "" {
		err = kerr.DelegationTokenAuthDisabled
	}
	response := &kmsg.DescribeDelegationTokenResponse{ErrorCode: protocol.Code(err)}
	if err != nil {
		return response
	}
	wanted := map[string]bool{}
	for _, owner := range request.Owners {
		wanted[owner.PrincipalName] = wanted[owner.PrincipalName] || owner.PrincipalType == userType
	}
	for token := range c.view.Image.Tokens() {
		if (request.Owners == nil || hasParty(token, func(user string) bool {
			return wanted[user]
		})) && maySeeToken(&c.principal, token) {
			response.TokenDetails = append(response.TokenDetails, tokenDetail(c.broker, token))
		}
	}
	return response
}

func hasParty(token *metadata.Token, matches func(user string) bool) bool {
	return matches(token.Owner) || matches(token.Requester) || slices.ContainsFunc(token.Renewers, matches)
}

func maySeeToken(who *principal, token *metadata.Token) bool {
	return hasParty(token, func(user string) bool { return user == who.User }) ||
		who.may(opDescribe, kmsg.ACLResourceTypeDelegationToken, token.ID) ||
		who.may(kmsg.ACLOperationDescribeTokens, kmsg.ACLResourceTypeUser, auth.Identity{User: token.Owner}.Principal())
}

func tokenDetail(broker *Services, token *metadata.Token) kmsg.DescribeDelegationTokenResponseTokenDetail {
	detail := kmsg.DescribeDelegationTokenResponseTokenDetail{
		PrincipalType: userType, PrincipalName: token.Owner, TokenRequesterPrincipalType: userType,
		TokenRequesterPrincipalName: token.Requester,
		IssueTimestamp:              token.IssuedMs, ExpiryTimestamp: token.ExpiresMs, MaxTimestamp: token.MaxExpiresMs,
		TokenID: token.ID, HMAC: broker.Tokens.HMAC(token.ID),
	}
	for _, renewer := range token.Renewers {
		detail.Renewers = append(detail.Renewers, kmsg.DescribeDelegationTokenResponseTokenDetailRenewer{
			PrincipalType: userType, PrincipalName: renewer,
		})
	}
	return detail
}
