package node

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/klamm-io/klamm/broker/internaltopics"
)

func TestTheSchemasTopicGainsReplicasOnlyIfItIsTheRegistrys(t *testing.T) {
	const topic = internaltopics.SchemasTopic
	withRoles(t, brokersAndAController(1), nil, func(t *testing.T, c *cluster) {
		require.NoError(t, c.nodes[1].EnsureSchemasTopic(c.context()))
		c.add(3, "broker")
		c.await("it has grown", func() bool { return c.hasReplicasInSync(1, topic, 2) })

		require.NoError(t, c.nodes[1].Admin().DeleteTopics(c.context(), topic))
		c.createTopic(topic, []int32{1})
		c.add(4, "broker")
		time.Sleep(time.Minute)
		require.Equal(t, []int32{1}, c.state(topic).Replicas)
	})
}
