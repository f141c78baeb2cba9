package catalog

import (
	"fmt"
	"sync"

	"github.com/klamm-io/klamm/broker/registry/schema"
)

// maxCachedTextBytes bounds the texts, references included, of the schemas that are kept parsed.
const maxCachedTextBytes = 4 << 20

// parsedCache spares a check of compatibility from parsing a subject's history each time.
type parsedCache struct {
	mu        sync.Mutex // guards all below
	schemas   map[*Version]schema.Schema
	textBytes int
}

func (p *parsedCache) get(v *Version) schema.Schema {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.schemas[v]
}

func (p *parsedCache) put(v *Version, parsed schema.Schema, textBytes int) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.textBytes += textBytes; p.schemas == nil || p.textBytes > maxCachedTextBytes {
		p.schemas, p.textBytes = map[*Version]schema.Schema{}, textBytes
	}
	p.schemas[v] = parsed
}

func (p *parsedCache) clear() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.schemas, p.textBytes = nil, 0
}

// Parse returns a stored version as a schema. Nothing is parsed as the log is loaded.
func (c *Catalog) Parse(v *Version) (schema.Schema, error) {
	if parsed := c.parsed.get(v); parsed != nil {
		return parsed, nil
	}
	parsed, textBytes, err := c.parse(v.Subject, &v.Content)
	if err != nil {
		return nil, Errorf(InvalidSchema, "Version %d of '%s' is stored, but is not valid: %v", v.Number, v.Subject, err)
	}
	c.parsed.put(v, parsed, textBytes)
	return parsed, nil
}

func (c *Catalog) parse(s Subject, content *Content) (parsed schema.Schema, textBytes int, err error) {
	r := resolver{catalog: c, sources: map[*Version]*schema.Source{}}
	source, err := r.source(s, content, 0)
	if err != nil {
		return nil, 0, err
	}
	parsed, err = schema.Parse(*source)
	return parsed, r.textBytes, err
}

// resolver gathers the versions that a schema refers to, each once.
type resolver struct {
	catalog   *Catalog
	sources   map[*Version]*schema.Source
	textBytes int
}

func (r *resolver) source(s Subject, content *Content, depth int) (*schema.Source, error) {
	if depth > schema.MaxReferenceDepth { // which also ends a circle in a log that was imported
		return nil, fmt.Errorf("its references go more than %d deep", schema.MaxReferenceDepth)
	}
	r.textBytes += len(content.Text)
	source := &schema.Source{Format: content.Format, Text: content.Text}
	for _, reference := range content.References {
		target := reference.from(s)
		v, err := r.catalog.Version(target.subject, target.number, WithDeleted)
		if err != nil {
			return nil, errNoReference(reference)
		}
		if r.sources[v] == nil {
			if r.sources[v], err = r.source(v.Subject, &v.Content, depth+1); err != nil {
				return nil, err
			}
		}
		source.References = append(source.References, schema.Reference{Name: reference.Name, Source: r.sources[v]})
	}
	return source, nil
}

func errNoReference(r Reference) error {
	return fmt.Errorf("the reference %.100q is to version %d of the subject %.100q, which does not exist",
		r.Name, r.Version, r.Subject)
}
