package auth

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/replica/metadata"
)

func imageOf(t *testing.T, records ...metadata.Record) *metadata.Image {
	image, err := metadata.Empty().Apply(1, records)
	require.NoError(t, err)
	return image
}

func readACL(topic, principal, host string, permission kmsg.ACLPermissionType) metadata.Record {
	return &metadata.ACLRecord{ACL: metadata.ACL{
		ResourceType: kmsg.ACLResourceTypeTopic, ResourceName: topic, Pattern: kmsg.ACLResourcePatternTypePrefixed,
		Principal: principal, Host: host, Operation: kmsg.ACLOperationRead, Permission: permission,
	}}
}

func TestAuthorizer(t *testing.T) {
	const allow, deny = kmsg.ACLPermissionTypeAllow, kmsg.ACLPermissionTypeDeny
	image := imageOf(t,
		readACL("shop", "User:alice", "*", allow), readACL("shop-secret", "User:*", "0:0:0:0:0:0:0:1", deny),
		readACL("link", "User:*", "*", allow), readACL("link", "User:*", "fe80:0:0:0:0:0:0:1", deny), readACL("team", "Group:alice", "*", allow))
	strict, open := &Authorizer{SuperUsers: []string{"User:root"}}, &Authorizer{AllowIfNoACL: true}
	for _, c := range []struct {
		by                *Authorizer
		user, host, topic string
		want              bool
	}{
		{strict, "alice", "::1", "shop-orders", true},
		{strict, "alice", "::1", "sho", false},
		{strict, "bob", "::1", "shop", false},
		{strict, "alice", "::1", "shop-secret-1", false},
		{strict, "alice", "127.0.0.1", "shop-secret-1", true},
		{strict, "alice", "fe80::1%eth0", "link", false},
		{strict, "root", "::1", "shop-secret-1", true},
		{strict, "alice", "::1", "team", false},
		{open, "bob", "::1", "uncovered", true},
		{open, "bob", "::1", "shop", false},
		{nil, "bob", "::1", "shop-secret", true},
	} {
		require.Equal(t, c.want, c.by.Allows(image, Identity{User: c.user, Host: c.host}, kmsg.ACLOperationRead, kmsg.ACLResourceTypeTopic, c.topic), "%+v", c)
	}
	require.True(t, strict.Allows(image, Identity{User: "alice", Host: "::1"}, kmsg.ACLOperationDescribe, kmsg.ACLResourceTypeTopic, "shop-secret"),
		"a denial implies nothing")
}

func quota(user, client metadata.QuotaName, rate float64) metadata.Record {
	return &metadata.QuotaRecord{Quota: metadata.Quota{Entity: metadata.QuotaEntity{User: user, ClientID: client}, Rates: metadata.QuotaRates{Produced: rate}}}
}

func TestWhoSharesAQuota(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		image := imageOf(t, quota(metadata.QuotaDefault, metadata.QuotaAbsent, 1000))
		var quotas Quotas
		require.Zero(t, quotas.Charge(image, Produced, "alice", "a", 1000))
		require.Equal(t, 2*time.Second, quotas.Charge(image, Produced, "alice", "b", 2000))
		require.Zero(t, quotas.Charge(image, Produced, "bob", "a", 1000))

		time.Sleep(time.Hour)
		require.Equal(t, time.Second, quotas.Charge(image, Produced, "alice", "a", 2000), "idle time is not saved up")
	})
}

func TestJAAS(t *testing.T) {
	module, err := parseLoginModule("org.apache.kafka.common.security.plain.PlainLoginModule required\r\n\tusername=admin password = 'a b'\n user_admin=\"x;\\\"y\\\\\" ;\n", Plain)
	require.NoError(t, err)
	require.Equal(t, map[string]string{"admin": `x;"y\`}, module.users())
	own, isNamed := module.own()
	require.True(t, isNamed)
	require.Equal(t, User{"admin", "a b"}, own)

	for _, text := range []string{
		`user_a="hunter2";`, `x.Krb5LoginModule required a="hunter2";`, `x.PlainLoginModule required user_a="hunter2"`,
		`x.PlainLoginModule required user_a="hunter2;`, `x.PlainLoginModule required; x.PlainLoginModule required user_a="hunter2";`,
	} {
		_, err := parseLoginModule(text, Plain)
		require.Error(t, err, text)
		require.NotContains(t, err.Error(), "hunter2")
	}
}

func TestAnUnknownUserLooksLikeAnyOther(t *testing.T) {
	sasl := &SASL{Mechanisms: []string{"SCRAM-SHA-256"}, Passwords: map[string]string{"alice": "secret"}, SaltSeed: "seed"}
	challenge := func(user string) []byte {
		answer, done, err := sasl.begin("SCRAM-SHA-256").Step(t.Context(), metadata.Empty(), []byte("n,,n="+user+",r=x"), new(Login))
		require.NoError(t, err)
		require.False(t, done)
		return answer[len("r=x")+26:] // after the nonce
	}
	require.Len(t, challenge("nobody"), len(challenge("alice")))
	require.Equal(t, challenge("nobody"), challenge("nobody"))
}
