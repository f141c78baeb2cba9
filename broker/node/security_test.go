package node

import (
	"context"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/sasl/plain"
	"github.com/twmb/franz-go/pkg/sasl/scram"

	"github.com/klamm-io/klamm/broker/auth"
	"github.com/klamm-io/klamm/protocol/network"
	"github.com/klamm-io/klamm/storage/vfs"
)

var alice = plain.Auth{User: "alice", Pass: alicePassword}.AsMechanism()

func TestALoginMustComeSoonAndBeSmall(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l := startLone(t, withSASL)
		prompt, dawdling, began := l.dial(), l.dial(), time.Now()
		require.Zero(t, l.logIn(prompt, alice).ErrorCode)
		for err := error(nil); err == nil; time.Sleep(time.Second) {
			_, err = dawdling.Do(t.Context(), kmsg.NewPtrApiVersionsRequest())
		}
		require.InDelta(t, 31, time.Since(began).Seconds(), 1)
		require.Contains(t, l.logText(), "did not log in within 30s")
		require.True(t, isServed(t.Context(), prompt))

		socket := l.dialSocket()
		_, err := socket.Write([]byte{0, 1, 0, 1, 0, byte(kmsg.ApiVersions), 0, 0})
		require.NoError(t, err)
		_, _ = io.ReadAll(socket) // until it is closed
		require.Contains(t, l.logText(), "sent 65537 bytes")
	})
}

func TestASessionEndsUnlessTheLoginIsRepeated(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l := startLone(t, withSASL, "connections.max.reauth.ms=60000")
		repeating, lazy, switching := l.dial(), l.dial(), l.dial()
		require.EqualValues(t, 60_000, l.logIn(repeating, alice).SessionLifetimeMillis)
		l.logIn(lazy, alice)
		l.logIn(switching, alice)
		time.Sleep(61 * time.Second)
		require.Zero(t, l.logIn(repeating, alice).ErrorCode)
		require.True(t, isServed(t.Context(), repeating))
		require.False(t, isServed(t.Context(), lazy))
		require.Equal(t, kerr.SaslAuthenticationFailed.Code, l.logIn(switching, scram.Auth{User: "alice", Pass: alicePassword}.AsSha256Mechanism()).ErrorCode)
	})
}

func TestATokenLastsAsLongAsItIsRenewed(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l := startLone(t, withSASL, "delegation.token.secret.key=k",
			"delegation.token.expiry.time.ms=60000", "delegation.token.max.lifetime.ms=90000", "delegation.token.expiry.check.interval.ms=1000")
		owner := l.dial()
		l.logIn(owner, alice)
		create := func() *kmsg.CreateDelegationTokenResponse {
			return answerTo[*kmsg.CreateDelegationTokenResponse](l, owner, &kmsg.CreateDelegationTokenRequest{Version: 3})
		}
		token := create()
		login := scram.Auth{User: token.TokenID, Pass: base64.StdEncoding.EncodeToString(token.HMAC), IsToken: true}
		renew := &kmsg.RenewDelegationTokenRequest{Version: 2, HMAC: slices.Clone(token.HMAC)}
		require.EqualValues(t, 60_000, l.logIn(l.dial(), login.AsSha512Mechanism()).SessionLifetimeMillis)
		require.NotZero(t, l.logIn(l.dial(), scram.Auth{User: login.User, Pass: login.Pass}.AsSha512Mechanism()).ErrorCode, "a token is no user")

		time.Sleep(50 * time.Second)
		require.Equal(t, token.MaxTimestamp, answerTo[*kmsg.RenewDelegationTokenResponse](l, owner, renew).ExpiryTimestamp)
		time.Sleep(30 * time.Second)
		require.Zero(t, l.logIn(l.dial(), login.AsSha256Mechanism()).ErrorCode)
		time.Sleep(30 * time.Second)
		require.NotZero(t, l.logIn(l.dial(), login.AsSha256Mechanism()).ErrorCode)
		require.Equal(t, kerr.DelegationTokenExpired.Code, answerTo[*kmsg.RenewDelegationTokenResponse](l, owner, renew).ErrorCode)
		create()
		require.Nil(t, l.Image().Token(login.User), "it is purged")
	})
}

func TestSecretsStayOutOfLogsAndDescriptions(t *testing.T) {
	const jaas = `org.apache.kafka.common.security.plain.PlainLoginModule required user_bob="jaas-hunter2";`
	l := startLone(t, withSASL, "sasl.jaas.config="+jaas, "listener.name.sasl_plaintext.plain.sasl.jaas.config="+jaas,
		"delegation.token.secret.key=token-hunter2", "ssl.keystore.password=store-hunter2", "listener.name.other.ssl.key.password=key-hunter2",
		"ssl.keystore.pasword=mistyped-hunter2", "sasl.oauthbearer.client.credentials.client.secret=oauth-hunter2")
	require.NotZero(t, l.logIn(l.dial(), plain.Auth{User: "bob", Pass: "wrong-hunter2"}.AsMechanism()).ErrorCode)
	conn := l.dial()
	require.Zero(t, l.logIn(conn, plain.Auth{User: "bob", Pass: "jaas-hunter2"}.AsMechanism()).ErrorCode)

	self := fmt.Sprint(l.id)
	altered := answerTo[*kmsg.IncrementalAlterConfigsResponse](l, conn, &kmsg.IncrementalAlterConfigsRequest{Resources: []kmsg.IncrementalAlterConfigsRequestResource{{
		ResourceType: kmsg.ConfigResourceTypeBroker, ResourceName: self,
		Configs: []kmsg.IncrementalAlterConfigsRequestResourceConfig{{Name: "listener.name.sasl_plaintext.ssl.keystore.password", Value: new("dynamic-hunter2")}},
	}}})
	described := answerTo[*kmsg.DescribeConfigsResponse](l, conn, &kmsg.DescribeConfigsRequest{
		Version: 4, IncludeSynonyms: true, Resources: []kmsg.DescribeConfigsRequestResource{{ResourceType: kmsg.ConfigResourceTypeBroker, ResourceName: self}},
	})
	shown, err := json.Marshal([]any{altered, described})
	require.NoError(t, err)
	require.Contains(t, string(shown), "sasl.jaas.config")
	require.NotContains(t, string(shown), "hunter2")
	require.Contains(t, l.logText(), `login of \"bob\" failed`)
	require.NotContains(t, l.logText(), "hunter2")
}

func TestOnlyItsOwnerCanReadTheMetadata(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("files have no modes")
	}
	dir := t.TempDir()
	_, err := tryLone(t, vfs.OS(), "log.dirs="+dir)
	require.NoError(t, err)
	info, err := os.Stat(filepath.Join(dir, "raft"))
	require.NoError(t, err)
	require.Zero(t, info.Mode().Perm()&0o077)
}

func TestSecurityThatCannotBeHonouredStopsTheStart(t *testing.T) {
	for want, settings := range map[string][]string{
		"has no certificate":      {"listeners=SSL://lone:9092"},
		"end with one semicolon":  {withSASL, `sasl.jaas.config=x.PlainLoginModule required user_a="hunter2"`},
		"sasl.enabled.mechanisms": {withSASL, "sasl.enabled.mechanisms=GSSAPI"},
		"no authority is trusted": {"listeners=SSL://lone:9092", "ssl.keystore.key=hunter2", "ssl.client.auth=required"},
	} {
		_, err := tryLone(t, vfs.NewMem(), settings...)
		require.ErrorContains(t, err, want)
		require.NotContains(t, err.Error(), "hunter2")
	}
}

func TestRepeatsDoNotMultiplyAReply(t *testing.T) {
	l := startLone(t)
	self := kmsg.DescribeConfigsRequestResource{ResourceType: kmsg.ConfigResourceTypeBroker, ResourceName: fmt.Sprint(l.id)}
	request := &kmsg.DescribeConfigsRequest{Resources: slices.Repeat([]kmsg.DescribeConfigsRequestResource{self}, 10_000)}
	require.Len(t, answerTo[*kmsg.DescribeConfigsResponse](l, l.dial(), request).Resources, 4)
	require.Len(t, answerTo[*kmsg.DescribeGroupsResponse](l, l.dial(), &kmsg.DescribeGroupsRequest{Groups: make([]string, 10_000)}).Groups, 4)
}

func TestNodesLinkOnlyWithThoseThatLogIn(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		authority, err := auth.OpenLocalAuthority(t.TempDir())
		require.NoError(t, err)
		keys, err := authority.Issue("node", []string{"node1", "node2", "node3"})
		require.NoError(t, err)
		c := newSecuredCluster(t, []string{
			"listener.security.protocol.map=PLAINTEXT:SASL_SSL,CONTROLLER:SASL_SSL", withACLs, "super.users=User:node",
			"ssl.keystore.key=" + string(keys), "ssl.truststore.location=" + authority.CertificatePath,
			"sasl.mechanism.inter.broker.protocol=SCRAM-SHA-512", "sasl.mechanism.controller.protocol=PLAIN",
			`sasl.jaas.config=x.PlainLoginModule required username=node password=secret user_node=secret user_guest=secret;`,
		})
		link := *c.nodes[1].security.Listeners["CONTROLLER"]
		dialAs := func(user, password string) network.DialFunc {
			l := link
			l.OwnUser = auth.User{Name: user, Password: password}
			return func(ctx context.Context, address string) (net.Conn, error) {
				return l.Dial(ctx, c.network.Host("client").Dial, address)
			}
		}
		asNode := kgo.Dialer(func(ctx context.Context, _, address string) (net.Conn, error) {
			return dialAs("node", "secret")(ctx, address)
		})
		_, err = kadm.NewClient(c.client(asNode)).CreateTopic(c.context(), 1, 3, map[string]*string{"min.insync.replicas": new("3")}, orders)
		require.NoError(t, err)
		require.NoError(t, c.client(asNode).ProduceSync(c.context(), &kgo.Record{Topic: orders, Value: []byte("on all three")}).FirstErr())
		c.kill(1)
		c.awaitISR(2, 3)
		c.start(1)
		c.awaitISR(1, 2, 3)

		_, err = dialAs("node", "wrong")(c.context(), "node2:9093")
		require.ErrorContains(t, err, "refused this node's user name or password")
		guest, err := dialAs("guest", "secret")(c.context(), "node2:9093")
		require.NoError(t, err)
		defer guest.Close()
		// A node is sent a greeting, or is waited for. A guest is neither.
		began := time.Now()
		greeting, _ := io.ReadAll(guest)
		require.Empty(t, greeting)
		require.Zero(t, time.Since(began))
	})
}

func newSecuredCluster(t *testing.T, settings []string) *cluster {
	c := &cluster{
		t: t, network: network.NewMemory(), settings: settings, voters: "1@node1:9093,2@node2:9093,3@node3:9093", nodes: map[int32]*Node{},
		roles: map[int32]string{1: bothRoles, 2: bothRoles, 3: bothRoles}, disks: map[int32]*vfs.Mem{1: vfs.NewMem(), 2: vfs.NewMem(), 3: vfs.NewMem()},
	}
	t.Cleanup(func() { c.kill(c.running()...) })
	c.start(1, 2, 3)
	return c
}
