package console

import (
	"context"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/klamm-io/klamm/broker/tools"
	"github.com/klamm-io/klamm/broker/tools/serde"
)

type produceRequest struct {
	Topic  string        `json:"topic"`
	Record *tools.Record `json:"record"`
	// Schemas names those of the parts that are JSON to be encoded.
	Schemas map[serde.Part]schemaChoice `json:"schemas"`
}

func (c *console) produce(ctx context.Context, client *kgo.Client, body produceRequest) (any, error) {
	if body.Record == nil {
		return nil, badRequestf(`"record" is missing`)
	}
	record := (*kgo.Record)(body.Record)
	for _, part := range []serde.Part{serde.Key, serde.Value} {
		if choice, isChosen := body.Schemas[part]; isChosen {
			if err := c.encode(ctx, record, part, choice); err != nil {
				return nil, err
			}
		}
	}
	return write(ctx, client, body.Topic, record)
}

type resendRequest struct {
	address
	To string `json:"to"`
}

// resend copies a record's key, value and headers byte for byte. The copy is stamped
// now, so that retention does not take it at once. In its own topic it keeps its partition.
func resend(ctx context.Context, client *kgo.Client, body resendRequest) (any, error) {
	old, err := body.read(ctx, client)
	if err != nil {
		return nil, err
	}
	record := &kgo.Record{Partition: tools.AnyPartition, Key: old.Key, Value: old.Value, Headers: old.Headers}
	if body.To == body.Topic {
		record.Partition = old.Partition
	}
	return write(ctx, client, body.To, record)
}

func write(ctx context.Context, client *kgo.Client, topic string, record *kgo.Record) (any, error) {
	writer, err := tools.NewWriter(ctx, client, topic, tools.WriterOptions{})
	if err != nil {
		return nil, err
	}
	defer writer.Close()
	if err := writer.Write(record); err != nil {
		return nil, err
	}
	if err := writer.Flush(); err != nil {
		return nil, err
	}
	return newPreview(record, nil, nil), nil
}
