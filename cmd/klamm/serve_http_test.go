package main

import (
	"bytes"
	"encoding/json"
	"net"
	"os"
	"path/filepath"
	"runtime"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/sasl/scram"

	"github.com/klamm-io/klamm/broker/web"
)

var anywhere = []string{"--ephemeral", "--listen", "127.0.0.1:0"}

func stdoutOf(t *testing.T, args ...string) string {
	var output bytes.Buffer
	command := newRootCommand()
	command.SetArgs(args)
	command.SetOut(&output)
	require.NoError(t, command.ExecuteContext(t.Context()))
	return output.String()
}

func TestHealthAsksTheHTTPPort(t *testing.T) {
	ready, _ := runServe(t, anywhere...)
	require.Empty(t, ready.HTTPToken)
	require.Equal(t, "ready\n", stdoutOf(t, "health", "--wait", "1m", "--http", ready.HTTP))
	require.Contains(t, failureOf(t, append(anywhere, "--http", ready.HTTP)...), "the port is taken; give --http another address")

	starting, err := web.Listen(web.Options{Address: "127.0.0.1:0"})
	require.NoError(t, err)
	defer func() { require.NoError(t, starting.Close()) }()
	t.Setenv(httpVariable, starting.Address())
	require.Equal(t, "not ready: the broker is starting", failureOf(t, "health"))
	require.Contains(t, failureOf(t, "health", "--wait", "100ms"), "(waited 100ms)")
}

func TestSecurityOnTheKafkaPortBringsAToken(t *testing.T) {
	for _, args := range [][]string{
		{"--user", "ann:secret"},
		{"--override", "listeners=SASL_PLAINTEXT://127.0.0.1:0"},
		{"--override", "authorizer.class.name=org.apache.kafka.metadata.authorizer.StandardAuthorizer"},
		{"--tls", "auto", "--override", "ssl.client.auth=required"},
	} {
		ready, stop := runServe(t, append(args, anywhere...)...)
		require.NotEmpty(t, ready.HTTPToken, args)
		require.ErrorContains(t, web.NewClient(ready.HTTP, "").Do(t.Context(), "GET", "/api/v1/faults", nil, nil), "token")
		require.Equal(t, "ready\n", stdoutOf(t, "health", "--wait", "1m", "--http", ready.HTTP))
		stop()
	}
	t.Setenv(httpTokenVariable, "given\n")
	ready, _ := runServe(t, anywhere...)
	require.Empty(t, ready.HTTPToken, "a token that the user knows stays out of the log")
	require.NoError(t, web.NewClient(ready.HTTP, "given").Do(t.Context(), "GET", "/api/v1/faults", nil, nil))
}

func TestTheBrokerRunsOnWithoutItsDefaultHTTPPort(t *testing.T) {
	taken, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	defer taken.Close()
	defer func(before string) { defaultHTTPAddress = before }(defaultHTTPAddress)
	defaultHTTPAddress = taken.Addr().String()
	ready, _ := runServe(t, append(anywhere, "--http", "", "--topic", "t")...)
	require.Empty(t, ready.HTTP)
	require.Len(t, partitionCounts(t, ready.Addresses), 1)
}

func TestCreateTopicsVariable(t *testing.T) {
	t.Setenv("KAFKA_CREATE_TOPICS", "a:3:1,b:2:1:compact")
	ready, _ := runServe(t, anywhere...)
	require.Equal(t, map[string]int{"a": 3, "b": 2}, partitionCounts(t, ready.Addresses))
	t.Setenv("KAFKA_CREATE_TOPICS", "a:1:1:squash")
	require.Contains(t, failureOf(t, append(anywhere, "--http", "off")...), `KAFKA_CREATE_TOPICS: cannot create the topic "a": cleanup.policy`)
}

func TestASeedsUsersAndACLsAreEnforced(t *testing.T) {
	path := filepath.Join(t.TempDir(), "seed.yaml")
	require.NoError(t, os.WriteFile(path, []byte(`
topics: [{name: open, replicas: 3, records: [first]}, closed]
users: [{name: shop, password: secret}]
acls: [{user: shop, allow: write, topic: op*}]`), 0o600))
	ready, _ := runServe(t, append(anywhere, "--brokers", "3", "--seed", path)...)
	client, err := kgo.NewClient(kgo.SeedBrokers(ready.Addresses...), kgo.SASL(scram.Auth{User: "shop", Pass: "secret"}.AsSha256Mechanism()))
	require.NoError(t, err)
	defer client.Close()
	written, err := client.ProduceSync(t.Context(), &kgo.Record{Topic: "open"}).First()
	require.NoError(t, err)
	require.EqualValues(t, 1, written.Offset)
	require.ErrorIs(t, client.ProduceSync(t.Context(), &kgo.Record{Topic: "closed"}).FirstErr(), kerr.TopicAuthorizationFailed)
}

func TestVersionNamesTheBuild(t *testing.T) {
	defer func(before string) { version = before }(version)
	version = "v1.2.3"
	require.Regexp(t, `^klamm v1\.2\.3 \(.*go1.*`+runtime.GOOS+"/"+runtime.GOARCH+`\)\n$`, stdoutOf(t, "version"))
	require.Equal(t, stdoutOf(t, "version"), stdoutOf(t, "--version"))
	var build map[string]any
	require.NoError(t, json.Unmarshal([]byte(stdoutOf(t, "version", "--json")), &build))
	require.Equal(t, "v1.2.3", build["version"])
	require.Equal(t, runtime.Version(), build["go"])
}
