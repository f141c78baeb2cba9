package console

import (
	"context"
	"net/http"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/klamm-io/klamm/broker/tools"
)

// writePatience is longer than a reading's, since a write that is given up may still be stored.
const writePatience = 20 * time.Second

func produce(ctx context.Context, client *kgo.Client, r *http.Request) (any, error) {
	var body struct {
		Topic  string        `json:"topic"`
		Record *tools.Record `json:"record"`
	}
	if err := readBody(r, &body); err != nil {
		return nil, err
	}
	if body.Record == nil {
		return nil, badRequestf(`"record" is missing`)
	}
	patient, err := kgo.NewClient(append(client.Opts(), kgo.RetryTimeout(writePatience))...)
	if err != nil {
		return nil, err
	}
	defer patient.Close()
	writer, err := tools.NewWriter(ctx, patient, body.Topic, tools.WriterOptions{})
	if err != nil {
		return nil, err
	}
	defer writer.Close()
	record := (*kgo.Record)(body.Record)
	if err := writer.Write(record); err != nil {
		return nil, err
	}
	if err := writer.Flush(); err != nil {
		return nil, err
	}
	return newPreview(record), nil
}
