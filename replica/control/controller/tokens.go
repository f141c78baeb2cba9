package controller

import (
	"crypto/hmac"
	"crypto/sha512"
	"encoding/binary"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/protocol"
	"github.com/klamm-io/klamm/protocol/clock"
	"github.com/klamm-io/klamm/replica/metadata"
)

// TokenOptions configure delegation tokens. Without a secret key there are none.
type TokenOptions struct {
	SecretKey     string // the same on every node
	RenewPeriod   time.Duration
	MaxLifetime   time.Duration
	PurgeInterval time.Duration // the least time for which an expired token is still known
	Clock         *clock.Wall
}

// HMAC returns a token's secret.
func (o TokenOptions) HMAC(tokenID string) []byte {
	mac := hmac.New(sha512.New, []byte(o.SecretKey))
	mac.Write([]byte(tokenID))
	return mac.Sum(nil)
}

const (
	userType = "User"
	// maxTokensPerRequester keeps one user, who needs no ACL for it, from taking every token.
	maxTokensPerRequester = 5_000
)

// OnBehalfOf wraps a request to create, renew or expire a token, whose outcome
// depends on who asks. The ResponseData of the reply is the request's response.
func OnBehalfOf(user string, req kmsg.Request) *kmsg.EnvelopeRequest {
	data := binary.BigEndian.AppendUint16(nil, uint16(req.Key()))
	data = binary.BigEndian.AppendUint16(data, uint16(req.GetVersion()))
	return &kmsg.EnvelopeRequest{RequestData: req.AppendTo(data), RequestPrincipal: []byte(user)}
}

func openEnvelope(envelope *kmsg.EnvelopeRequest) kmsg.Request {
	if len(envelope.RequestData) < 4 {
		return nil
	}
	req := kmsg.RequestForKey(int16(binary.BigEndian.Uint16(envelope.RequestData)))
	if req == nil {
		return nil
	}
	req.SetVersion(int16(binary.BigEndian.Uint16(envelope.RequestData[2:])))
	if req.ReadFrom(envelope.RequestData[4:]) != nil {
		return nil
	}
	return req
}

func (d *decision) changeTokens(user string, req kmsg.Request) *kmsg.EnvelopeResponse {
	if d.options.Tokens.SecretKey == "" {
		return &kmsg.EnvelopeResponse{ErrorCode: kerr.DelegationTokenAuthDisabled.Code}
	}
	var resp kmsg.Response
	switch req := req.(type) {
	case *kmsg.CreateDelegationTokenRequest:
		resp = d.createToken(user, req)
	case *kmsg.RenewDelegationTokenRequest:
		expiresMs, err := d.renewToken(user, req)
		resp = &kmsg.RenewDelegationTokenResponse{ErrorCode: protocol.Code(err), ExpiryTimestamp: expiresMs}
	case *kmsg.ExpireDelegationTokenRequest:
		expiresMs, err := d.expireToken(user, req)
		resp = &kmsg.ExpireDelegationTokenResponse{ErrorCode: protocol.Code(err), ExpiryTimestamp: expiresMs}
	default:
		return &kmsg.EnvelopeResponse{ErrorCode: kerr.InvalidRequest.Code}
	}
	return sealEnvelope(req, resp)
}

func sealEnvelope(req kmsg.Request, resp kmsg.Response) *kmsg.EnvelopeResponse {
	resp.SetVersion(req.GetVersion())
	return &kmsg.EnvelopeResponse{ResponseData: resp.AppendTo(nil)}
}

func (d *decision) createToken(
	user string, req *kmsg.CreateDelegationTokenRequest,
) *kmsg.CreateDelegationTokenResponse {
	nowMs := d.options.Tokens.Clock.MsAt(d.now)
	token := metadata.Token{ID: protocol.NewUUID().String(), Owner: user, Requester: user, IssuedMs: nowMs}
	if req.OwnerPrincipalName != nil && *req.OwnerPrincipalName != "" {
		token.Owner = *req.OwnerPrincipalName
	}
	resp := &kmsg.CreateDelegationTokenResponse{
		PrincipalType: userType, PrincipalName: token.Owner,
		TokenRequesterPrincipalType: userType, TokenRequesterPrincipalName: user,
	}
	if all, own := d.purgeTokens(user); all >= maxAccessEntries || own >= maxTokensPerRequester {
		resp.ErrorCode = kerr.PolicyViolation.Code
		return resp
	}
	for _, renewer := range req.Renewers {
		token.Renewers = append(token.Renewers, renewer.PrincipalName)
	}
	token.MaxExpiresMs = nowMs + shortened(d.options.Tokens.MaxLifetime, req.MaxLifetimeMillis)
	token.ExpiresMs = min(token.MaxExpiresMs, nowMs+d.options.Tokens.RenewPeriod.Milliseconds())
	d.emit(&metadata.TokenRecord{Token: token})
	d.tokenSecrets.add(d.options.Tokens, d.image, token.ID)
	resp.IssueTimestamp, resp.ExpiryTimestamp, resp.MaxTimestamp = token.IssuedMs, token.ExpiresMs, token.MaxExpiresMs
	resp.TokenID, resp.HMAC = token.ID, d.options.Tokens.HMAC(token.ID)
	return resp
}

// shortened lets a request ask for less than the configured span, but not more.
func shortened(configured time.Duration, requestedMs int64) (ms int64) {
	if requestedMs > 0 {
		return min(configured.Milliseconds(), requestedMs)
	}
	return configured.Milliseconds()
}

// purgeTokens forgets long-expired tokens, and returns how many remain, in all and
// of one requester. Only a creation adds a token, so purging there needs no timer.
func (d *decision) purgeTokens(requester string) (all, own int) {
	all, own = d.image.TokenCount(), d.image.TokenCountOf(requester)
	oldestKeptMs := d.options.Tokens.Clock.ReachedMsAt(d.now) - d.options.Tokens.PurgeInterval.Milliseconds()
	for token := range d.image.TokensByExpiry() {
		if token.ExpiresMs >= oldestKeptMs {
			break
		}
		d.emit(&metadata.TokenRecord{Token: metadata.Token{ID: token.ID}, Remove: true})
		if all--; token.Requester == requester {
			own--
		}
	}
	return all, own
}

func (d *decision) renewToken(user string, req *kmsg.RenewDelegationTokenRequest) (expiresMs int64, err error) {
	token, err := d.tokenFor(user, req.HMAC)
	if err != nil {
		return 0, err
	}
	return d.extendToken(*token, shortened(d.options.Tokens.RenewPeriod, req.RenewTimeMillis))
}

func (d *decision) expireToken(user string, req *kmsg.ExpireDelegationTokenRequest) (expiresMs int64, err error) {
	token, err := d.tokenFor(user, req.HMAC)
	if err != nil {
		return 0, err
	}
	if req.ExpiryPeriodMillis >= 0 {
		return d.extendToken(*token, req.ExpiryPeriodMillis)
	}
	d.emit(&metadata.TokenRecord{Token: metadata.Token{ID: token.ID}, Remove: true})
	return d.options.Tokens.Clock.MsAt(d.now), nil
}

func (d *decision) extendToken(token metadata.Token, periodMs int64) (expiresMs int64, err error) {
	nowMs := d.options.Tokens.Clock.MsAt(d.now)
	if token.ExpiresMs < nowMs {
		return 0, kerr.DelegationTokenExpired
	}
	token.ExpiresMs = nowMs + min(periodMs, token.MaxExpiresMs-nowMs)
	d.emit(&metadata.TokenRecord{Token: token})
	return token.ExpiresMs, nil
}

// tokenFor finds a token by its secret, for a user who may change it.
func (d *decision) tokenFor(user string, secret []byte) (*metadata.Token, error) {
	token := d.tokenSecrets.find(d.options.Tokens, d.image, secret)
	switch {
	case token == nil:
		return nil, kerr.DelegationTokenNotFound
	case user != token.Owner && !slices.Contains(token.Renewers, user):
		return nil, kerr.DelegationTokenOwnerMismatch
	}
	return token, nil
}
