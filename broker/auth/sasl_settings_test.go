package auth

import (
	"crypto/x509"
	"crypto/x509/pkix"
	"os"
	"path/filepath"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
	"go.uber.org/zap"

	"github.com/klamm-io/klamm/broker/config"
	"github.com/klamm-io/klamm/protocol/scram"
	"github.com/klamm-io/klamm/replica/metadata"
)

func loadSecured(t *testing.T, env config.Environment, settings map[string]string) *Security {
	settings["listeners"], settings["controller.listener.names"] = "OUT://:9092,IN://:9094,CONTROLLER://:9093", "CONTROLLER"
	settings["listener.security.protocol.map"] = "OUT:SASL_PLAINTEXT,IN:SASL_PLAINTEXT,CONTROLLER:SASL_PLAINTEXT"
	settings["inter.broker.listener.name"] = "IN"
	entries, err := config.Sources{Environment: env, Overrides: config.FromMap(settings, "the test")}.Gather()
	require.NoError(t, err)
	values, _, err := config.Load(entries)
	require.NoError(t, err)
	security, err := Load(Options{Settings: values, Users: []User{{"app", "pw"}}, Logger: zap.NewNop()})
	require.NoError(t, err)
	return security
}

func TestEachMechanismHasItsOwnSessionLimit(t *testing.T) {
	security := loadSecured(t, nil, map[string]string{
		"connections.max.reauth.ms": "1000", "listener.name.out.connections.max.reauth.ms": "2000",
		"listener.name.out.scram-sha-512.connections.max.reauth.ms": "3000",
	})
	require.Equal(t, map[string]time.Duration{Plain: 2 * time.Second, scram256: 2 * time.Second, scram512: 3 * time.Second},
		security.Listeners["OUT"].SASL.MaxSession)
	require.Equal(t, time.Second, security.Listeners["IN"].SASL.MaxSession[scram512])
}

func TestAJAASSectionWithSeveralModules(t *testing.T) {
	path := filepath.Join(t.TempDir(), "jaas.conf")
	require.NoError(t, os.WriteFile(path, []byte(`KafkaServer {
		a.PlainLoginModule required "user_ann@example.com"="one"'user_b b'=two;
		a.ScramLoginModule required username="node" password="three";
		a.Krb5LoginModule required useKeyTab=true;
	};`), 0o600))
	security := loadSecured(t, config.Environment{"KAFKA_OPTS": "-Djava.security.auth.login.config=" + path},
		map[string]string{"sasl.enabled.mechanisms": "GSSAPI,SCRAM-SHA-256,PLAIN"})
	inner := security.Listeners["IN"]
	require.Equal(t, []string{scram256, Plain}, inner.SASL.Mechanisms)
	require.Equal(t, map[string]string{"ann@example.com": "one", "b b": "two"}, inner.SASL.PlainPasswords)
	require.Equal(t, User{"node", "three"}, inner.OwnUser)
}

func TestUsersStayOnTheirListeners(t *testing.T) {
	const inner = `a.PlainLoginModule required username=node password=inner user_node=inner;`
	security := loadSecured(t, nil, map[string]string{
		"listener.name.controller.plain.sasl.jaas.config": inner, "listener.name.in.plain.sasl.jaas.config": inner,
	})
	require.False(t, security.Listeners["CONTROLLER"].SASL.acceptsPlain("app", "pw"))
	synctest.Test(t, func(t *testing.T) {
		for user, want := range map[User]error{
			{"app", "pw"}: nil, {"app", "wrong"}: scram.ErrWrongPassword, {"", ""}: scram.ErrWrongPassword,
			{"node", "inner"}: scram.ErrWrongPassword,
		} {
			_, err := security.Accounts(nil).CheckPassword(t.Context(), metadata.Empty(), user.Name, user.Password)
			require.ErrorIs(t, err, want, user.Name)
		}
	})
	keys, err := scram.SHA512.KeysOf("pw", []byte("salt"))
	require.NoError(t, err)
	require.True(t, scram.SHA512.Matches("pw", keys))
	require.False(t, scram.SHA512.Matches("wrong", keys))
}

func TestACommonNameStandsInForMissingHostNames(t *testing.T) {
	for _, c := range []struct {
		commonName, host string
		dnsNames         []string
		works            bool
	}{
		{"kafka", "KAFKA", nil, true}, {"*.example.com", "a.example.com", nil, true}, {"kafka", "other", nil, false},
		{"kafka", "kafka", []string{"other"}, false}, {"10.0.0.1", "10.0.0.1", nil, false}, {"", "", nil, false},
	} {
		err := verifyHost(&x509.Certificate{Subject: pkix.Name{CommonName: c.commonName}, DNSNames: c.dnsNames}, c.host)
		require.Equal(t, c.works, err == nil, "%+v", c)
	}
}

func TestAnACLsHostMayBeARange(t *testing.T) {
	for pair, want := range map[[2]string]bool{
		{"10.1.2.3", "10.0.0.0/8"}: true, {"11.0.0.0", "10.0.0.0/8"}: false, {"10.0.0.0", "10.0.0.9/24"}: true,
		{"::ffff:10.0.0.1", "10.0.0.0/8"}: true, {"fe80::1%eth0", "fe80::/10"}: true, {"10.0.0.1", "::/0"}: false,
		{"", "0.0.0.0/0"}: false,
	} {
		require.Equal(t, want, Identity{Host: pair[0]}.isAt(pair[1]), pair)
	}
}
