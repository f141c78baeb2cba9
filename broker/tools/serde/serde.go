// Package serde turns records that name a schema into JSON and back, with the schemas of any registry that
// has Confluent's API.
//
// A record names its schema in one of two ways:
//
//	prefix:  0x00, id (4 bytes), [message indexes], data
//	header:  __value_schema_id or __key_schema_id = 0x01, GUID (16 bytes), [message indexes]
//
// Only Protobuf has message indexes. A header may also hold an id, as the prefix does.
package serde

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"slices"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/klamm-io/klamm/broker/registry/schema"
)

// Part is a record's key or value.
type Part string

// The parts.
const (
	Key   Part = "key"
	Value Part = "value"
)

// Of returns the place of this part in a record.
func (p Part) Of(record *kgo.Record) *[]byte {
	if p == Key {
		return &record.Key
	}
	return &record.Value
}

func (p Part) header() string { return "__" + string(p) + "_schema_id" }

// Subject returns the subject under which clients keep a topic's schemas by default.
func Subject(topic string, part Part) string { return topic + "-" + string(part) }

const (
	idMarker, idBytes     = 0, 4
	guidMarker, guidBytes = 1, 16
)

var (
	// ErrPlain means that the bytes name no schema.
	ErrPlain = errors.New("no schema is named")
	// ErrUndecodable matches a fault of one record: its schema is unknown or unusable, or its bytes do not fit.
	// Any other error is trouble with the registry.
	ErrUndecodable = errors.New("cannot be decoded")
)

// Decoded is a key or value as JSON.
type Decoded struct {
	JSON []byte
	// ID is 0 if the record gave a GUID, and GUID is empty if it gave an id.
	ID     int
	GUID   string
	Format schema.Format
	// Name is that of the schema's type, if it has one.
	Name string
}

// schemaName is how a record names its schema.
type schemaName struct {
	id   int
	guid string
}

func (n schemaName) String() string {
	if n.guid != "" {
		return "schema " + n.guid
	}
	return fmt.Sprint("schema ", n.id)
}

// cutID leaves out id 0, which no registry gives, and with which most 8-byte numbers start.
func cutID(data []byte) (name schemaName, rest []byte, ok bool) {
	if len(data) <= idBytes || data[0] != idMarker {
		return name, nil, false
	}
	name.id = int(int32(binary.BigEndian.Uint32(data[1:])))
	return name, data[1+idBytes:], name.id > 0
}

func cutGUID(data []byte) (name schemaName, rest []byte, ok bool) {
	if len(data) <= guidBytes || data[0] != guidMarker {
		return cutID(data)
	}
	g := data[1:]
	name.guid = fmt.Sprintf("%x-%x-%x-%x-%x", g[:4], g[4:6], g[6:8], g[8:10], g[10:guidBytes])
	return name, g[guidBytes:], true
}

func unframe(record *kgo.Record, part Part) (name schemaName, payload []byte, ok bool) {
	data := *part.Of(record)
	for _, header := range slices.Backward(record.Headers) {
		if header.Key == part.header() && data != nil {
			name, indexes, ok := cutGUID(header.Value)
			return name, slices.Concat(indexes, data), ok
		}
	}
	return cutID(data)
}

// Decode returns a record's key or value as JSON, under the schema with which it was written.
func (c *Codec) Decode(ctx context.Context, record *kgo.Record, part Part) (Decoded, error) {
	name, payload, ok := unframe(record, part)
	if !ok {
		return Decoded{}, ErrPlain
	}
	decoded := Decoded{ID: name.id, GUID: name.guid}
	writer, err := c.schemaNamed(ctx, name)
	if err != nil {
		return decoded, err
	}
	decoded.Format, decoded.Name = writer.Format(), writer.Name()
	if decoded.JSON, err = writer.Decode(payload); err != nil {
		return decoded, fmt.Errorf("%w with %v: %w", ErrUndecodable, name, err)
	}
	return decoded, nil
}
