package registry

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kmsg"
	"go.uber.org/zap"

	"github.com/klamm-io/klamm/broker/internaltopics"
	"github.com/klamm-io/klamm/broker/launch"
	"github.com/klamm-io/klamm/protocol"
	"github.com/klamm-io/klamm/protocol/network"
	"github.com/klamm-io/klamm/protocol/record"
	"github.com/klamm-io/klamm/protocol/wait"
	"github.com/klamm-io/klamm/protocol/wire"
	"github.com/klamm-io/klamm/storage/vfs"
)

const topic = internaltopics.SchemasTopic

func startCluster(t testing.TB, options launch.Options) *launch.Cluster {
	t.Helper()
	options.Listen, options.Network = "registry.invalid:9092", network.NewMemory().Host("registry.invalid")
	options.DataDir, options.FS, options.Logger, options.Faults = "data", vfs.NewMem(), zap.NewNop(), new(true)
	cluster, err := launch.Start(context.Background(), options)
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, cluster.Close()) })
	return cluster
}

// inBubble runs a test on a fake clock, with a cluster in memory.
func inBubble(t *testing.T, options launch.Options, test func(*testing.T, *launch.Cluster)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) { test(t, startCluster(t, options)) })
}

// client calls one node's registry. Each has a catalog of its own, as in another process.
type client struct {
	t              testing.TB
	registry       *Registry
	user, password string
}

func newClient(t testing.TB, cluster *launch.Cluster) client {
	r := New(cluster)
	t.Cleanup(r.Close)
	return client{t: t, registry: r}
}

// do takes "METHOD /path".
func (c client) do(route, body string) (status int, reply string) {
	method, path, _ := strings.Cut(route, " ")
	request := httptest.NewRequest(method, path, strings.NewReader(body))
	if c.user != "" {
		request.SetBasicAuth(c.user, c.password)
	}
	recorder := httptest.NewRecorder()
	c.registry.ServeHTTP(recorder, request)
	data, _ := io.ReadAll(recorder.Body)
	return recorder.Code, string(data)
}

func (c client) ok(route, body string) string {
	c.t.Helper()
	status, reply := c.do(route, body)
	require.Equal(c.t, http.StatusOK, status, "%s: %s", route, reply)
	return reply
}

func (c client) refused(code int, route, body string) (message string) {
	c.t.Helper()
	_, reply := c.do(route, body)
	var refusal struct {
		Code    int `json:"error_code"`
		Message string
	}
	require.NoError(c.t, json.Unmarshal([]byte(reply), &refusal), reply)
	require.Equal(c.t, code, refusal.Code, "%s: %s", route, reply)
	return refusal.Message
}

func (c client) register(subject, body string) int {
	c.t.Helper()
	return idIn(c.t, c.ok("POST /subjects/"+subject+"/versions", body))
}

func idIn(t testing.TB, reply string) int {
	var registered struct{ ID int }
	require.NoError(t, json.Unmarshal([]byte(reply), &registered))
	return registered.ID
}

// avro returns the text of a record that has no fields.
func avro(name string) string { return fmt.Sprintf(`{"type":"record","name":%q,"fields":[]}`, name) }

// body takes further fields of the request as JSON.
func body(text string, fields ...string) string {
	quoted, _ := json.Marshal(text)
	return "{" + strings.Join(append(fields, `"schema":`+string(quoted)), ",") + "}"
}

// ask sends a request to the one broker of a cluster.
func ask(t testing.TB, cluster *launch.Cluster, request kmsg.Request) kmsg.Response {
	t.Helper()
	conn, err := cluster.DialInside(t.Context(), launch.InsideAddress)
	require.NoError(t, err)
	defer conn.Close()
	response, err := wire.NewConn(conn, "test").Do(t.Context(), request)
	require.NoError(t, err)
	return response
}

// appendForeign writes keys and values in turn, as another registry would. An empty value is a tombstone.
func appendForeign(t testing.TB, cluster *launch.Cluster, keysAndValues ...string) {
	t.Helper()
	builder := record.NewBuilder(record.NoProducer)
	for i := 0; i < len(keysAndValues); i += 2 {
		var value []byte
		if keysAndValues[i+1] != "" {
			value = []byte(keysAndValues[i+1])
		}
		builder.Add(cluster.Nodes()[0].Clock.NowMs(), []byte(keysAndValues[i]), value)
	}
	response := ask(t, cluster, &kmsg.ProduceRequest{
		Version: 9, Acks: -1, TimeoutMillis: 60_000,
		Topics: []kmsg.ProduceRequestTopic{{
			Topic: topic, Partitions: []kmsg.ProduceRequestTopicPartition{{Records: builder.Finish()}},
		}},
	})
	result := response.(*kmsg.ProduceResponse).Topics[0].Partitions[0]
	require.NoError(t, protocol.ErrorOf(result.ErrorCode, result.ErrorMessage))
}

func readLog(t testing.TB, cluster *launch.Cluster) []string { return readTopic(t, cluster, topic) }

// readTopic returns "KEY VALUE" for each record of a small topic's first partition.
func readTopic(t testing.TB, cluster *launch.Cluster, name string) (lines []string) {
	t.Helper()
	for next, end := int64(0), int64(1); next < end; {
		asked := kmsg.NewFetchRequestTopicPartition()
		asked.FetchOffset, asked.PartitionMaxBytes = next, 1<<20
		request := kmsg.NewPtrFetchRequest()
		request.Version = 11
		request.Topics = []kmsg.FetchRequestTopic{{Topic: name, Partitions: []kmsg.FetchRequestTopicPartition{asked}}}
		result := ask(t, cluster, request).(*kmsg.FetchResponse).Topics[0].Partitions[0]
		require.Zero(t, result.ErrorCode)
		var err error
		next, err = record.VisitBatches(result.RecordBatches, func(batch record.Batch) error {
			return batch.Each(func(r *record.Record) error {
				lines = append(lines, string(r.Key)+" "+string(r.Value))
				return nil
			})
		})
		require.NoError(t, err)
		end = result.HighWatermark
	}
	return lines
}

func eventually(t *testing.T, isMet func() bool) {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), requestTimeout*10)
	defer cancel()
	require.NoError(t, wait.Poll(ctx, func() (bool, error) { return isMet(), nil }))
}
