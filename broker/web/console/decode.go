package console

import (
	"context"
	"errors"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/klamm-io/klamm/broker/tools/serde"
)

// decoded is a key or value that names a schema: its JSON, or why it has none.
type decoded struct {
	JSON    string `json:"json"`
	ID      int    `json:"id"`
	Format  string `json:"format"`
	Name    string `json:"name"`
	Problem string `json:"problem,omitempty"`
}

func (d *decoded) start(limit int) *decoded {
	if d == nil || len(d.JSON) <= limit {
		return d
	}
	cut := *d
	cut.JSON = string(startOf([]byte(d.JSON[:limit+1]), limit))
	return &cut
}

// readable returns what a person sees of a key or value.
func (d *decoded) readable(raw []byte) []byte {
	if d == nil || d.Problem != "" {
		return raw
	}
	return []byte(d.JSON)
}

// decoder serves one request. Schemas are not kept for longer, since a registry
// that has been reset gives their ids to others.
type decoder struct {
	ctx   context.Context
	codec *serde.Codec // nil without a registry
	// trouble is the registry's first failure, after which it is not asked again.
	trouble error
}

func (c *console) newDecoder(ctx context.Context) *decoder {
	if c.Schemas == nil {
		return &decoder{}
	}
	return &decoder{ctx: ctx, codec: serde.New(c.Schemas)}
}

// decode returns nil for a part that names no schema.
func (d *decoder) decode(r *kgo.Record) (key, value *decoded) {
	if d.codec == nil {
		return nil, nil
	}
	return d.decodePart(r, serde.Key), d.decodePart(r, serde.Value)
}

func (d *decoder) decodePart(r *kgo.Record, part serde.Part) *decoded {
	found, err := d.codec.Decode(d.ctx, r, part)
	result := &decoded{JSON: string(found.JSON), ID: found.ID, Format: string(found.Format), Name: found.Name}
	switch {
	case errors.Is(err, serde.ErrPlain):
		return nil
	case errors.Is(err, serde.ErrUndecodable):
		result.JSON, result.Problem = "", err.Error()
	case err != nil:
		if d.trouble == nil {
			ended, end := context.WithCancel(d.ctx)
			end()
			d.ctx, d.trouble = ended, registryError(err)
		}
		result.Problem = d.trouble.Error()
	}
	return result
}
