package api

import (
	"context"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/broker/auth"
	"github.com/klamm-io/klamm/protocol"
	"github.com/klamm-io/klamm/replica/control/controller"
	"github.com/klamm-io/klamm/replica/metadata"
)

func init() {
	register(spec{1, 3, auth.MaxLoginBytes}, createToken)
	register(spec{1, 2, auth.MaxLoginBytes}, renewToken)
	register(spec{1, 2, auth.MaxLoginBytes}, expireToken)
	register(spec{1, 3, smallRequestBytes}, describeTokens)
}

const userType = "User"

// checkTokenAccess keeps a token from being used to get or prolong a token.
func (c *caller) checkTokenAccess() error {
	if c.identity.ByToken || c.security.SASL == nil && c.identity.User == auth.Anonymous {
		return kerr.DelegationTokenRequestNotAllowed
	}
	return nil
}

// decideToken has the controller fill in response, unless the request is refused.
func (c *caller) decideToken(ctx context.Context, request kmsg.Request, response kmsg.Response, refusal error) error {
	wrapped, err := forwardUnless[*kmsg.EnvelopeResponse](ctx, c, controller.OnBehalfOf(c.identity.User, request), refusal)
	if err == nil {
		err = kerr.ErrorForCode(wrapped.ErrorCode)
	}
	if err != nil {
		return err
	}
	response.SetVersion(request.GetVersion())
	return response.ReadFrom(wrapped.ResponseData)
}

func createToken(ctx context.Context, c *caller, request *kmsg.CreateDelegationTokenRequest) *kmsg.CreateDelegationTokenResponse {
	response := &kmsg.CreateDelegationTokenResponse{
		PrincipalType: userType, PrincipalName: c.identity.User,
		TokenRequesterPrincipalType: userType, TokenRequesterPrincipalName: c.identity.User,
		IssueTimestamp: -1, ExpiryTimestamp: -1, MaxTimestamp: -1, HMAC: []byte{},
	}
	if orEmpty(request.OwnerPrincipalName) != "" {
		response.PrincipalType, response.PrincipalName = orEmpty(request.OwnerPrincipalType), *request.OwnerPrincipalName
	}
	if err := c.decideToken(ctx, request, response, c.checkCreateToken(request, response.PrincipalType, response.PrincipalName)); err != nil {
		response.ErrorCode = protocol.Code(err)
	}
	return response
}

func (c *caller) checkCreateToken(request *kmsg.CreateDelegationTokenRequest, ownerType, owner string) error {
	if err := c.checkTokenAccess(); err != nil {
		return err
	}
	if principal := ownerType + ":" + owner; principal != c.identity.Principal() {
		if err := c.check(kmsg.ACLOperationCreateTokens, kmsg.ACLResourceTypeUser, principal, kerr.DelegationTokenAuthorizationFailed); err != nil {
			return err
		}
	}
	isNoUser := func(renewer kmsg.CreateDelegationTokenRequestRenewer) bool { return renewer.PrincipalType != userType }
	if ownerType != userType || slices.ContainsFunc(request.Renewers, isNoUser) {
		return kerr.InvalidPrincipalType
	}
	return nil
}

func renewToken(ctx context.Context, c *caller, request *kmsg.RenewDelegationTokenRequest) *kmsg.RenewDelegationTokenResponse {
	response := kmsg.NewPtrRenewDelegationTokenResponse()
	if err := c.decideToken(ctx, request, response, c.checkTokenAccess()); err != nil {
		response.ErrorCode, response.ExpiryTimestamp = protocol.Code(err), -1
	}
	return response
}

func expireToken(ctx context.Context, c *caller, request *kmsg.ExpireDelegationTokenRequest) *kmsg.ExpireDelegationTokenResponse {
	response := kmsg.NewPtrExpireDelegationTokenResponse()
	if err := c.decideToken(ctx, request, response, c.checkTokenAccess()); err != nil {
		response.ErrorCode, response.ExpiryTimestamp = protocol.Code(err), -1
	}
	return response
}

func describeTokens(_ context.Context, c *caller, request *kmsg.DescribeDelegationTokenRequest) *kmsg.DescribeDelegationTokenResponse {
	err := c.checkTokenAccess()
	if err == nil && c.Tokens.SecretKey == "" {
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
		if (request.Owners == nil || hasParty(token, func(user string) bool { return wanted[user] })) && c.maySeeToken(token) {
			response.TokenDetails = append(response.TokenDetails, c.tokenDetail(token))
		}
	}
	return response
}

func hasParty(token *metadata.Token, matches func(user string) bool) bool {
	return matches(token.Owner) || matches(token.Requester) || slices.ContainsFunc(token.Renewers, matches)
}

func (c *caller) maySeeToken(token *metadata.Token) bool {
	return hasParty(token, func(user string) bool { return user == c.identity.User }) ||
		c.may(opDescribe, kmsg.ACLResourceTypeDelegationToken, token.ID) ||
		c.may(kmsg.ACLOperationDescribeTokens, kmsg.ACLResourceTypeUser, auth.Identity{User: token.Owner}.Principal())
}

func (c *caller) tokenDetail(token *metadata.Token) kmsg.DescribeDelegationTokenResponseTokenDetail {
	detail := kmsg.DescribeDelegationTokenResponseTokenDetail{
		PrincipalType: userType, PrincipalName: token.Owner, TokenRequesterPrincipalType: userType, TokenRequesterPrincipalName: token.Requester,
		IssueTimestamp: token.IssuedMs, ExpiryTimestamp: token.ExpiresMs, MaxTimestamp: token.MaxExpiresMs,
		TokenID: token.ID, HMAC: c.Tokens.HMAC(token.ID),
	}
	for _, renewer := range token.Renewers {
		detail.Renewers = append(detail.Renewers, kmsg.DescribeDelegationTokenResponseTokenDetailRenewer{PrincipalType: userType, PrincipalName: renewer})
	}
	return detail
}
