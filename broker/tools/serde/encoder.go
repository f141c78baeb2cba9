package serde

import (
	"cmp"
	"context"
	"encoding/binary"
	"encoding/hex"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/sr"

	"github.com/klamm-io/klamm/broker/registry/schema"
)

// Latest stands for a subject's newest version in the registry's API.
const Latest = -1

// Choice picks a schema, by its id or else by its subject.
type Choice struct {
	ID      int
	Subject string
	// Version is 0 for the latest.
	Version int
	// Message is a Protobuf message's name, or empty for the first.
	Message string
	// InHeader has EncodeRecord name the schema by its GUID in a header. It needs a subject.
	InHeader bool
}

// Encoder writes JSON under one schema.
type Encoder struct {
	schema  schema.Schema
	message string
	prefix  []byte
	// header is nil unless the schema is named there.
	header []byte
}

// Encoder fetches the chosen schema.
func (c *Codec) Encoder(ctx context.Context, choice Choice) (_ *Encoder, err error) {
	stored := sr.SubjectSchema{ID: choice.ID}
	if choice.ID != 0 {
		stored.Schema, err = c.client.SchemaByID(ctx, choice.ID)
	} else {
		stored, err = c.client.SchemaByVersion(ctx, choice.Subject, cmp.Or(choice.Version, Latest))
	}
	if err != nil {
		return nil, err
	}
	e := &Encoder{message: choice.Message, prefix: binary.BigEndian.AppendUint32([]byte{idMarker}, uint32(stored.ID))}
	if e.schema, err = (&resolver{client: c.client}).parse(ctx, stored.Schema); err != nil {
		return nil, fmt.Errorf("schema %d: %w", stored.ID, err)
	}
	if choice.Message != "" && e.schema.Format() != schema.Protobuf {
		return nil, fmt.Errorf("only Protobuf has messages to choose from, and schema %d is %s", stored.ID,
			e.schema.Format())
	}
	if choice.InHeader {
		e.header, err = hex.AppendDecode([]byte{guidMarker}, []byte(strings.ReplaceAll(stored.GUID, "-", "")))
		if err != nil || len(e.header) != 1+guidBytes {
			return nil, errors.New("a header names a schema by its GUID, and the registry has given none")
		}
	}
	return e, nil
}

// Encode returns a key or value that starts with the schema's id.
func (e *Encoder) Encode(json []byte) ([]byte, error) {
	payload, err := e.schema.Encode(json, e.message)
	if err != nil {
		return nil, err
	}
	return slices.Concat(e.prefix, payload), nil
}

// EncodeRecord replaces the JSON in a record's key or value. A null one stays null, so a tombstone stays one.
func (e *Encoder) EncodeRecord(record *kgo.Record, part Part) error {
	data := part.Of(record)
	if *data == nil {
		return nil
	}
	encoded, err := e.Encode(*data)
	if err != nil {
		return err
	}
	// A header from the record's past would name another schema, and readers trust it first.
	record.Headers = slices.DeleteFunc(record.Headers, func(h kgo.RecordHeader) bool { return h.Key == part.header() })
	if *data = encoded; e.header == nil {
		return nil
	}
	payload := encoded[len(e.prefix):]
	*data = payload[e.indexBytes(payload):]
	record.Headers = append(record.Headers,
		kgo.RecordHeader{Key: part.header(), Value: slices.Concat(e.header, payload[:e.indexBytes(payload)])})
	return nil
}

// indexBytes measures the message indexes with which a payload starts: a count, and so many numbers.
func (e *Encoder) indexBytes(payload []byte) int {
	if e.schema.Format() != schema.Protobuf {
		return 0
	}
	count, end := binary.Varint(payload)
	for range count {
		_, size := binary.Varint(payload[end:])
		end += size
	}
	return end
}
