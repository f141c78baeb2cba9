package api

import (
	"cmp"
	"context"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/protocol"
)

// Any replica answers, with what its own log holds.
func init() { register(spec{0, 0, listRequestBytes}, describeProducers) }

func describeProducers(_ context.Context, c *caller, request *kmsg.DescribeProducersRequest) *kmsg.DescribeProducersResponse {
	response := kmsg.NewPtrDescribeProducersResponse()
	// Naming a partition again and again must not multiply its list of producers.
	described := map[protocol.TopicPartition]bool{}
	for _, topic := range request.Topics {
		results := kmsg.DescribeProducersResponseTopic{Topic: topic.Topic}
		for _, index := range topic.Partitions {
			tp := protocol.TopicPartition{Topic: topic.Topic, Partition: index}
			if described[tp] {
				continue
			}
			described[tp] = true
			producers, err := c.activeProducers(tp)
			results.Partitions = append(results.Partitions, kmsg.DescribeProducersResponseTopicPartition{
				Partition: index, ActiveProducers: producers, ErrorCode: protocol.Code(err), ErrorMessage: protocol.Message(err),
			})
		}
		response.Topics = append(response.Topics, results)
	}
	return response
}

func (c *caller) activeProducers(tp protocol.TopicPartition) (active []kmsg.DescribeProducersResponseTopicPartitionActiveProducer, err error) {
	if err := cmp.Or(protocol.ValidateTopicName(tp.Topic), c.checkTopic(opRead, tp.Topic)); err != nil {
		return nil, err
	}
	partition, err := c.partition(c.view.Image.Topic(tp.Topic), tp.Partition)
	if err != nil {
		return nil, err
	}
	producers, err := partition.Producers()
	for _, p := range producers {
		active = append(active, kmsg.DescribeProducersResponseTopicPartitionActiveProducer{
			ProducerID: p.ProducerID, ProducerEpoch: int32(p.Epoch), LastSequence: p.LastSequence, LastTimestamp: p.LastTimestamp,
			CoordinatorEpoch: p.CoordinatorEpoch, CurrentTxnStartOffset: p.TransactionStart,
		})
	}
	return active, err
}
