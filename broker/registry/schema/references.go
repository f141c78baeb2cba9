package schema

import (
	"cmp"
	"fmt"

	"github.com/klamm-io/klamm/broker/registry/schema/internal/document"
)

// Parse refuses a source past these limits before it reads any text.
const (
	// MaxTextBytes is for each schema, and MaxTotalBytes for a schema with all that it refers to.
	MaxTextBytes  = 2 << 20
	MaxTotalBytes = 16 << 20
	// MaxReferences counts the references of references too.
	MaxReferences     = 1000
	MaxReferenceDepth = 100
)

// flattener lists references so that each comes after its own. The first of a name stands for all of that name.
type flattener struct {
	format     Format
	list       []document.Reference
	seen       map[string]bool
	totalBytes int
}

func flatten(source *Source) ([]document.Reference, error) {
	f := flattener{format: cmp.Or(source.Format, Avro), seen: map[string]bool{}}
	err := f.visit(source, 0)
	return f.list, err
}

func (f *flattener) visit(source *Source, depth int) error {
	f.totalBytes += len(source.Text)
	switch {
	case len(source.Text) > MaxTextBytes:
		return fmt.Errorf("a schema of %d bytes is over the limit of %d", len(source.Text), MaxTextBytes)
	case f.totalBytes > MaxTotalBytes:
		return fmt.Errorf("the schema and its references are over the limit of %d bytes", MaxTotalBytes)
	case len(f.seen) > MaxReferences:
		return fmt.Errorf("the schema has more than the limit of %d references", MaxReferences)
	case depth > MaxReferenceDepth:
		return fmt.Errorf("the references go deeper than the limit of %d levels", MaxReferenceDepth)
	}
	for _, reference := range source.References {
		if f.seen[reference.Name] {
			continue
		}
		f.seen[reference.Name] = true
		if reference.Source == nil {
			return fmt.Errorf("reference %.200q has no schema", reference.Name)
		}
		if format := cmp.Or(reference.Source.Format, Avro); format != f.format {
			return fmt.Errorf("reference %.200q is %s, and the schema is %s", reference.Name, format, f.format)
		}
		if err := f.visit(reference.Source, depth+1); err != nil {
			return err
		}
		f.list = append(f.list, document.Reference{Name: reference.Name, Text: reference.Source.Text})
	}
	return nil
}
