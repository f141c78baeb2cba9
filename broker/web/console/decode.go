package console

import (
	"context"

	"github.com/twmb/franz-go/pkg/kgo"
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

// decodeFunc returns nil for a part that names no schema.
type decodeFunc func(*kgo.Record) (key, value *decoded)

func (c *console) decoder(context.Context) decodeFunc {
	return func(*kgo.Record) (key, value *decoded) { return nil, nil }
}
