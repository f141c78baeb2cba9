package load

import (
	"cmp"
	"context"
	"fmt"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// Growth adds so many things of one kind to a lone broker, and reads each back.
type Growth func(ctx context.Context, address string, count int) error

// each takes count steps on one connection.
func each(ctx context.Context, address string, count int, step func(c *conn, i int) error) error {
	c, err := dial(ctx, address)
	for i := 0; i < count && err == nil; i++ {
		err = retry(ctx, func() error { return step(c, i) })
	}
	return err
}

// expect returns err, or else an error unless a count is as wanted.
func expect(err error, what string, got, want int) error {
	if err == nil && got != want {
		return fmt.Errorf("%s: %d, and not %d", what, got, want)
	}
	return err
}

// AddACLs gives one topic an ACL for each of so many users.
func AddACLs(ctx context.Context, address string, count int) error {
	return each(ctx, address, count, func(c *conn, i int) error {
		acl := kmsg.CreateACLsRequestCreation{
			ResourceType: kmsg.ACLResourceTypeTopic, ResourceName: "shared", ResourcePatternType: kmsg.ACLResourcePatternTypeLiteral,
			Principal: fmt.Sprint("User:", i), Host: "*", Operation: kmsg.ACLOperationRead, PermissionType: kmsg.ACLPermissionTypeAllow,
		}
		if _, err := exchange[*kmsg.CreateACLsResponse](c, &kmsg.CreateACLsRequest{Version: 3, Creations: []kmsg.CreateACLsRequestCreation{acl}}); err != nil {
			return err
		}
		found, err := exchange[*kmsg.DescribeACLsResponse](c, &kmsg.DescribeACLsRequest{
			Version: 3, ResourceType: acl.ResourceType, ResourceName: &acl.ResourceName, ResourcePatternType: acl.ResourcePatternType,
			Principal: &acl.Principal, Operation: acl.Operation, PermissionType: acl.PermissionType,
		})
		return expect(err, "resources with an ACL for "+acl.Principal, len(found.Resources), 1)
	})
}

// AddUsers stores a SCRAM credential for each.
func AddUsers(ctx context.Context, address string, count int) error {
	return each(ctx, address, count, func(c *conn, i int) error {
		name := fmt.Sprint("user-", i)
		if _, err := exchange[*kmsg.AlterUserSCRAMCredentialsResponse](c, &kmsg.AlterUserSCRAMCredentialsRequest{
			Upsertions: []kmsg.AlterUserSCRAMCredentialsRequestUpsertion{
				{Name: name, Mechanism: 1, Iterations: 4096, Salt: []byte(name), SaltedPassword: make([]byte, 32)},
			},
		}); err != nil {
			return err
		}
		found, err := exchange[*kmsg.DescribeUserSCRAMCredentialsResponse](c, &kmsg.DescribeUserSCRAMCredentialsRequest{
			Users: []kmsg.DescribeUserSCRAMCredentialsRequestUser{{Name: name}},
		})
		if err != nil {
			return err
		}
		return kerr.ErrorForCode(found.Results[0].ErrorCode)
	})
}

// AddQuotas gives each of so many users a rate.
func AddQuotas(ctx context.Context, address string, count int) error {
	return each(ctx, address, count, func(c *conn, i int) error {
		name := fmt.Sprint("user-", i)
		if _, err := exchange[*kmsg.AlterClientQuotasResponse](c, &kmsg.AlterClientQuotasRequest{Entries: []kmsg.AlterClientQuotasRequestEntry{{
			Entity: []kmsg.AlterClientQuotasRequestEntryEntity{{Type: "user", Name: &name}},
			Ops:    []kmsg.AlterClientQuotasRequestEntryOp{{Key: "producer_byte_rate", Value: 1 << 20}},
		}}}); err != nil {
			return err
		}
		found, err := exchange[*kmsg.DescribeClientQuotasResponse](c, &kmsg.DescribeClientQuotasRequest{
			Strict: true, Components: []kmsg.DescribeClientQuotasRequestComponent{{EntityType: "user", Match: &name}},
		})
		return expect(err, "quotas of "+name, len(found.Entries), 1)
	})
}

// The login that AddTokens needs, by PLAIN.
const (
	User     = "bench"
	Password = "bench"
)

// AddTokens creates and renews delegation tokens.
func AddTokens(ctx context.Context, address string, count int) error {
	return each(ctx, address, count, func(c *conn, i int) error {
		if i == 0 {
			if err := c.logIn(); err != nil {
				return err
			}
		}
		token, err := exchange[*kmsg.CreateDelegationTokenResponse](c, &kmsg.CreateDelegationTokenRequest{Version: 2})
		if err := cmp.Or(err, kerr.ErrorForCode(token.ErrorCode)); err != nil {
			return err
		}
		renewed, err := exchange[*kmsg.RenewDelegationTokenResponse](c, &kmsg.RenewDelegationTokenRequest{Version: 2, HMAC: token.HMAC})
		return cmp.Or(err, kerr.ErrorForCode(renewed.ErrorCode))
	})
}

func (c *conn) logIn() error {
	if _, err := exchange[*kmsg.SASLHandshakeResponse](c, &kmsg.SASLHandshakeRequest{Version: 1, Mechanism: "PLAIN"}); err != nil {
		return err
	}
	verdict, err := exchange[*kmsg.SASLAuthenticateResponse](c, &kmsg.SASLAuthenticateRequest{
		Version: 1, SASLAuthBytes: []byte("\x00" + User + "\x00" + Password),
	})
	return cmp.Or(err, kerr.ErrorForCode(verdict.ErrorCode))
}
