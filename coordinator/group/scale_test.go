package group

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

func (f *fixture) manyTopics() (topics []string) {
	for i := range 200 {
		topics = append(topics, fmt.Sprintf("%090d", i))
		f.cluster.SetTopic(topics[i], 3)
	}
	return topics
}

func TestTwoHundredConsumersShareTwoHundredTopics(t *testing.T) {
	scenario(t, func(t *testing.T, f *fixture) {
		topics := f.manyTopics()
		var members []*consumer
		for i := range 200 {
			members = append(members, f.consumer(fmt.Sprint(i), topics...))
		}
		f.reconcile(members...)
		f.pass(time.Second)
		f.reconcile(members...)
		f.failOver()
		f.expectConsumers(stateStable, 200)
		for _, m := range members {
			require.Len(t, m.assigned, 3)
		}
	})
}

func TestALargeShareGroupIsNotAssignedForEachMemberThatJoins(t *testing.T) {
	shareScenario(t, func(t *testing.T, f *shareFixture) {
		f.options.Share.MaxSize = 200
		topics := f.manyTopics()
		for i := range 200 {
			f.beat(fmt.Sprint(i), topics...)
		}
		require.EqualValues(t, 49, f.options.rebalances.share.Load())
		f.pass(time.Second)
		for i := range 200 {
			f.beat(fmt.Sprint(i))
		}
		for _, m := range f.described().Members {
			partitions := 0
			for _, topic := range m.Assignment.TopicPartitions {
				partitions += len(topic.Partitions)
			}
			require.Equal(t, 3, partitions)
		}
	})
}
