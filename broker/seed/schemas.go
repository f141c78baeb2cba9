package seed

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
)

// Schema is one version of a subject. The registry judges it, since this package knows no format.
type Schema struct {
	Subject       string
	Format        string // as the registry's API names it
	Text          string
	Compatibility string // empty leaves the subject's level alone
	References    []SchemaReference
	origin        string
}

// SchemaReference is to the latest version if it has none.
type SchemaReference struct {
	Name, Subject string
	Version       int32
}

// Registered is a schema that the registry has.
type Registered struct {
	Version int32
	// Encode turns JSON into a key or value, with the schema's id in front.
	Encode func(json []byte, message string) ([]byte, error)
}

// ErrRegistryAway, from a Register, lets the start go on, unless there are records to encode.
var ErrRegistryAway = errors.New("the schemas that are stored cannot be reached")

// Register adds a schema unless its subject has it.
type Register func(context.Context, Schema) (Registered, error)

// encoding says how a topic's keys or values are written. Without a subject they are left as they are.
type encoding struct{ subject, message string }

var formatsByExtension = map[string]string{".proto": "PROTOBUF", ".json": "JSON"}

func (r *reader) schema(n *yaml.Node) Schema {
	fields := r.fields(n, "a schema", "subject", "type", "schema", "file", "compatibility", "references")
	s := Schema{Subject: r.required(n, fields, "subject"), origin: r.origin(n)}
	switch inline, file := fields["schema"], fields["file"]; {
	case (inline == nil) == (file == nil):
		r.fail(n, "a schema needs either schema or file")
	case file != nil:
		s.Text, s.Format = r.schemaFile(file), formatsByExtension[filepath.Ext(file.Value)]
	default:
		s.Text = string(r.payload(inline, "schema"))
	}
	if given := fields["type"]; given != nil {
		if s.Format = strings.ToUpper(r.text(given, "type")); !slices.Contains([]string{"AVRO", "PROTOBUF", "JSON"}, s.Format) {
			r.fail(given, "the type of a schema is avro, protobuf or json")
		}
	}
	if given := fields["compatibility"]; given != nil {
		s.Compatibility = r.text(given, "compatibility")
	}
	for item := range r.items(fields["references"], "references") {
		fields := r.fields(item, "a reference", "name", "subject", "version")
		s.References = append(s.References, SchemaReference{
			Name: r.required(item, fields, "name"), Subject: r.required(item, fields, "subject"),
			Version: int32(r.number(fields["version"], "version", 1, math.MaxInt32)),
		})
	}
	return s
}

// schemaFile takes a relative path from the seed file's folder.
func (r *reader) schemaFile(n *yaml.Node) string {
	path := r.text(n, "file")
	if !filepath.IsAbs(path) {
		path = filepath.Join(filepath.Dir(r.path), path)
	}
	file, err := os.Open(path)
	if err != nil {
		r.fail(n, "%v", err)
		return ""
	}
	defer func() { _ = file.Close() }()
	text, err := io.ReadAll(io.LimitReader(file, maxFileBytes)) // far past the registry's own limit
	if err != nil {
		r.fail(n, "%v", err)
	}
	return string(text)
}

// encoding reads the fields of a topic for its "key" or its "value".
func (r *reader) encoding(fields map[string]*yaml.Node, part string, declared []Schema) (e encoding) {
	subject, message := fields[part+"_schema"], fields[part+"_message"]
	if subject != nil {
		e.subject = r.text(subject, part+"_schema")
		if !slices.ContainsFunc(declared, func(s Schema) bool { return s.Subject == e.subject }) {
			r.fail(subject, "the subject %.100q is not among this file's schemas", e.subject)
		}
	}
	if message != nil {
		if e.message = r.text(message, part+"_message"); subject == nil {
			r.fail(message, "%s_message needs %[1]s_schema", part)
		}
	}
	return e
}

// toEncode returns a record's key or value as JSON, or nil if it is null or given as bytes.
func (r *reader) toEncode(n *yaml.Node, e encoding) []byte {
	if e.subject == "" || n == nil || isNull(n) || n.Tag == "!!binary" {
		return nil
	}
	return r.appendJSON(nil, n, 0)
}

// WithSchemas registers the file's schemas in order, and returns the file with its records
// encoded, each in the last version that the file gives its subject. It must come before Apply.
func (f *File) WithSchemas(ctx context.Context, register Register) (*File, error) {
	encoded := *f
	encoded.topics = slices.Clone(f.topics)
	bySubject := map[string]Registered{}
	for _, s := range f.schemas {
		s.References = slices.Clone(s.References)
		for i, reference := range s.References { // so that a version which a client adds changes nothing here
			s.References[i].Version = cmp.Or(reference.Version, bySubject[reference.Subject].Version)
		}
		registered, err := register(ctx, s)
		if errors.Is(err, ErrRegistryAway) {
			return f, nil
		} else if err != nil {
			return nil, fmt.Errorf("%s: cannot register a schema for %.100q: %w", s.origin, s.Subject, err)
		}
		bySubject[s.Subject] = registered
	}
	for i := range encoded.topics {
		if err := encoded.topics[i].encode(bySubject); err != nil {
			return nil, err
		}
	}
	return &encoded, nil
}

func (t *topic) awaitsEncoding() bool { return t.keys.subject != "" || t.values.subject != "" }

func (t *topic) encode(bySubject map[string]Registered) error {
	t.records = slices.Clone(t.records)
	for i := range t.records {
		first := &t.records[i]
		replace := func(part *[]byte, json []byte, e encoding) (err error) {
			if json == nil {
				return nil
			}
			if *part, err = bySubject[e.subject].Encode(json, e.message); err != nil {
				return fmt.Errorf("%s: the record at line %d does not fit %q: %w", t.Origin, first.line, e.subject, err)
			}
			return nil
		}
		err := cmp.Or(replace(&first.key, first.keyJSON, t.keys), replace(&first.value, first.valueJSON, t.values))
		if err != nil {
			return err
		}
	}
	t.keys, t.values = encoding{}, encoding{}
	return nil
}
