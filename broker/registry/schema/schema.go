// Package schema parses Avro, Protobuf and JSON Schema, judges whether one schema reads what another
// wrote, and turns payloads into JSON and back. It reads neither the network nor the disk: a schema
// can use only the references that come with it.
package schema

import (
	"cmp"
	"fmt"

	"github.com/klamm-io/klamm/broker/registry/schema/avro"
	"github.com/klamm-io/klamm/broker/registry/schema/internal/document"
	"github.com/klamm-io/klamm/broker/registry/schema/internal/verdict"
	"github.com/klamm-io/klamm/broker/registry/schema/jsonschema"
	"github.com/klamm-io/klamm/broker/registry/schema/protobuf"
)

// Format is a schema language, named as in the registry's API.
type Format string

// The formats.
const (
	Avro     Format = "AVRO"
	Protobuf Format = "PROTOBUF"
	JSON     Format = "JSON"
)

// Source is a schema as a user gives it. Without a format it is Avro.
type Source struct {
	Format     Format
	Text       string
	References []Reference
}

// Reference is a schema that another may use: an Avro type, a Protobuf import or the target of a $ref.
type Reference struct {
	Name   string
	Source *Source
}

// Incompatibility is one reason why a schema cannot read what another wrote.
type Incompatibility = verdict.Incompatibility

// Schema is a parsed schema. It never changes, so goroutines may share it.
type Schema interface {
	Format() Format
	// CanRead returns why this schema cannot read all that may be written under writer, or nothing.
	CanRead(writer Schema) []Incompatibility
	// Serialized is Protobuf's file descriptor in base64. For the other formats it is Text.
	Serialized() string
	content
}

// content is what every format's package offers alike.
type content interface {
	// Name is the full name of the Avro type or the first Protobuf message, or the JSON Schema's title.
	Name() string
	// Text is the stored form. Sources that differ only in layout and comments share it.
	Text() string
	// Normalized is also free of every order that has no meaning.
	Normalized() string
	// Decode turns a payload into one line of JSON. A Protobuf payload starts with its message indexes.
	Decode(payload []byte) (json []byte, err error)
	// Encode is the reverse. Only Protobuf heeds message, and takes its first one by default.
	Encode(json []byte, message string) (payload []byte, err error)
}

// Parse checks a source and its references.
func Parse(source Source) (Schema, error) {
	format := cmp.Or(source.Format, Avro)
	references, err := flatten(&source)
	if err != nil {
		return nil, err
	}
	switch format {
	case Avro:
		return parseAs(format, avro.Parse, source.Text, references)
	case Protobuf:
		return parseAs(format, protobuf.Parse, source.Text, references)
	case JSON:
		return parseAs(format, jsonschema.Parse, source.Text, references)
	}
	return nil, fmt.Errorf("there is no schema type %.40q; choose AVRO, PROTOBUF or JSON", format)
}

// reader is a format's own schema type.
type reader[S any] interface {
	content
	CanRead(writer S) []Incompatibility
}

type parsed[S reader[S]] struct {
	content
	format Format
	own    S
}

func parseAs[S reader[S]](
	format Format, parse func(string, []document.Reference) (S, error), text string, references []document.Reference,
) (Schema, error) {
	own, err := parse(text, references)
	if err != nil {
		return nil, err
	}
	// Either form may be stored, and must then parse again.
	if size := max(len(own.Text()), len(own.Normalized())); size > MaxTextBytes {
		return nil, fmt.Errorf("written out, the schema has %d bytes, which is over the limit of %d", size,
			MaxTextBytes)
	}
	return parsed[S]{own, format, own}, nil
}

func (p parsed[S]) Format() Format { return p.format }

func (p parsed[S]) Serialized() string {
	if file, ok := p.content.(*protobuf.Schema); ok {
		return file.Serialized()
	}
	return p.Text()
}

func (p parsed[S]) CanRead(writer Schema) []Incompatibility {
	if same, ok := writer.(parsed[S]); ok {
		return p.own.CanRead(same.own)
	}
	return verdict.Of("SCHEMA_TYPE_CHANGED", "", "the reader is %s and the writer is %s", p.format, writer.Format())
}
