package conformance

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/compat-tests/conformance/suite"
	"github.com/klamm-io/klamm/protocol/sample"
)

// TestSecured takes its list of APIs from the broker, so a new one cannot be forgotten.
func TestSecured(t *testing.T) {
	cluster := suite.StartSecuredKlamm(t)
	var guarded []kmsg.Key
	for _, r := range refusals {
		guarded = append(guarded, r.keys...)
	}
	all := slices.Clone(securedCases)
	for key := range cluster.Advertised {
		assert.True(t, slices.Contains(guarded, key) != (unguarded[key] != ""), "%s must be in one of refusals and unguarded", key.Name())
		if key != kmsg.ApiVersions && key != kmsg.SASLHandshake {
			c := suite.Wire(key.Name(), func(t *suite.T) { closesBeforeLogin(t, key) }, key)
			c.Feature = "closed before the login"
			all = append(all, c)
		}
	}
	suite.Each(t, suite.Variants(all, cluster), func(t *testing.T, v suite.Variant) {
		if result := suite.Run(t.Context(), cluster, v, suite.NewScope()); result.Status != suite.Passed {
			t.Error(result.Message)
		}
	})
}

func closesBeforeLogin(t *suite.T, key kmsg.Key) {
	req := sample.Request(key, sample.Subject{Topic: "t", Group: "g", TransactionalID: "x"})
	require.Nil(t, sendAny(t, t.DialSASL(), req))
	if key != kmsg.SASLAuthenticate {
		halfway := t.DialSASL()
		suite.OK(halfway, &kmsg.SASLHandshakeRequest{Mechanism: "SCRAM-SHA-256"})
		suite.OK(halfway, &kmsg.SASLAuthenticateRequest{SASLAuthBytes: []byte("n,,n=nobody,r=mine")})
		require.Nil(t, sendAny(t, halfway, req))
	}
}
