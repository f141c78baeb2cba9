package conformance

import (
	"crypto/pbkdf2"
	"crypto/sha256"
	"crypto/sha512"
	"hash"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/compat-tests/conformance/suite"
	"github.com/klamm-io/klamm/protocol/sample"
)

// What the security APIs do on a cluster with neither SASL nor ACLs.
func init() {
	add("security",
		suite.Wire("a plain listener has no login", plainListenerHasNoLogin, kmsg.SASLHandshake, kmsg.SASLAuthenticate),
		suite.Wire("ACL calls need an authorizer", aclCallsNeedAuthorizer, aclKeys...),
		suite.Wire("token calls need a login", tokenCallsNeedLogin, tokenKeys...),
		suite.Wire("stores SCRAM credentials", storesCredentials, kmsg.AlterUserSCRAMCredentials, kmsg.DescribeUserSCRAMCredentials),
		suite.Wire("refuses bad SCRAM credentials", refusesBadCredentials, kmsg.AlterUserSCRAMCredentials),
	)
	add("quotas",
		suite.Wire("are set, found and removed", quotasAreKept, kmsg.AlterClientQuotas, kmsg.DescribeClientQuotas),
		suite.Wire("bad ones are refused", badQuotasAreRefused, kmsg.AlterClientQuotas, kmsg.DescribeClientQuotas),
	)
	add("features", suite.Wire("only known levels can be set", updatesFeatures, kmsg.UpdateFeatures))
}

var (
	aclKeys   = []kmsg.Key{kmsg.DescribeACLs, kmsg.CreateACLs, kmsg.DeleteACLs}
	tokenKeys = []kmsg.Key{kmsg.CreateDelegationToken, kmsg.RenewDelegationToken, kmsg.ExpireDelegationToken, kmsg.DescribeDelegationToken}
)

// sendAny sends a request of any API at this run's version. The reply is nil if the broker closed the connection.
func sendAny(t *suite.T, c *suite.Conn, req kmsg.Request) kmsg.Response {
	req.SetVersion(t.Version(kmsg.Key(req.Key())))
	return c.Write(req, nil).Read()
}

func requireRefusal(t *suite.T, c *suite.Conn, req kmsg.Request, want *kerr.Error) {
	resp := sendAny(t, c, req)
	require.NotNil(t, resp, "the broker closed the connection on %s", suite.Describe(req))
	require.Equal(t, want, suite.FirstError(resp), suite.Describe(resp))
}

func plainListenerHasNoLogin(t *suite.T) {
	suite.Fails(t, &kmsg.SASLHandshakeRequest{Mechanism: "PLAIN"}, kerr.IllegalSaslState)
	suite.Fails(t, &kmsg.SASLAuthenticateRequest{SASLAuthBytes: []byte("\x00a\x00b")}, kerr.IllegalSaslState)
	suite.OK(t, suite.Metadata())
}

func aclCallsNeedAuthorizer(t *suite.T) {
	for _, key := range aclKeys {
		requireRefusal(t, t.Dial(), sample.Request(key, sample.Subject{Topic: t.Name("t")}), kerr.SecurityDisabled)
	}
}

func tokenCallsNeedLogin(t *suite.T) {
	for _, key := range tokenKeys {
		requireRefusal(t, t.Dial(), sample.Request(key, sample.Subject{}), kerr.DelegationTokenRequestNotAllowed)
	}
}

// The SCRAM mechanisms as the admin APIs number them.
const (
	scramSHA256 int8 = 1
	scramSHA512 int8 = 2
)

func setCredential(t *suite.T, user string, mechanism int8, iterations int32) *kmsg.AlterUserSCRAMCredentialsRequest {
	newHash, salt := func() hash.Hash { return sha256.New() }, []byte("compat-salt")
	if mechanism == scramSHA512 {
		newHash = sha512.New
	}
	salted, err := pbkdf2.Key(newHash, suite.Password, salt, int(iterations), newHash().Size())
	require.NoError(t, err)
	return &kmsg.AlterUserSCRAMCredentialsRequest{Upsertions: []kmsg.AlterUserSCRAMCredentialsRequestUpsertion{
		{Name: user, Mechanism: mechanism, Iterations: iterations, Salt: salt, SaltedPassword: salted},
	}}
}

func deleteCredential(user string, mechanism int8) *kmsg.AlterUserSCRAMCredentialsRequest {
	return &kmsg.AlterUserSCRAMCredentialsRequest{Deletions: []kmsg.AlterUserSCRAMCredentialsRequestDeletion{{Name: user, Mechanism: mechanism}}}
}

func describeCredentials(users ...string) *kmsg.DescribeUserSCRAMCredentialsRequest {
	req := kmsg.NewPtrDescribeUserSCRAMCredentialsRequest()
	for _, user := range users {
		req.Users = append(req.Users, kmsg.DescribeUserSCRAMCredentialsRequestUser{Name: user})
	}
	return req
}

func storesCredentials(t *suite.T) {
	user := t.Name("u")
	suite.Fails(t, describeCredentials(user), kerr.ResourceNotFound)
	suite.OK(t, setCredential(t, user, scramSHA512, 5000))
	var infos []kmsg.DescribeUserSCRAMCredentialsResponseResultCredentialInfo
	t.Await("the credential shows", func() bool {
		infos = suite.Do(t, describeCredentials(user)).Results[0].CredentialInfos
		return len(infos) == 1
	})
	require.Equal(t, kmsg.DescribeUserSCRAMCredentialsResponseResultCredentialInfo{Mechanism: scramSHA512, Iterations: 5000}, infos[0])
	suite.Fails(t, describeCredentials(user, user), kerr.DuplicateResource)
	suite.Fails(t, deleteCredential(user, scramSHA256), kerr.ResourceNotFound)
	suite.OK(t, deleteCredential(user, scramSHA512))
	t.Await("the credential is gone", func() bool { return suite.FirstError(suite.Do(t, describeCredentials(user))) == kerr.ResourceNotFound })
}

func refusesBadCredentials(t *suite.T) {
	user := t.Name("u")
	suite.Fails(t, setCredential(t, "", scramSHA256, 4096), kerr.UnacceptableCredential)
	suite.Fails(t, setCredential(t, user, scramSHA256, 4095), kerr.UnacceptableCredential)
	suite.Fails(t, setCredential(t, user, scramSHA256, 16385), kerr.UnacceptableCredential)
	suite.Fails(t, setCredential(t, user, 3, 4096), kerr.UnsupportedSaslMechanism)
	twice := setCredential(t, user, scramSHA256, 4096)
	twice.Upsertions = append(twice.Upsertions, twice.Upsertions[0])
	suite.Fails(t, twice, kerr.DuplicateResource)
}

type quotaEntity = []kmsg.AlterClientQuotasRequestEntryEntity

func alterQuota(entity quotaEntity, ops ...kmsg.AlterClientQuotasRequestEntryOp) *kmsg.AlterClientQuotasRequest {
	return &kmsg.AlterClientQuotasRequest{Entries: []kmsg.AlterClientQuotasRequestEntry{{Entity: entity, Ops: ops}}}
}

func describeQuotas(strict bool, components ...kmsg.DescribeClientQuotasRequestComponent) *kmsg.DescribeClientQuotasRequest {
	return &kmsg.DescribeClientQuotasRequest{Components: components, Strict: strict}
}

func quotasAreKept(t *suite.T) {
	user := t.Name("u")
	entity := quotaEntity{{Type: "user", Name: &user}, {Type: "client-id"}}
	ofUser := kmsg.DescribeClientQuotasRequestComponent{EntityType: "user", Match: &user}
	ofDefaultClient := kmsg.DescribeClientQuotasRequestComponent{EntityType: "client-id", MatchType: kmsg.QuotasMatchTypeDefault}

	trial := alterQuota(entity, kmsg.AlterClientQuotasRequestEntryOp{Key: "consumer_byte_rate", Value: 5})
	trial.ValidateOnly = true
	suite.OK(t, trial)
	suite.OK(t, alterQuota(entity, kmsg.AlterClientQuotasRequestEntryOp{Key: "producer_byte_rate", Value: 1024}))
	t.Await("the quota shows", func() bool { return len(suite.OK(t, describeQuotas(false, ofUser)).Entries) == 1 })
	require.Empty(t, suite.OK(t, describeQuotas(true, ofUser)).Entries)
	require.Equal(t, []kmsg.DescribeClientQuotasResponseEntryValue{{Key: "producer_byte_rate", Value: 1024}},
		suite.OK(t, describeQuotas(true, ofUser, ofDefaultClient)).Entries[0].Values)

	suite.OK(t, alterQuota(entity, kmsg.AlterClientQuotasRequestEntryOp{Key: "producer_byte_rate", Remove: true}))
	t.Await("the quota is gone", func() bool { return len(suite.OK(t, describeQuotas(false, ofUser)).Entries) == 0 })
}

func badQuotasAreRefused(t *suite.T) {
	name := t.Name("u")
	user, rate := quotaEntity{{Type: "user", Name: &name}}, kmsg.AlterClientQuotasRequestEntryOp{Key: "producer_byte_rate", Value: 1}
	for _, req := range []*kmsg.AlterClientQuotasRequest{
		alterQuota(nil, rate),
		alterQuota(quotaEntity{{Type: "planet", Name: &name}}, rate),
		alterQuota(user, rate, rate),
		alterQuota(user, kmsg.AlterClientQuotasRequestEntryOp{Key: "no_such_rate", Value: 1}),
		alterQuota(user, kmsg.AlterClientQuotasRequestEntryOp{Key: rate.Key, Value: -1}),
		alterQuota(user, kmsg.AlterClientQuotasRequestEntryOp{Key: rate.Key, Value: 1.5}),
	} {
		suite.Fails(t, req, kerr.InvalidRequest)
	}
	ofUser := kmsg.DescribeClientQuotasRequestComponent{EntityType: "user", Match: &name}
	suite.Fails(t, describeQuotas(false, ofUser, ofUser), kerr.InvalidRequest)
	suite.Fails(t, describeQuotas(false, kmsg.DescribeClientQuotasRequestComponent{EntityType: "user"}), kerr.InvalidRequest)
	suite.Fails(t, describeQuotas(false, kmsg.DescribeClientQuotasRequestComponent{EntityType: "planet", Match: &name}), kerr.UnsupportedVersion)
}

func updatesFeatures(t *suite.T) {
	update := func(feature string, level int16) *kmsg.UpdateFeaturesRequest {
		return &kmsg.UpdateFeaturesRequest{TimeoutMillis: 30_000, FeatureUpdates: []kmsg.UpdateFeaturesRequestFeatureUpdate{
			{Feature: feature, MaxVersionLevel: level, UpgradeType: 1},
		}}
	}
	suite.OK(t, update("group.version", 1))
	suite.Fails(t, update("group.version", 99), kerr.InvalidUpdateVersion)
	suite.Fails(t, update("no.such.feature", 1), kerr.InvalidUpdateVersion)
}
