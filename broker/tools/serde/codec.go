package serde

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/sr"

	"github.com/klamm-io/klamm/broker/registry/schema"
)

const (
	// The cache starts anew when it reaches one of these.
	maxCachedSchemas   = 10_000
	maxCachedTextBytes = 32 << 20
	// faultLifetime keeps bytes that only look like an id from costing a request each, and lets a late schema be found.
	faultLifetime = 30 * time.Second
)

// Codec fetches and keeps the schemas of one registry. Goroutines may share it.
type Codec struct {
	client *sr.Client
	mu     struct {
		sync.Mutex
		schemas   map[schemaName]cached
		textBytes int
	}
}

type cached struct {
	schema schema.Schema
	fault  error
	at     time.Time
}

// New returns a Codec that asks client.
func New(client *sr.Client) *Codec { return &Codec{client: client} }

// IsNotFound reports whether the registry has answered that it lacks something.
func IsNotFound(err error) bool {
	refusal, ok := errors.AsType[*sr.ResponseError](err)
	// A server that is no registry also answers 404, but without a code of this range.
	return ok && refusal.StatusCode == http.StatusNotFound && refusal.ErrorCode/100 == http.StatusNotFound
}

// unusableError is a schema that the registry holds, and that we cannot parse.
type unusableError struct{ error }

func (c *Codec) schemaNamed(ctx context.Context, name schemaName) (schema.Schema, error) {
	c.mu.Lock()
	entry, found := c.mu.schemas[name]
	c.mu.Unlock()
	if found && (entry.fault == nil || time.Since(entry.at) < faultLifetime) {
		return entry.schema, entry.fault
	}
	r := resolver{client: c.client}
	parsed, err := r.fetch(ctx, name)
	if _, unusable := errors.AsType[unusableError](err); unusable || IsNotFound(err) {
		err = fmt.Errorf("%w with %v: %v", ErrUndecodable, name, err) //nolint:errorlint // It is no trouble with the registry.
	} else if err != nil {
		return nil, err
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.mu.schemas == nil || len(c.mu.schemas) >= maxCachedSchemas || c.mu.textBytes >= maxCachedTextBytes {
		c.mu.schemas, c.mu.textBytes = map[schemaName]cached{}, 0
	}
	c.mu.schemas[name] = cached{parsed, err, time.Now()}
	c.mu.textBytes += r.textBytes
	return parsed, err
}

// resolver fetches one schema with its references. It asks for each name once, which also ends a circle.
type resolver struct {
	client    *sr.Client
	sources   map[string]*schema.Source
	textBytes int
}

func (r *resolver) fetch(ctx context.Context, name schemaName) (_ schema.Schema, err error) {
	var stored sr.SubjectSchema
	if name.guid != "" {
		stored, err = r.client.SchemaByGUID(ctx, name.guid)
	} else {
		stored.Schema, err = r.client.SchemaByID(ctx, name.id)
	}
	if err != nil {
		return nil, err
	}
	return r.parse(ctx, stored.Schema)
}

func (r *resolver) parse(ctx context.Context, stored sr.Schema) (schema.Schema, error) {
	var source schema.Source
	r.sources = map[string]*schema.Source{}
	// Old records may need a reference that has been deleted since.
	if err := r.resolve(sr.WithParams(ctx, sr.ShowDeleted), stored, &source); err != nil {
		return nil, err
	}
	parsed, err := schema.Parse(source)
	if err != nil {
		return nil, unusableError{err}
	}
	return parsed, nil
}

func (r *resolver) resolve(ctx context.Context, stored sr.Schema, source *schema.Source) error {
	source.Format, source.Text = schema.Format(stored.Type.String()), stored.Schema
	if r.textBytes += len(stored.Schema); r.textBytes > schema.MaxTotalBytes || len(r.sources) > schema.MaxReferences {
		return unusableError{errors.New("the schema's references are too many or too large")}
	}
	for _, reference := range stored.References {
		if r.sources[reference.Name] == nil {
			r.sources[reference.Name] = new(schema.Source)
			referred, err := r.client.SchemaByVersion(ctx, reference.Subject, reference.Version)
			if err != nil {
				return fmt.Errorf("reference %q: %w", reference.Name, err)
			}
			if err := r.resolve(ctx, referred.Schema, r.sources[reference.Name]); err != nil {
				return err
			}
		}
		source.References = append(source.References, schema.Reference{Name: reference.Name,
			Source: r.sources[reference.Name]})
	}
	return nil
}
