package console

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"
	"go.uber.org/zap"

	"github.com/klamm-io/klamm/broker/auth"
	"github.com/klamm-io/klamm/broker/config"
	"github.com/klamm-io/klamm/broker/launch"
	"github.com/klamm-io/klamm/broker/node"
	"github.com/klamm-io/klamm/broker/tools"
	"github.com/klamm-io/klamm/broker/web"
	"github.com/klamm-io/klamm/protocol/network"
)

const testPatience = time.Minute

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// site is a console, as its page sees it.
type site struct {
	t       *testing.T
	address string
	http    *http.Client
	cluster *launch.Cluster
}

func ordersOn(partitions int32) []node.Topic {
	return []node.Topic{{Name: "orders", Partitions: partitions}}
}

func open(t *testing.T, options launch.Options) site {
	options.Listen, options.Ephemeral, options.Logger = "127.0.0.1:0", true, zap.NewNop()
	cluster, err := launch.Start(t.Context(), options)
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, cluster.Close()) })
	return serveConsole(t, cluster, Options{})
}

func serveConsole(t *testing.T, cluster *launch.Cluster, options Options) site {
	server, err := web.Listen(web.Options{Address: "127.0.0.1:0"})
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, server.Close()) })
	options.Cluster = cluster
	Mount(server, options)
	server.Open(cluster.Ready)
	return site{t, server.Address(), &http.Client{Transport: &http.Transport{DisableKeepAlives: true}}, cluster}
}

// send posts if there is a body.
func (s site) send(ctx context.Context, path, body string) (*http.Response, error) {
	method := http.MethodGet
	if body != "" {
		method = http.MethodPost
	}
	request, err := http.NewRequestWithContext(ctx, method, "http://"+s.address+path, strings.NewReader(body))
	if err != nil {
		return nil, err
	}
	return s.http.Do(request)
}

// ask asks again while the brokers are not available, as a page does.
func (s site) ask(path, body string) (response *http.Response, text string) {
	s.t.Helper()
	for deadline := time.Now().Add(testPatience); ; {
		response, err := s.send(s.t.Context(), path, body)
		require.NoError(s.t, err)
		data, err := io.ReadAll(response.Body)
		require.NoError(s.t, errors.Join(err, response.Body.Close()))
		if response.StatusCode != http.StatusServiceUnavailable || time.Now().After(deadline) {
			return response, string(data)
		}
	}
}

func answer[T any](s site, path, body string) (value T) {
	s.t.Helper()
	response, text := s.ask("/console/"+path, body)
	require.Equal(s.t, http.StatusOK, response.StatusCode, text)
	require.NoError(s.t, json.Unmarshal([]byte(text), &value))
	return value
}

func toJSON(t *testing.T, value any) string {
	data, err := json.Marshal(value)
	require.NoError(t, err)
	return string(data)
}

// commit gives a group an offset in the first partition of orders.
func (s site) commit(group string, offset int64) {
	client, err := (&console{Options: Options{Cluster: s.cluster}}).newClient(s.t.Context(), testPatience)
	require.NoError(s.t, err)
	defer client.Close()
	_, err = tools.Seek(s.t.Context(), client, tools.SeekRequest{Group: group, Topics: []string{"orders"}, Partitions: []int32{0}, To: tools.AtOffset(offset)})
	require.NoError(s.t, err)
}

// exercise uses every route on three brokers, each of which leads a partition of orders.
func (s site) exercise() {
	t := s.t
	for partition := range 3 {
		answer[preview](s, "produce", fmt.Sprintf(`{"topic":"orders","record":{"value":"in %d","partition":%[1]d}}`, partition))
	}
	require.Len(t, answer[recordPage](s, "records", `{"topic":"orders"}`).Records, 3)
	require.Equal(t, "in 2", string(answer[preview](s, "record?topic=orders&partition=2&offset=0", "").Record.Value))
	require.EqualValues(t, 3, answer[[]topicRow](s, "topics", "")[0].Records)
	require.Positive(t, answer[tools.Topic](s, "topic?name=orders", "").Bytes)
	for _, broker := range answer[clusterView](s, "cluster", "").Brokers {
		require.Positive(t, broker.Bytes)
	}
	var traffic []brokerTraffic
	for deadline := time.Now().Add(testPatience); len(traffic) < 3 && time.Now().Before(deadline); { // a slow broker is left out
		traffic = answer[[]brokerTraffic](s, "traffic", "")
	}
	require.Len(t, traffic, 3)
	for _, broker := range traffic {
		require.EqualValues(t, 1, broker.ProducedRecords)
	}
	s.commit("billing", 1)
	planned := answer[plan](s, "plan-seek", `{"group":"billing","topics":["orders"],"to":"start"}`)
	require.Len(t, answer[[]tools.Move](s, "seek", toJSON(t, approval{"billing", planned.Token})), 3)
	require.EqualValues(t, 3, answer[[]groupRow](s, "groups", "")[0].Lag)
	require.Len(t, answer[tools.Group](s, "group?name=billing", "").Offsets, 3)
}

func TestOneProcessWithLoginsEncryptionAndACLs(t *testing.T) {
	open(t, launch.Options{
		Brokers: 3, Topics: ordersOn(3), Users: []auth.User{{Name: "alice", Password: "secret"}}, AutoTLS: true,
		Settings: config.FromMap(map[string]string{"authorizer.class.name": standardAuthorizer, "offsets.topic.num.partitions": "1"}, "test"),
	}).exercise()
}

const standardAuthorizer = "org.apache.kafka.metadata.authorizer.StandardAuthorizer"

// Each node is launched by itself, so the console has only the network to reach two of them.
func TestNodesApartWithLoginsAndACLs(t *testing.T) {
	memory, clusters := network.NewMemory(), make([]*launch.Cluster, 3)
	var starting sync.WaitGroup
	for i := range clusters {
		starting.Go(func() {
			host := fmt.Sprint("node", i+1)
			var err error
			clusters[i], err = launch.Start(t.Context(), launch.Options{
				Ephemeral: true, Logger: zap.NewNop(), Network: memory.Host(host), Users: []auth.User{{Name: "node", Password: "secret"}},
				Settings: config.FromMap(map[string]string{
					"node.id": fmt.Sprint(i + 1), "process.roles": "broker,controller", "controller.listener.names": "CONTROLLER",
					"listeners":                      fmt.Sprintf("CLIENTS://%s:9092,CONTROLLER://%[1]s:9093", host),
					"listener.security.protocol.map": "CLIENTS:SASL_PLAINTEXT,CONTROLLER:SASL_PLAINTEXT", "inter.broker.listener.name": "CLIENTS",
					"controller.quorum.voters": "1@node1:9093,2@node2:9093,3@node3:9093", "offsets.topic.num.partitions": "1",
					"authorizer.class.name": standardAuthorizer, "super.users": "User:node",
				}, "test"),
			})
			if assert.NoError(t, err) {
				t.Cleanup(func() { assert.NoError(t, clusters[i].Close()) })
			}
		})
	}
	starting.Wait()
	require.False(t, t.Failed())
	require.NoError(t, clusters[0].DeclareTopic(t.Context(), ordersOn(3)[0]))
	for _, cluster := range clusters {
		require.NoError(t, cluster.Nodes()[0].Admin().CatchUp(t.Context()))
	}
	serveConsole(t, clusters[0], Options{}).exercise()
}

func TestRefusalsSayWhy(t *testing.T) {
	s := open(t, launch.Options{Topics: []node.Topic{{Name: "orders", Partitions: 1, Settings: map[string]string{"max.message.bytes": "1000"}}}})
	for _, c := range []struct {
		path, body string
		status     int
		reason     string
	}{
		{"topic?name=ordres", "", 404, `did you mean \"orders\"`},
		{"group?name=none", "", 404, "there is no group"},
		{"record?topic=orders&partition=0&offset=5", "", 404, "offset 5 was not found"},
		{"record?topic=orders&partition=0&offset=x", "", 400, "whole numbers"},
		{"tail", `{"topic":"orders","partition":"-1"}`, 400, "not a partition's number"},
		{"records", `{"topic":"orders","partition":"7"}`, 404, "no partition 7"},
		{"records", `{"topic":"orders","from":"soon"}`, 400, "not a position"},
		{"records", `{"topic":"orders","cursor":"AAAA"}`, 400, "cursor"},
		{"produce", `{"topic":"orders"}`, 400, "missing"},
		{"produce", `{"topic":"orders","record":{"value_base64":"!"}}`, 400, "base64"},
		{"produce", `{"topic":"orders","record":{"value":"` + strings.Repeat("x", 2000) + `"}}`, 400, "max.message.bytes"},
		{"records", `{"topic":"orders","from":"2026-12-29 9:00"}`, 400, "needs a zone"},
		{"records", `{"topic":"orders","where":"a = 1 and b = 2"}`, 400, "give one condition"},
		{"plan-seek", `{"group":"none","topics":["orders"],"to":"start"}`, 404, "there is no group"},
		{"seek", `{"name":"none","token":"W3t9XQ=="}`, 404, "there is no group"},
		{"create-topic", `{"name":"orders"}`, 400, "exists already"},
	} {
		response, text := s.ask("/console/"+c.path, c.body)
		assert.Equal(t, c.status, response.StatusCode, text)
		assert.Contains(t, text, c.reason)
	}
}

func TestATailCarriesOnFromItsCursor(t *testing.T) {
	s := open(t, launch.Options{Topics: ordersOn(1)})
	q := query{Topic: "orders", Filter: "needle"}
	produceAndTail := func(partition int, values ...string) (shown []string) {
		for _, value := range values {
			answer[preview](s, "produce", fmt.Sprintf(`{"topic":"orders","record":{"value":%q,"partition":%d}}`, value, partition))
		}
		for left := int64(1); left > 0; {
			u := answer[update](s, "tail", toJSON(t, q))
			for _, p := range slices.Backward(u.Records) {
				shown = append(shown, string(p.Record.Value))
			}
			shown, q.Cursor, left = append(shown, u.Notes...), u.Cursor, u.Left
		}
		return shown
	}
	require.Equal(t, []string{"needle 1"}, produceAndTail(0, "needle 1", "hay"))
	require.Equal(t, []string{"needle 2", "needle 3"}, produceAndTail(0, "needle 2", "hay", "needle 3"))
	require.Empty(t, produceAndTail(0))
	answer[growth](s, "grow-topic", `{"name":"orders","partitions":2}`)
	require.Equal(t, []string{"needle 4"}, produceAndTail(1, "needle 4"))
	answer[named](s, "delete-topic", `{"name":"orders"}`)
	answer[newTopic](s, "create-topic", `{"name":"orders"}`)
	require.Equal(t, []string{"needle 5", "the topic was deleted and created again, and the tail follows the new one"}, produceAndTail(0, "needle 5"))

	require.Eventually(t, func() bool {
		stacks := make([]byte, 1<<20)
		return !bytes.Contains(stacks[:runtime.Stack(stacks, true)], []byte("pkg/kgo."))
	}, testPatience, 20*time.Millisecond, "no client outlives its request")
}

func TestReadOnlyRefusesEveryChange(t *testing.T) {
	s := serveConsole(t, open(t, launch.Options{Topics: ordersOn(1)}).cluster, Options{ReadOnly: true})
	for name := range new(console).changes() {
		response, text := s.ask("/console/"+name, `{"name":"orders"}`)
		require.Equal(t, http.StatusForbidden, response.StatusCode, name)
		require.Contains(t, text, "read-only")
	}
	require.Len(t, answer[[]topicRow](s, "topics", ""), 1)
}

func TestEveryFileComesWithThePolicyAndKeepsIt(t *testing.T) {
	s := open(t, launch.Options{})
	response, text := s.ask("/", "")
	require.Contains(t, text, "<title>Klamm</title>")
	require.Equal(t, policy, response.Header.Get("Content-Security-Policy"))
	forbidden := regexp.MustCompile(`innerHTML|outerHTML|insertAdjacentHTML|eval\(| style="|<style|https?://[^w]`)
	require.NoError(t, fs.WalkDir(page, "page", func(name string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			response, text := s.ask("/console/"+name, "")
			require.Equal(t, policy, response.Header.Get("Content-Security-Policy"), name)
			require.Empty(t, forbidden.FindString(text), name)
		}
		return err
	}))
	response, _ = s.ask(pagePrefix+"lib", "")
	require.Equal(t, http.StatusNotFound, response.StatusCode)
}
