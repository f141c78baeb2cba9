package main

import (
	"strconv"

	"github.com/IBM/sarama"
)

var saramaModes = map[string]func(options){
	"version":  printVersion("github.com/IBM/sarama"),
	"create":   saramaCreate,
	"produce":  saramaProduce,
	"consume":  saramaConsume,
	"login":    saramaLogin,
	"seek":     saramaSeek,
	"transact": saramaTransact,
}

func saramaCreate(o options) {
	admin := must(sarama.NewClusterAdmin(o.brokers(), sarama.NewConfig()))
	check(admin.CreateTopic(o["topic"], &sarama.TopicDetail{NumPartitions: int32(o.number("partitions")), ReplicationFactor: 1}, false))
	check(admin.Close())
}

func saramaMessage(o options, key, value string) *sarama.ProducerMessage {
	return &sarama.ProducerMessage{
		Topic: o["topic"], Key: sarama.StringEncoder(key), Value: sarama.StringEncoder(value),
		Headers: []sarama.RecordHeader{{Key: []byte("origin"), Value: []byte(o["origin"])}},
	}
}

func saramaProduce(o options) {
	config := sarama.NewConfig()
	config.Producer.Return.Successes = true
	check(config.Producer.Compression.UnmarshalText([]byte(o["codec"])))
	producer := must(sarama.NewSyncProducer(o.brokers(), config))
	var messages []*sarama.ProducerMessage
	for key, value := range inputLines() {
		messages = append(messages, saramaMessage(o, key, value))
	}
	check(producer.SendMessages(messages))
	check(producer.Close())
}

func saramaPrint(m *sarama.ConsumerMessage) {
	printRecord(int(m.Partition), m.Offset, m.Timestamp.UnixMilli(), m.Headers[0].Value, m.Key, m.Value)
}

type saramaPrinter struct{}

func (saramaPrinter) Setup(sarama.ConsumerGroupSession) error   { return nil }
func (saramaPrinter) Cleanup(sarama.ConsumerGroupSession) error { return nil }

func (saramaPrinter) ConsumeClaim(session sarama.ConsumerGroupSession, claim sarama.ConsumerGroupClaim) error {
	for message := range claim.Messages() {
		session.MarkMessage(message, "")
		saramaPrint(message)
	}
	return nil
}

func saramaConsume(o options) {
	config := sarama.NewConfig()
	config.Consumer.Offsets.Initial = sarama.OffsetOldest
	if o["isolation"] == "read_committed" {
		config.Consumer.IsolationLevel = sarama.ReadCommitted
	}
	group := must(sarama.NewConsumerGroup(o.brokers(), o["group"], config))
	for ctx := untilInputCloses(); ctx.Err() == nil; {
		if err := group.Consume(ctx, []string{o["topic"]}, saramaPrinter{}); ctx.Err() == nil {
			check(err)
		}
	}
	check(group.Close())
}

func saramaSeek(o options) {
	client := must(sarama.NewClient(o.brokers(), sarama.NewConfig()))
	offset := must(client.GetOffset(o["topic"], 0, o.number("time")))
	partition := must(must(sarama.NewConsumerFromClient(client)).ConsumePartition(o["topic"], 0, offset))
	saramaPrint(<-partition.Messages())
}

func saramaTransact(o options) {
	config := sarama.NewConfig()
	config.Producer.Transaction.ID = o["id"]
	// sarama refuses a transactional producer without these.
	config.Producer.Idempotent, config.Producer.Return.Successes = true, true
	config.Producer.RequiredAcks, config.Net.MaxOpenRequests = sarama.WaitForAll, 1
	producer := must(sarama.NewSyncProducer(o.brokers(), config))
	for first, rest := range inputLines() {
		switch first {
		case "begin":
			check(producer.BeginTxn())
		case "offset":
			offsets := map[string][]*sarama.PartitionOffsetMetadata{o["topic"]: {{Offset: must(strconv.ParseInt(rest, 10, 64))}}}
			check(producer.AddOffsetsToTxn(offsets, o["group"]))
		case "commit":
			check(producer.CommitTxn())
		case "abort":
			check(producer.AbortTxn())
		default:
			_, _, err := producer.SendMessage(saramaMessage(o, first, rest))
			check(err)
		}
	}
	check(producer.Close())
}
