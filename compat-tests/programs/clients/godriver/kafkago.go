package main

import (
	"context"
	"time"

	"github.com/segmentio/kafka-go"
)

var kafkaGoModes = map[string]func(options){
	"version": printVersion("github.com/segmentio/kafka-go"),
	"create":  kafkaGoCreate,
	"produce": kafkaGoProduce,
	"consume": kafkaGoConsume,
	"seek":    kafkaGoSeek,
}

func kafkaGoCreate(o options) {
	conn := must(kafka.Dial("tcp", o.brokers()[0]))
	check(conn.CreateTopics(kafka.TopicConfig{Topic: o["topic"], NumPartitions: int(o.number("partitions")), ReplicationFactor: 1}))
	check(conn.Close())
}

func kafkaGoProduce(o options) {
	// By default the writer ignores keys and waits for no acknowledgement.
	writer := &kafka.Writer{Addr: kafka.TCP(o.brokers()...), Topic: o["topic"], Balancer: &kafka.Hash{}, RequiredAcks: kafka.RequireAll}
	check(writer.Compression.UnmarshalText([]byte(o["codec"])))
	headers := []kafka.Header{{Key: "origin", Value: []byte(o["origin"])}}
	var messages []kafka.Message
	for key, value := range inputLines() {
		messages = append(messages, kafka.Message{Key: []byte(key), Value: []byte(value), Headers: headers})
	}
	check(writer.WriteMessages(context.Background(), messages...))
	check(writer.Close())
}

func kafkaGoPrint(m kafka.Message) {
	printRecord(m.Partition, m.Offset, m.Time.UnixMilli(), m.Headers[0].Value, m.Key, m.Value)
}

func kafkaGoConsume(o options) {
	// The reader sits out its current fetch, 10 s by default, at each rebalance and on closing.
	reader := kafka.NewReader(kafka.ReaderConfig{Brokers: o.brokers(), Topic: o["topic"], GroupID: o["group"], MaxWait: time.Second})
	for ctx := untilInputCloses(); ; {
		message, err := reader.ReadMessage(ctx)
		if ctx.Err() != nil {
			break
		}
		kafkaGoPrint(must(message, err))
	}
	check(reader.Close())
}

func kafkaGoSeek(o options) {
	reader := kafka.NewReader(kafka.ReaderConfig{Brokers: o.brokers(), Topic: o["topic"]})
	check(reader.SetOffsetAt(context.Background(), time.UnixMilli(o.number("time"))))
	kafkaGoPrint(must(reader.ReadMessage(context.Background())))
}
