package registry

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/broker/config"
	"github.com/klamm-io/klamm/broker/launch"
	"github.com/klamm-io/klamm/broker/node"
	"github.com/klamm-io/klamm/protocol"
	"github.com/klamm-io/klamm/replica/metadata"
)

var compacted = node.Topic{Name: topic, Partitions: 1, Settings: map[string]string{"cleanup.policy": "compact"}}

func TestTheTopicAppearsWithTheFirstWrite(t *testing.T) {
	inBubble(t, launch.Options{Brokers: 3}, func(t *testing.T, cluster *launch.Cluster) {
		c, n := newClient(t, cluster), cluster.Nodes()[0]
		c.ok("GET /subjects", "")
		c.refused(42201, "POST /subjects/a/versions", body("tea"))
		require.Nil(t, n.Image().Topic(topic))

		c.register("a", body(avro("A")))
		created := n.Image().Topic(topic)
		require.Len(t, created.Partitions, 1)
		require.Len(t, created.Partitions[0].Replicas, 3)
		require.Equal(t, "compact", n.Image().Configs(metadata.TopicResource(topic))["cleanup.policy"])
		require.EqualValues(t, 3, n.Image().ReplicaFit(created.ID).Replicas, "so that it grows with the cluster")
	})
}

func TestRacingWritersThroughCrashesGiveNoIDTwice(t *testing.T) {
	inBubble(t, launch.Options{Brokers: 3}, func(t *testing.T, cluster *launch.Cluster) {
		clients := []client{newClient(t, cluster), newClient(t, cluster), newClient(t, cluster)}
		clients[0].ok("PUT /config", `{"compatibility":"NONE"}`)
		var names sync.Map // by id
		var writers sync.WaitGroup
		const writerCount, schemasEach = 6, 15
		for writer := range writerCount {
			writers.Go(func() {
				for i := range schemasEach {
					name := fmt.Sprintf("R%d_%d", writer, i)
					status, reply := clients[writer%3].do("POST /subjects/shared/versions", body(avro(name)))
					if !assert.Equal(t, http.StatusOK, status, reply) {
						return
					}
					id := idIn(t, reply)
					_, isTaken := names.LoadOrStore(id, name)
					assert.False(t, isTaken, "the id %d was given twice", id)
					_, text := clients[(writer+1)%3].do(fmt.Sprintf("GET /schemas/ids/%d/schema", id), "")
					assert.Contains(t, text, `"`+name+`"`, "another node must show it at once")
					time.Sleep(time.Second)
				}
			})
		}
		for range 3 {
			time.Sleep(3 * time.Second) // so the crash comes amid the writes
			leader, err := cluster.Leader(t.Context(), protocol.TopicPartition{Topic: topic})
			require.NoError(t, err)
			require.NoError(t, cluster.Crash(t.Context(), leader))
			require.NoError(t, cluster.Restart(t.Context(), leader))
		}
		writers.Wait()

		fresh := newClient(t, cluster)
		for id, name := range names.Range {
			require.Contains(t, fresh.ok(fmt.Sprintf("GET /schemas/ids/%d/schema", id), ""), fmt.Sprintf("%q", name))
		}
		versions := fresh.ok("GET /subjects/shared/versions", "")
		require.Equal(t, writerCount*schemasEach, strings.Count(versions, ",")+1)
	})
}

func TestAKnownSchemaIsServedWhileTheTopicHasNoLeader(t *testing.T) {
	options := launch.Options{
		Brokers: 3, Settings: config.FromMap(map[string]string{"offsets.topic.replication.factor": "1"}, "test"),
	}
	inBubble(t, options, func(t *testing.T, cluster *launch.Cluster) {
		c := newClient(t, cluster)
		c.register("a", body(avro("A")))
		leader, err := cluster.Leader(t.Context(), protocol.TopicPartition{Topic: topic})
		require.NoError(t, err)
		require.NoError(t, cluster.Crash(t.Context(), leader))

		require.Contains(t, c.ok("GET /schemas/ids/1/schema", ""), `"A"`)
		c.refused(50002, "GET /schemas/ids/2", "") // it may exist
		c.refused(50002, "POST /subjects/b/versions", body(avro("B")))
	})
}

func TestAResetEmptiesTheRegistry(t *testing.T) {
	inBubble(t, launch.Options{}, func(t *testing.T, cluster *launch.Cluster) {
		idle, busy := newClient(t, cluster), newClient(t, cluster)
		idle.register("old", body(avro("Old")))
		require.NoError(t, cluster.Reset(t.Context()))
		require.Equal(t, "[]", busy.ok("GET /subjects", ""))
		require.Equal(t, 1, busy.register("new", body(avro("New"))))
		require.Contains(t, idle.ok("GET /schemas/ids/1/schema", ""), "New")
		require.Equal(t, `["new"]`, idle.ok("GET /subjects", ""))
	})
}

func TestATopicFromAnotherRegistryIsFollowed(t *testing.T) {
	inBubble(t, launch.Options{}, func(t *testing.T, cluster *launch.Cluster) {
		c := newClient(t, cluster)
		require.Equal(t, "[]", c.ok("GET /subjects", ""))
		require.NoError(t, cluster.DeclareTopic(t.Context(), compacted))
		const oldKey = `{"subject":"gone","version":1,"magic":0,"keytype":"SCHEMA"}`
		appendForeign(t, cluster,
			`{"keytype":"NOOP","magic":0}`, "",
			`{"keytype":"CONFIG","subject":null,"magic":0}`, `{"compatibilityLevel":"FULL"}`,
			`{"keytype":"SCHEMA","subject":"p","version":4,"magic":1}`,
			`{"subject":"p","version":4,"id":41,"schemaType":"PROTOBUF","deleted":false,"offset":2,"ts":1,`+
				`"schema":"syntax = \"proto3\";\n\n\nmessage P {\n    int32 a = 1;\n}\n"}`,
			oldKey, `{"subject":"gone","version":1,"id":7,"schema":"\"int\""}`,
			`{"keytype":"DELETE_SUBJECT","subject":"gone","magic":0}`, `{"subject":"gone","version":1}`,
			`{"keytype":"ASSOC","resourceId":"x","magic":0}`, `{}`,
			"not JSON", "at all",
		)
		require.Equal(t, `["p"]`, c.ok("GET /subjects", ""))
		require.Equal(t, `{"compatibilityLevel":"FULL"}`, c.ok("GET /config", ""))
		require.Equal(t, 41, c.register("p", body(`syntax="proto3"; message P { int32 a=1; }`, `"schemaType":"PROTOBUF"`)))
		require.Equal(t, 42, c.register("new", body(avro("New"))))

		c.ok("DELETE /subjects/gone?permanent=true", "")
		require.Contains(t, readLog(t, cluster), oldKey+" ", "compaction must drop the record as it was spelled")

		appendForeign(t, cluster, `{"keytype":"SCHEMA","subject":"p","version":5,"magic":2}`, "{}")
		require.Contains(t, c.refused(50001, "GET /subjects", ""), "newer format")
	})
}

func TestItOnlyReadsWhileAnotherRegistryRuns(t *testing.T) {
	inBubble(t, launch.Options{}, func(t *testing.T, cluster *launch.Cluster) {
		c := newClient(t, cluster)
		c.register("ours", body(avro("Ours")))

		ask(t, cluster, &kmsg.FindCoordinatorRequest{CoordinatorKey: "schema-registry"})
		const session = time.Minute
		eventually(t, func() bool {
			joined := ask(t, cluster, &kmsg.JoinGroupRequest{
				Group: "schema-registry", SessionTimeoutMillis: int32(session.Milliseconds()), ProtocolType: "sr",
				Protocols: []kmsg.JoinGroupRequestProtocol{{Name: "v0"}},
			})
			return joined.(*kmsg.JoinGroupResponse).ErrorCode == 0
		})
		appendForeign(t, cluster, `{"keytype":"NOOP","magic":0}`, "")

		require.Equal(t, 1, c.register("ours", body(avro("Ours"))))
		require.Contains(t, c.refused(42205, "POST /subjects/more/versions", body(avro("More"))), `"schema-registry"`)
		require.Len(t, readLog(t, cluster), 2)

		time.Sleep(2 * session)
		require.Equal(t, 2, c.register("more", body(avro("More"))))
	})
}

func TestCompactionBringsBackNeitherASchemaNorItsID(t *testing.T) {
	eager := node.Topic{Name: topic, Partitions: 1, Settings: map[string]string{
		"cleanup.policy": "compact", "segment.ms": "1000", "delete.retention.ms": "1000", "min.cleanable.dirty.ratio": "0",
	}}
	inBubble(t, launch.Options{Topics: []node.Topic{eager}}, func(t *testing.T, cluster *launch.Cluster) {
		idle, busy := newClient(t, cluster), newClient(t, cluster)
		idle.register("kept", body(avro("Kept")))
		idle.register("gone", body(avro("Gone")))
		busy.ok("DELETE /subjects/gone", "")
		busy.ok("DELETE /subjects/gone?permanent=true", "")
		for round := 0; slices.ContainsFunc(readLog(t, cluster), func(line string) bool {
			return strings.Contains(line, `"SCHEMA","subject":"gone"`)
		}); round++ {
			require.Less(t, round, 20)
			time.Sleep(20 * time.Second)
			appendForeign(t, cluster, `{"keytype":"NOOP","magic":0}`, "")
		}
		idle.refused(40403, "GET /schemas/ids/2", "") // although it never saw the tombstone
		require.Equal(t, 3, newClient(t, cluster).register("new", body(avro("New"))))
	})
}

func TestSchemasAreNeverLeftToRetention(t *testing.T) {
	options := launch.Options{Topics: []node.Topic{{Name: topic}}}
	inBubble(t, options, func(t *testing.T, cluster *launch.Cluster) {
		newClient(t, cluster).register("a", body(avro("A")))
		require.Equal(t, "compact", cluster.Nodes()[0].Image().Configs(metadata.TopicResource(topic))["cleanup.policy"])
	})
	inBubble(t, options, func(t *testing.T, cluster *launch.Cluster) {
		appendForeign(t, cluster, "somebody", "else's")
		message := newClient(t, cluster).refused(50001, "POST /subjects/a/versions", body(avro("A")))
		require.Contains(t, message, "cleanup.policy")
	})
}

func TestTheLargestSchemaIsStored(t *testing.T) {
	inBubble(t, launch.Options{}, func(t *testing.T, cluster *launch.Cluster) {
		c := newClient(t, cluster)
		withDoc := func(bytes int) string {
			return body(`{"type":"record","name":"A","fields":[],"doc":"` + strings.Repeat("a", bytes) + `"}`)
		}
		c.register("a", withDoc(2<<20-100))
		require.Greater(t, len(newClient(t, cluster).ok("GET /schemas/ids/1/schema", "")), 2<<20-100)
		c.refused(42209, "POST /subjects/a/versions", withDoc(2<<20))
		c.refused(42209, "POST /subjects/a/versions", withDoc(maxBodyBytes))
	})
}
