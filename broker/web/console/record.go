package console

import (
	"bytes"
	"context"
	"fmt"
	"net/http"
	"strconv"
	"unicode/utf8"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/klamm-io/klamm/broker/tools"
)

const (
	previewKeyBytes   = 128
	previewValueBytes = 512
)

// preview is the start of a record, for a list. It keeps nothing of its fetch alive.
type preview struct {
	Record tools.Record `json:"record"`
	// Key and Value are set for a part that names a schema.
	Key        *decoded `json:"key,omitempty"`
	Value      *decoded `json:"value,omitempty"`
	ValueBytes int      `json:"value_bytes"`
	// IsWhole is false if the record has headers, or was cut short.
	IsWhole bool `json:"whole"`
}

func newPreview(r *kgo.Record, key, value *decoded) *preview {
	return &preview{
		Record: tools.Record{
			Topic: r.Topic, Partition: r.Partition, Offset: r.Offset, Timestamp: r.Timestamp,
			Key: startOf(r.Key, previewKeyBytes), Value: startOf(r.Value, previewValueBytes),
		},
		Key: key.start(previewKeyBytes), Value: value.start(previewValueBytes),
		ValueBytes: len(r.Value),
		IsWhole: len(r.Key) <= previewKeyBytes && len(r.Value) <= previewValueBytes && len(r.Headers) == 0 &&
			key == nil && value == nil,
	}
}

// startOf cuts between characters, so that text stays text.
func startOf(data []byte, limit int) []byte {
	end := min(len(data), limit)
	for end < len(data) && end > limit-utf8.UTFMax && !utf8.RuneStart(data[end]) {
		end--
	}
	return bytes.Clone(data[:end])
}

// address names one record. It is text, since JavaScript's numbers cannot hold every offset.
type address struct {
	Topic     string `json:"topic"`
	Partition string `json:"partition"`
	Offset    string `json:"offset"`
}

func (a address) read(ctx context.Context, client *kgo.Client) (found *kgo.Record, err error) {
	partitions, err := parsePartition(a.Partition)
	offset, offsetErr := strconv.ParseInt(a.Offset, 10, 64)
	if err != nil || len(partitions) == 0 || offsetErr != nil {
		return nil, badRequestf("a record is named by its partition and offset, as whole numbers")
	}
	wanted := tools.Range{Topic: a.Topic, Partitions: partitions, From: tools.AtOffset(offset), Until: tools.AtOffset(offset + 1)}
	err = tools.Read(ctx, client, wanted, func(record *kgo.Record) error {
		found = record
		return nil
	})
	if err == nil && found == nil {
		err = fmt.Errorf("the record at offset %d was %w; retention or compaction may have removed it", offset, tools.ErrNotFound)
	}
	return found, err
}

func (c *console) wholeRecord(ctx context.Context, client *kgo.Client, r *http.Request) (any, error) {
	record, err := address{r.FormValue("topic"), r.FormValue("partition"), r.FormValue("offset")}.read(ctx, client)
	if err != nil {
		return nil, err
	}
	key, value := c.newDecoder(ctx).decode(record)
	return &preview{Record: tools.Record(*record), Key: key, Value: value, ValueBytes: len(record.Value), IsWhole: true}, nil
}

// parsePartition returns none, which stands for all, for empty text.
func parsePartition(text string) ([]int32, error) {
	if text == "" {
		return nil, nil
	}
	partition, err := strconv.ParseUint(text, 10, 31)
	if err != nil {
		return nil, badRequestf("%.40q is not a partition's number", text)
	}
	return []int32{int32(partition)}, nil
}
