package load

import (
	"cmp"
	"context"
	"fmt"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// partitionsPerRequest is the most that Kafka creates in one request.
const partitionsPerRequest = 10_000

// AddIdleTopics creates so many topics on a lone broker, and returns the last once it has its leaders.
func AddIdleTopics(ctx context.Context, address string, count, partitionsEach int) (*Topic, error) {
	last := &Topic{bootstrap: address, partitions: partitionsEach, replicas: 1}
	for made := 0; made < count; {
		request := &kmsg.CreateTopicsRequest{Version: 4, TimeoutMillis: requestTimeoutMs}
		for ; made < count && (len(request.Topics)+1)*partitionsEach < partitionsPerRequest; made++ {
			last.Name = fmt.Sprint("idle-", made)
			request.Topics = append(request.Topics,
				kmsg.CreateTopicsRequestTopic{Topic: last.Name, NumPartitions: int32(partitionsEach), ReplicationFactor: 1})
		}
		response, err := ask[*kmsg.CreateTopicsResponse](ctx, address, request)
		for _, topic := range response.Topics {
			err = cmp.Or(err, kerr.ErrorForCode(topic.ErrorCode))
		}
		if err != nil {
			return nil, err
		}
	}
	return last, last.AwaitInSync(ctx)
}
