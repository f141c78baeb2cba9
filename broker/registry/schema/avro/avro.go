// Package avro is the Avro format. Where the specification leaves room, its stored form and its verdicts
// follow Apache Avro's Java library, because that is what decides in Confluent's registry and clients.
package avro

import (
	"strings"

	"github.com/klamm-io/klamm/broker/registry/schema/internal/document"
	"github.com/klamm-io/klamm/broker/registry/schema/internal/jsontree"
)

// Schema is a parsed Avro schema.
type Schema struct{ root *node }

// kind is a type's name in the specification.
type kind string

const (
	null    kind = "null"
	boolean kind = "boolean"
	integer kind = "int"
	long    kind = "long"
	float   kind = "float"
	double  kind = "double"
	binary  kind = "bytes"
	text    kind = "string"
	record  kind = "record"
	enum    kind = "enum"
	fixed   kind = "fixed"
	array   kind = "array"
	mapping kind = "map"
	union   kind = "union"
)

func (k kind) primitive() bool {
	switch k {
	case null, boolean, integer, long, float, double, binary, text:
		return true
	}
	return false
}

// node is one type. Each use of a name points to the same node, so a recursive type is a cycle.
type node struct {
	kind    kind
	logical logicalType
	// properties are the attributes that mean nothing to Avro's encoding.
	properties []jsontree.Member

	// Only records, enums and fixed types have these. Names and aliases are full names.
	name       string
	aliases    []string
	doc        *jsontree.Value
	referenced bool

	fields  []*field
	isError bool
	symbols []string
	// positions finds a field or symbol by its name.
	positions     map[string]int
	defaultSymbol *jsontree.Value
	sizeBytes     int
	// element is an array's item or a map's value.
	element  *node
	branches []*node
}

type field struct {
	name       string
	node       *node
	doc        *jsontree.Value
	order      string
	aliases    []string
	properties []jsontree.Member
	// declaredDefault need not fit the type, since registries are full of schemas in which it does not.
	declaredDefault *jsontree.Value
	hasDefault      bool
}

// label tells a type from the other branches of a union.
func (n *node) label() string {
	if n.name != "" {
		return n.name
	}
	return string(n.kind)
}

func splitName(full string) (namespace, short string) {
	dot := strings.LastIndexByte(full, '.')
	return full[:max(dot, 0)], full[dot+1:]
}

// Parse reads a schema, which may use every named type of the references.
func Parse(source string, references []document.Reference) (*Schema, error) {
	p := parser{named: map[string]*node{}}
	for _, reference := range references {
		if _, err := p.document(reference.Text); err != nil {
			return nil, reference.Blame(err)
		}
		for _, n := range p.defined {
			n.referenced = true
		}
	}
	root, err := p.document(source)
	if err != nil {
		return nil, err
	}
	return &Schema{root}, nil
}

// Name returns the full name of a named type, and otherwise the type's own.
func (s *Schema) Name() string { return s.root.label() }
