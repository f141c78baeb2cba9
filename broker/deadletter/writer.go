// Package deadletter writes the records that share groups give up to their dead-letter
// topics (KIP-1191). Package delivery decides which records those are, keeps them until
// their letters are committed, and repeats a write that fails. Start at [Writer.Write].
//
// It is not offered to other programs.
package deadletter

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
	"go.uber.org/zap"

	"github.com/klamm-io/klamm/broker/admin"
	"github.com/klamm-io/klamm/broker/api"
	"github.com/klamm-io/klamm/broker/config"
	"github.com/klamm-io/klamm/broker/meter"
	"github.com/klamm-io/klamm/coordinator/delivery"
	"github.com/klamm-io/klamm/protocol"
	"github.com/klamm-io/klamm/protocol/clock"
	"github.com/klamm-io/klamm/protocol/peer"
	"github.com/klamm-io/klamm/protocol/record"
	"github.com/klamm-io/klamm/replica"
	"github.com/klamm-io/klamm/replica/metadata"
	"github.com/klamm-io/klamm/storage"
)

const (
	// maxWrites bounds the batches of letters that a broker has in memory.
	maxWrites    = 8
	writeTimeout = 15 * time.Second
)

// Options configure a Writer.
type Options struct {
	NodeID   int32
	Logger   *zap.Logger
	Clock    *clock.Wall
	View     func() *api.View
	Admin    admin.Client
	Replicas *replica.Manager
	Peers    *peer.Pool
	Meter    *meter.Broker
}

// Writer serves all the share groups of a broker. It starts no goroutine.
type Writer struct {
	options Options
	writes  chan struct{} // holds a token for each write under way
}

// New returns a Writer.
func New(options Options) *Writer {
	return &Writer{options: options, writes: make(chan struct{}, maxWrites)}
}

// Write makes one attempt at one batch, with a letter for each of the first records. It
// returns once that is committed, with the offset below which they have their letters.
func (w *Writer) Write(ctx context.Context, dead delivery.DeadRecords) (end int64, err error) {
	select {
	case w.writes <- struct{}{}:
		defer func() { <-w.writes }()
	case <-ctx.Done():
		return 0, ctx.Err()
	}
	ctx, cancel := context.WithTimeout(ctx, writeTimeout)
	defer cancel()
	name := config.GroupDeadLetterTopic.Get(w.options.View().GroupSettings(dead.Group))
	if end, err = w.writeTo(ctx, name, dead); err != nil {
		return 0, fmt.Errorf("dead-letter topic %q: %w", name, err)
	}
	return end, nil
}

func (w *Writer) writeTo(ctx context.Context, name string, dead delivery.DeadRecords) (end int64, err error) {
	if err := w.prepare(ctx, name); err != nil {
		return 0, err
	}
	view := w.options.View()
	source, topic := view.Image.TopicByID(dead.Source.Topic), view.Image.Topic(name)
	if source == nil || topic == nil {
		return 0, kerr.UnknownTopicOrPartition
	}
	settings := view.TopicSettings(name)
	if !config.TopicDeadLetterEnable.Get(settings) {
		return 0, fmt.Errorf("it needs %s=true", config.TopicDeadLetterEnable.Name())
	}
	to := protocol.PartitionID{Topic: topic.ID, Partition: dead.Source.Partition % int32(len(topic.Partitions))}
	leader := topic.Partitions[to.Partition].Leader
	if leader == metadata.NoLeader {
		return 0, kerr.LeaderNotAvailable
	}

	limitBytes := min(config.TopicMaxMessageBytes.Get(settings), config.TopicSegmentBytes.Get(settings))
	letters := newLetters(dead, source.Name, w.options.Clock.NowMs(), limitBytes)
	if err := letters.fill(config.GroupDeadLetterCopy.Get(view.GroupSettings(dead.Group))); err != nil {
		return 0, fmt.Errorf("reading the records to copy: %w", err)
	}
	if leader == w.options.NodeID {
		err = w.appendHere(ctx, to, letters.batch.Finish())
	} else {
		err = w.produce(ctx, leader, to, letters.batch.Finish())
	}
	if err == nil && letters.tooLarge > 0 {
		w.options.Logger.Warn("dead letters were written without their keys and values, "+
			"which do not fit the topic's max.message.bytes",
			zap.String("group", dead.Group), zap.String("topic", name), zap.Int("letters", letters.tooLarge))
	}
	return letters.end, err
}

// prepare checks the topic's name, and creates the topic if that is needed and allowed.
func (w *Writer) prepare(ctx context.Context, name string) error {
	view := w.options.View()
	switch prefix := config.DeadLetterTopicPrefix.Get(view.Settings); {
	case !strings.HasPrefix(name, prefix):
		return fmt.Errorf("its name must begin with %q, which is %s", prefix, config.DeadLetterTopicPrefix.Name())
	case view.Image.Topic(name) != nil:
		return nil
	case !config.DeadLetterAutoCreate.Get(view.Settings):
		return fmt.Errorf("it does not exist, and %s is false", config.DeadLetterAutoCreate.Name())
	}
	return w.options.Admin.EnsureTopic(ctx, admin.Topic{Name: name, Settings: map[string]string{
		config.TopicDeadLetterEnable.Name(): "true",
		"message.timestamp.type":            "CreateTime",
	}})
}

func (w *Writer) appendHere(ctx context.Context, to protocol.PartitionID, batch record.Batch) error {
	partition, err := w.options.Replicas.Partition(to)
	if err != nil {
		return err
	}
	if batch, err = partition.Validate(batch, true); err != nil {
		return err
	}
	appended, err := partition.Append(replica.AppendRequest{
		Batch: batch, RequireMinISR: true, LeaderEpoch: -1, Origin: storage.FromClient,
	})
	if err != nil {
		return err
	}
	counts := w.options.Meter.Traffic.Topic(to.Topic)
	counts.ProducedRecords.Add(uint64(batch.Count()))
	counts.ProducedBytes.Add(uint64(len(batch)))
	return partition.AwaitCommit(ctx, appended)
}

func (w *Writer) produce(ctx context.Context, leader int32, to protocol.PartitionID, batch record.Batch) error {
	request := kmsg.NewPtrProduceRequest()
	request.Version, request.Acks, request.TimeoutMillis = 13, -1, int32(writeTimeout.Milliseconds())
	request.Topics = []kmsg.ProduceRequestTopic{{
		TopicID: to.Topic, Partitions: []kmsg.ProduceRequestTopicPartition{{Partition: to.Partition, Records: batch}},
	}}
	response, err := w.options.Peers.Do(ctx, leader, request)
	if err != nil {
		return err
	}
	for _, topic := range response.(*kmsg.ProduceResponse).Topics {
		for _, result := range topic.Partitions {
			return protocol.ErrorOf(result.ErrorCode, result.ErrorMessage)
		}
	}
	return errors.New("the leader's reply leaves the partition out")
}
