package store

import (
	"context"
	"errors"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/broker/internaltopics"
	"github.com/klamm-io/klamm/broker/launch"
	"github.com/klamm-io/klamm/protocol"
	"github.com/klamm-io/klamm/protocol/record"
	"github.com/klamm-io/klamm/protocol/wire"
	"github.com/klamm-io/klamm/replica"
	"github.com/klamm-io/klamm/replica/metadata"
)

const (
	topicName = internaltopics.SchemasTopic
	// clientID is that of a node, so that neither fault rules nor the wait for a seed file hold it up.
	clientID = "klamm-broker-registry"

	attemptTimeout = 5 * time.Second
	fetchBytes     = 256 << 10

	latest   = -1
	earliest = -2
)

var errEmptyReply = errors.New("the leader's reply leaves the partition out")

// partition is the topic's first, and the only one that any registry uses.
type partition struct {
	topic               protocol.UUID
	leader, leaderEpoch int32
}

func partitionIn(image *metadata.Image) partition {
	topic := image.Topic(topicName)
	if topic == nil {
		return partition{}
	}
	return partition{topic.ID, topic.Partitions[0].Leader, topic.Partitions[0].LeaderEpoch}
}

func (p partition) exists() bool { return p.topic != protocol.UUID{} }

// link is a connection to the broker that was last asked. Its owner makes one call at a time.
type link struct {
	cluster *launch.Cluster
	conn    *wire.Conn // nil until it is needed
	broker  int32
}

func (l *link) close() {
	if l.conn != nil {
		_ = l.conn.Close()
		l.conn = nil
	}
}

// do returns a response whose bytes last until the next call.
func (l *link) do(ctx context.Context, broker int32, request kmsg.Request) (kmsg.Response, error) {
	if broker == metadata.NoLeader {
		return nil, kerr.LeaderNotAvailable
	}
	ctx, cancel := context.WithTimeout(ctx, attemptTimeout)
	defer cancel()
	if l.conn == nil || l.broker != broker {
		l.close()
		conn, err := l.cluster.DialBrokerInside(ctx, broker)
		if err != nil {
			return nil, err
		}
		l.conn, l.broker = wire.NewConn(conn, clientID), broker
	}
	response, err := l.conn.Do(ctx, request)
	if err != nil {
		l.close()
	}
	return response, err
}

// offset asks for latest or earliest. A leader answers the first only once it is sure that it still leads.
func (l *link) offset(ctx context.Context, p partition, which int64) (int64, error) {
	request := kmsg.NewPtrListOffsetsRequest()
	request.Version, request.ReplicaID = 7, replica.Consumer
	request.Topics = []kmsg.ListOffsetsRequestTopic{{
		Topic:      topicName,
		Partitions: []kmsg.ListOffsetsRequestTopicPartition{{CurrentLeaderEpoch: p.leaderEpoch, Timestamp: which}},
	}}
	response, err := l.do(ctx, p.leader, request)
	if err != nil {
		return 0, err
	}
	for _, topic := range response.(*kmsg.ListOffsetsResponse).Topics {
		for _, result := range topic.Partitions {
			return result.Offset, protocol.ErrorOf(result.ErrorCode, nil)
		}
	}
	return 0, errEmptyReply
}

// fetch returns whole batches that are committed.
func (l *link) fetch(ctx context.Context, p partition, offset int64) ([]byte, error) {
	asked := kmsg.NewFetchRequestTopicPartition()
	asked.CurrentLeaderEpoch, asked.FetchOffset, asked.PartitionMaxBytes = p.leaderEpoch, offset, fetchBytes
	request := kmsg.NewPtrFetchRequest()
	request.Version, request.ReplicaID, request.SessionEpoch = 13, replica.Consumer, -1
	request.MinBytes, request.MaxBytes, request.MaxWaitMillis = 1, fetchBytes, int32(fetchPatience.Milliseconds())
	request.Topics = []kmsg.FetchRequestTopic{{TopicID: p.topic, Partitions: []kmsg.FetchRequestTopicPartition{asked}}}
	response, err := l.do(ctx, p.leader, request)
	if err != nil {
		return nil, err
	}
	for _, topic := range response.(*kmsg.FetchResponse).Topics {
		for _, result := range topic.Partitions {
			return result.RecordBatches, protocol.ErrorOf(result.ErrorCode, nil)
		}
	}
	return nil, errEmptyReply
}

// append returns once the batch is committed at the position, or with replica.ErrUnexpectedEnd.
func (l *link) append(ctx context.Context, leader int32, at position, batch record.Batch) error {
	sent := kmsg.ProduceRequestTopicPartition{Records: batch}
	replica.ExpectEnd(&sent, at.next)
	request := kmsg.NewPtrProduceRequest()
	request.Version, request.Acks, request.TimeoutMillis = 13, -1, int32(attemptTimeout.Milliseconds())
	request.Topics = []kmsg.ProduceRequestTopic{{TopicID: at.topic, Partitions: []kmsg.ProduceRequestTopicPartition{sent}}}
	response, err := l.do(ctx, leader, request)
	if err != nil {
		return err
	}
	for _, topic := range response.(*kmsg.ProduceResponse).Topics {
		for _, result := range topic.Partitions {
			return protocol.ErrorOf(result.ErrorCode, result.ErrorMessage)
		}
	}
	return errEmptyReply
}
