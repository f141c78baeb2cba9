package api

import (
	"cmp"
	"context"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/protocol"
)

// DescribeProducers lists the producers that partitions know of, and their open transactions (KIP-664). Any
// replica answers, with what its own log holds.
func init() {
	register(describeProducers, spec{
		versions:     versions{0, 0},
		maxBytes:     listRequestBytes,
		hasLongReply: always,
	})
}

func describeProducers(
	_ context.Context, c *call, request *kmsg.DescribeProducersRequest,
) *kmsg.DescribeProducersResponse {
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
			producers, err := activeProducers(c, tp)
			results.Partitions = append(results.Partitions, kmsg.DescribeProducersResponseTopicPartition{
				Partition: index, ActiveProducers: producers,
				ErrorCode: protocol.Code(err), ErrorMessage: protocol.Message(err),
			})
		}
		response.Topics = append(response.Topics, results)
	}
	return response
}

func activeProducers(
	c *call, tp protocol.TopicPartition,
) (active []kmsg.DescribeProducersResponseTopicPartitionActiveProducer, err error) {
	if err := cmp.Or(protocol.ValidateTopicName(tp.Topic), c.principal.checkTopic(opRead, tp.Topic)); err != nil {
		return nil, err
	}
	partition, err := c.broker.partition(c.view.Image.Topic(tp.Topic), tp.Partition)
	if err != nil {
		return nil, err
	}
	producers, err := partition.Producers()
	for _, p := range producers {
		active = append(active, kmsg.DescribeProducersResponseTopicPartitionActiveProducer{
			ProducerID: p.ProducerID, ProducerEpoch: int32(p.Epoch), LastSequence: p.LastSequence,
			LastTimestamp:    p.LastTimestamp,
			CoordinatorEpoch: p.CoordinatorEpoch, CurrentTxnStartOffset: p.TransactionStart,
		})
	}
	return active, err
}
