package client

import (
	"cmp"
	"fmt"

	"github.com/spf13/cobra"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/klamm-io/klamm/broker/tools/serde"
)

// recordEncoder turns the JSON that produce reads into the form of a registry's schemas.
type recordEncoder struct {
	registry               registryFlags
	keyChoice, valueChoice serde.Choice
	inHeader               bool
	// key and value are nil for a part that is written as it is.
	key, value *serde.Encoder
}

func (e *recordEncoder) define(command *cobra.Command) {
	e.registry.define(command, "each value is JSON; encode it with its schema from the registry at `URL`")
	flags := command.Flags()
	choose := func(choice *serde.Choice) func(string) error {
		return func(text string) error {
			choice.Subject, choice.Version = splitVersion(text)
			return notEmpty(text)
		}
	}
	flags.Func("schema", "encode values with `SUBJECT[@VERSION]` (default: the latest of TOPIC-value)", choose(&e.valueChoice))
	flags.Func("key-schema", "encode keys with `SUBJECT[@VERSION]` (default: the latest of TOPIC-key, if there is one)", choose(&e.keyChoice))
	flags.StringVar(&e.valueChoice.Message, "message", "", "values are the Protobuf message `NAME` (default: the schema's first)")
	flags.BoolVar(&e.inHeader, "schema-header", false, "name the schema by its GUID in a header, not by an id before the data")
}

// open comes before the topic is created, so that a missing schema leaves nothing behind.
func (e *recordEncoder) open(s *session, keyed bool) error {
	if e.registry.urls == "" {
		return e.registry.needed(s, "schema", "key-schema", "message", "schema-header")
	}
	client, err := e.registry.open(s)
	if err != nil {
		return err
	}
	encoder := func(choice serde.Choice, part serde.Part) (*serde.Encoder, error) {
		choice.Subject, choice.InHeader = cmp.Or(choice.Subject, serde.Subject(s.args[0], part)), e.inHeader
		return serde.New(client).Encoder(s.ctx, choice)
	}
	if e.value, err = encoder(e.valueChoice, serde.Value); serde.IsNotFound(err) {
		return NotFound(fmt.Errorf("no schema for the values; klamm schema add registers one, and --schema picks another (%w)", err))
	}
	if err != nil || !keyed {
		return registryError(err)
	}
	if e.key, err = encoder(e.keyChoice, serde.Key); serde.IsNotFound(err) && e.keyChoice.Subject == "" {
		return nil
	}
	return registryError(err)
}

func (e *recordEncoder) encode(record *kgo.Record) error {
	if e.key != nil {
		if err := e.key.EncodeRecord(record, serde.Key); err != nil {
			return fmt.Errorf("the key does not fit its schema: %w", err)
		}
	}
	if e.value != nil {
		if err := e.value.EncodeRecord(record, serde.Value); err != nil {
			return fmt.Errorf("the value does not fit its schema: %w", err)
		}
	}
	return nil
}
