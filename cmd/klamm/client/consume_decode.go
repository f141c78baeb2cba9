package client

import (
	"errors"
	"fmt"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/klamm-io/klamm/broker/tools"
	"github.com/klamm-io/klamm/broker/tools/serde"
)

// recordDecoder makes records readable for consume. One that it cannot decode stays as it is stored.
type recordDecoder struct {
	session *session
	codec   *serde.Codec
	// parts are those that will be printed.
	parts  []serde.Part
	failed map[serde.Part]int
}

// newDecoder returns nil without --registry.
func (f *consumeFlags) newDecoder(s *session) (*recordDecoder, error) {
	if f.registry.urls == "" {
		return nil, f.registry.needed(s)
	}
	client, err := f.registry.open(s)
	d := &recordDecoder{s, serde.New(client), []serde.Part{serde.Value}, map[serde.Part]int{}}
	if f.json || f.details || f.keys.keyed {
		d.parts = []serde.Part{serde.Key, serde.Value}
	}
	return d, err
}

// decode returns the JSON of the key and of the value, or nil for each that has none.
func (d *recordDecoder) decode(record *kgo.Record) (decoded tools.Decoded, err error) {
	if d == nil {
		return decoded, nil
	}
	for _, part := range d.parts {
		switch result, err := d.codec.Decode(d.session.ctx, record, part); {
		case err == nil && part == serde.Key:
			decoded.Key = result.JSON
		case err == nil:
			decoded.Value = result.JSON
		case errors.Is(err, serde.ErrUndecodable):
			if d.failed[part]++; d.failed[part] == 1 {
				d.session.note("Warning: the %s at %d@%d %v.", part, record.Partition, record.Offset, err)
			}
		case !errors.Is(err, serde.ErrPlain):
			return decoded, registryError(err)
		}
	}
	return decoded, nil
}

// outcome fails for values alone, since a key that is a plain number may well look like an id.
func (d *recordDecoder) outcome() error {
	if d == nil || d.failed[serde.Value] == 0 {
		return nil
	}
	return fmt.Errorf("%s could not be decoded, and came out as stored", tools.Plural(d.failed[serde.Value], "value"))
}
