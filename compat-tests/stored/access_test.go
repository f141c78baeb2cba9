package stored

import (
	"encoding/base64"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/sasl"
	"github.com/twmb/franz-go/pkg/sasl/scram"
)

// Alice may read the topics that start with p, except payments, and has a quota and a token. Bob may do nothing.
func (b *broker) writeAccess() {
	must(b.admin.AlterUserSCRAMs(b.context(), nil, []kadm.UpsertSCRAM{
		{User: "alice", Password: "alice-password", Mechanism: kadm.ScramSha512, Iterations: 4096},
		{User: "bob", Password: "bob-password", Mechanism: kadm.ScramSha256, Iterations: 4096},
	}))
	for _, acl := range []*kadm.ACLBuilder{
		kadm.NewACLs().Allow("User:alice").Topics("p").ResourcePatternType(kadm.ACLPatternPrefixed).Operations(kadm.OpRead),
		kadm.NewACLs().Deny("User:alice").Topics("payments").ResourcePatternType(kadm.ACLPatternLiteral).Operations(kadm.OpAll),
	} {
		require.NoError(b.t, must(b.admin.CreateACLs(b.context(), acl))[0].Err)
	}
	require.NoError(b.t, must(b.admin.AlterClientQuotas(b.context(), []kadm.AlterClientQuotaEntry{{
		Entity: kadm.ClientQuotaEntity{{Type: "user", Name: new("alice")}}, Ops: []kadm.AlterClientQuotaOp{{Key: "consumer_byte_rate", Value: 1e6}},
	}}))[0].Err)
	must(b.admin.CreateDelegationToken(b.context(), kadm.CreateDelegationToken{Owner: &kadm.Principal{Type: "User", Name: "alice"}}))
}

func (b *broker) topicsSeenBy(login sasl.Mechanism) []string {
	return must(kadm.NewClient(b.newClientAs(login)).ListTopics(b.context())).Names()
}

func (b *broker) checkAccess() {
	require.Equal(b.t, []string{"profiles"}, b.topicsSeenBy(scram.Auth{User: "alice", Pass: "alice-password"}.AsSha512Mechanism()))
	require.Empty(b.t, b.topicsSeenBy(scram.Auth{User: "bob", Pass: "bob-password"}.AsSha256Mechanism()))
	require.Equal(b.t, kadm.DescribedClientQuotas{{
		Entity: kadm.ClientQuotaEntity{{Type: "user", Name: new("alice")}}, Values: kadm.ClientQuotaValues{{Key: "consumer_byte_rate", Value: 1e6}},
	}}, must(b.admin.DescribeClientQuotas(b.context(), false, nil)))
}

func (b *broker) checkToken() {
	tokens := must(b.admin.DescribeDelegationTokens(b.context()))
	require.Len(b.t, tokens, 1)
	login := scram.Auth{User: tokens[0].TokenID, Pass: base64.StdEncoding.EncodeToString(tokens[0].HMAC), IsToken: true}
	require.Equal(b.t, []string{"profiles"}, b.topicsSeenBy(login.AsSha512Mechanism()))
}
