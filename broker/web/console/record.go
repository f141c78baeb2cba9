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
	Record     tools.Record `json:"record"`
	ValueBytes int          `json:"value_bytes"`
	// IsWhole is false if the record has headers, or was cut short.
	IsWhole bool `json:"whole"`
}

func newPreview(r *kgo.Record) *preview {
	return &preview{
		Record: tools.Record{
			Topic: r.Topic, Partition: r.Partition, Offset: r.Offset, Timestamp: r.Timestamp,
			Key: startOf(r.Key, previewKeyBytes), Value: startOf(r.Value, previewValueBytes),
		},
		ValueBytes: len(r.Value),
		IsWhole:    len(r.Key) <= previewKeyBytes && len(r.Value) <= previewValueBytes && len(r.Headers) == 0,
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

// filter passes the records that hold its text in their key, value or headers, in any case.
type filter struct {
	text    []byte // in lower case
	lowered []byte // scratch
}

func newFilter(text string) *filter { return &filter{text: bytes.ToLower([]byte(text))} }

func (f *filter) passes(r *kgo.Record) bool {
	if len(f.text) == 0 || f.isIn(r.Key) || f.isIn(r.Value) {
		return true
	}
	for _, header := range r.Headers {
		if f.isIn([]byte(header.Key)) || f.isIn(header.Value) {
			return true
		}
	}
	return false
}

func (f *filter) isIn(data []byte) bool {
	f.lowered = f.lowered[:0]
	for _, b := range data {
		if b >= utf8.RuneSelf {
			return bytes.Contains(bytes.ToLower(data), f.text)
		}
		if 'A' <= b && b <= 'Z' {
			b += 'a' - 'A'
		}
		f.lowered = append(f.lowered, b)
	}
	return bytes.Contains(f.lowered, f.text)
}

func wholeRecord(ctx context.Context, client *kgo.Client, r *http.Request) (any, error) {
	partitions, err := parsePartition(r.FormValue("partition"))
	offset, offsetErr := strconv.ParseInt(r.FormValue("offset"), 10, 64)
	if err != nil || len(partitions) == 0 || offsetErr != nil {
		return nil, badRequestf("a record is named by its partition and offset, as whole numbers")
	}
	var found *kgo.Record
	wanted := tools.Range{Topic: r.FormValue("topic"), Partitions: partitions, From: tools.AtOffset(offset), Until: tools.AtOffset(offset + 1)}
	err = tools.Read(ctx, client, wanted, func(record *kgo.Record) error {
		found = record
		return nil
	})
	if err == nil && found == nil {
		err = fmt.Errorf("the record at offset %d was %w; retention or compaction may have removed it", offset, tools.ErrNotFound)
	}
	return (*tools.Record)(found), err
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
