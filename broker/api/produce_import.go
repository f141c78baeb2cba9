package api

import (
	"cmp"
	"context"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/broker/server"
	"github.com/klamm-io/klamm/protocol"
	"github.com/klamm-io/klamm/protocol/imported"
	"github.com/klamm-io/klamm/replica"
)

// importedStep is in a leader's log, and not yet committed.
type importedStep struct {
	step      imported.Step
	partition *replica.Partition
	appended  replica.Appended
	result    *partitionProduced
}

// produceImported serves a Produce request that package imported has marked. Its batches bring their
// own offsets and markers, so it needs ALTER on the cluster, as WriteTxnMarkers does, and WRITE on the topic.
func produceImported(c *call, request *kmsg.ProduceRequest) server.Finish {
	response := &kmsg.ProduceResponse{Version: request.Version, UnknownTags: imported.Mark()}
	denied := c.principal.checkCluster(opAlter)
	var steps []importedStep
	for _, topic := range request.Topics {
		results := make([]partitionProduced, len(topic.Partitions))
		response.Topics = append(response.Topics,
			kmsg.ProduceResponseTopic{Topic: topic.Topic, TopicID: topic.TopicID, Partitions: results})
		for i := range topic.Partitions {
			results[i].Default()
			results[i].Partition = topic.Partitions[i].Partition
			s, err := importedStep{result: &results[i]}, denied
			if err == nil {
				err = s.begin(c, request, &topic, &topic.Partitions[i])
			}
			if s.answer(err); err == nil {
				steps = append(steps, s)
			}
		}
	}
	correlationID, watch := c.header.CorrelationID, c.stopwatch
	deadline := time.Now().Add(millis(request.TimeoutMillis))
	return func(ctx context.Context, reply *protocol.Reply) error {
		defer watch.stop(reply)
		ctx, cancel := context.WithDeadline(ctx, deadline)
		defer cancel()
		for _, s := range steps {
			s.answer(s.partition.AwaitImport(ctx, s.step, s.appended))
		}
		return reply.Encode(correlationID, response)
	}
}

func (s *importedStep) begin(
	c *call, request *kmsg.ProduceRequest, named *kmsg.ProduceRequestTopic, data *kmsg.ProduceRequestTopicPartition,
) (err error) {
	topic := producedTopic(c.view.Image, request, named)
	if s.partition, err = c.broker.partition(topic, data.Partition); err != nil {
		return err
	}
	s.step, err = imported.ReadStep(&request.UnknownTags, &data.UnknownTags)
	err = cmp.Or(c.principal.checkTopic(opWrite, topic.Name), c.faults.errorFor(topic.Name, data.Partition), err)
	if err == nil {
		s.appended, err = s.partition.Import(s.step, data.Records)
	}
	return err
}

func (s *importedStep) answer(err error) {
	s.result.BaseOffset = s.appended.EndOffset
	s.result.ErrorCode, s.result.ErrorMessage = protocol.Code(err), protocol.Message(err)
}
