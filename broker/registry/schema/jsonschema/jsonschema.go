// Package jsonschema is the JSON Schema format, in drafts 4, 6, 7, 2019-09 and 2020-12. Without "$schema"
// a schema is in draft 7, as in Confluent's registry.
//
// One compiled form serves validation and the compatibility check. The usual library compiles its
// metaschemas while the program starts, which would slow every broker, so it serves only as the tests' judge.
package jsonschema

import (
	"bytes"
	"encoding/json"
	"errors"
	"math/big"
	"regexp"
	"unicode/utf8"

	"github.com/klamm-io/klamm/broker/registry/schema/internal/document"
	"github.com/klamm-io/klamm/broker/registry/schema/internal/jsontree"
)

// Schema is a parsed JSON Schema.
type Schema struct {
	tree *jsontree.Value
	root *node
}

// node is one schema's constraints, free of the differences between drafts. A nil node allows everything.
type node struct {
	// types are those allowed. The schema false has none.
	types typeSet
	// values is nil unless "enum" or "const" lists them. Its keys are their comparable forms.
	values map[string]*jsontree.Value

	// all must hold too. It has "$ref" and "allOf", and nodes of their own for "anyOf", "oneOf" and "const".
	all []*node
	// choices is set only in such a node.
	choices    []*node
	exactlyOne bool
	// not has schemas of which none may hold.
	not                     []*node
	condition, then, orElse *node

	minimum, maximum *bound
	multipleOf       *big.Rat
	// counts bound the characters, items, properties and contained items.
	counts  [countKinds]countRange
	pattern *pattern

	// prefix is for an array's first items, and rest for the others.
	prefix                 []*node
	rest, unevaluatedItems *node
	contains               *node
	uniqueItems            bool
	// containsEvaluates is true where contained items are not left to "unevaluatedItems".
	containsEvaluates bool

	properties                        map[string]*node
	patternProperties                 []patternProperty
	additional, unevaluatedProperties *node
	propertyNames                     *node
	required                          []string
	// dependents hold for an object that has the property.
	dependents map[string]*node
}

type bound struct {
	value     *big.Rat
	exclusive bool
}

// admits reports whether all within other is within b. Side is 1 for lower bounds, and -1 for upper ones.
func (b *bound) admits(other *bound, side int) bool {
	if b == nil || other == nil {
		return b == nil
	}
	order := side * other.value.Cmp(b.value)
	return order > 0 || order == 0 && (other.exclusive || !b.exclusive)
}

const (
	characters = iota
	items
	members
	contained
	countKinds
)

// countKeywords follow "min" and "max".
var countKeywords = [countKinds]string{"Length", "Items", "Properties", "Contains"}

// countRange has no upper end unless it is capped.
type countRange struct {
	least, most int
	capped      bool
}

func (r countRange) holds(count int) bool { return count >= r.least && (!r.capped || count <= r.most) }

type pattern struct {
	source string
	// compiled is nil for a pattern that needs backtracking, such as a lookahead. What it matches is unknown.
	compiled *regexp.Regexp
	// size is about the number of the compiled program's instructions.
	size int
}

type patternProperty struct {
	*pattern
	node *node
}

// Parse reads a schema, whose "$ref"s may lead into the references by their names or their "$id"s.
func Parse(source string, references []document.Reference) (*Schema, error) {
	c := newCompiler()
	tree, err := c.addDocument("", source)
	if err != nil {
		return nil, err
	}
	for _, reference := range references {
		if _, err := c.addDocument(reference.Name, reference.Text); err != nil {
			return nil, reference.Blame(err)
		}
	}
	root, err := c.compile(tree)
	if err != nil {
		return nil, err
	}
	return &Schema{tree, root}, nil
}

// Name returns the title.
func (s *Schema) Name() string { return s.tree.Get("title").Str() }

// Text returns the schema without white space.
func (s *Schema) Text() string { return string(s.tree.Append(nil, jsontree.AsWritten)) }

// Normalized returns the schema with each object's members sorted.
func (s *Schema) Normalized() string { return string(s.tree.Append(nil, jsontree.Sorted)) }

// Decode shows a payload whether or not it is valid, since producers need not validate.
func (s *Schema) Decode(payload []byte) ([]byte, error) {
	if !utf8.Valid(payload) {
		return nil, errors.New("the payload is not UTF-8")
	}
	var compact bytes.Buffer
	if err := json.Compact(&compact, payload); err != nil {
		return nil, err
	}
	return compact.Bytes(), nil
}

// Encode validates a value. It takes "format" for a note, as the drafts allow.
func (s *Schema) Encode(json []byte, _ string) ([]byte, error) {
	value, err := jsontree.Parse(string(json))
	if err != nil {
		return nil, err
	}
	v := validator{steps: document.Allowance(len(json))}
	if err = v.validate(s.root, value, nil); v.steps < 0 {
		return nil, errTooManySteps
	}
	if err != nil {
		return nil, err
	}
	return value.Append(nil, jsontree.AsWritten), nil
}
