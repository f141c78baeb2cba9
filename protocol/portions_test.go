package protocol

import (
	"fmt"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/twmb/franz-go/pkg/kmsg"
)

func TestPortionsFitAndLoseNothing(t *testing.T) {
	for _, shape := range []struct{ topics, partitions, nameBytes int }{{1, 20_000, 1}, {5000, 1, 4}, {2000, 2, 249}} {
		var all, seen []TopicPartition
		for i := range shape.topics * shape.partitions {
			all = append(all, TopicPartition{fmt.Sprintf("%0*d", shape.nameBytes, i%shape.topics), int32(i / shape.topics)})
		}
		for portion := range Portions(all) {
			request := kmsg.ListOffsetsRequest{Version: 6}
			for at, tp := range portion {
				if at == 0 || portion[at-1].Topic != tp.Topic {
					request.Topics = append(request.Topics, kmsg.ListOffsetsRequestTopic{Topic: tp.Topic})
				}
				topic := &request.Topics[len(request.Topics)-1]
				topic.Partitions = append(topic.Partitions, kmsg.ListOffsetsRequestTopicPartition{Partition: tp.Partition})
			}
			assert.LessOrEqual(t, len(request.AppendTo(nil)), PeerListBytes)
			seen = append(seen, portion...)
		}
		assert.True(t, slices.Equal(all, seen), "%+v", shape)
	}
}
