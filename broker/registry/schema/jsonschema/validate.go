package jsonschema

import (
	"errors"
	"fmt"
	"maps"
	"math/big"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/klamm-io/klamm/broker/registry/schema/internal/document"
	"github.com/klamm-io/klamm/broker/registry/schema/internal/jsontree"
)

var errTooManySteps = errors.New("the value takes too many steps to validate")

type validator struct {
	// steps are those left. Once they are below zero, no result means anything.
	steps int
	// unsure is set when a result rests on a pattern that could not be run, and was taken to pass.
	unsure bool
}

// evaluated has the positions of the items or members that some keyword has looked at. It is nil unless an
// "unevaluated" keyword is waiting for it.
type evaluated map[int]bool

func (e evaluated) mark(position int) {
	if e != nil {
		e[position] = true
	}
}

func (v *validator) validate(n *node, value *jsontree.Value, outer evaluated) error {
	if n == nil {
		return nil
	}
	if v.steps -= 1 + len(value.Items) + len(value.Members) + len(value.Text)/16; v.steps < 0 {
		return errTooManySteps
	}
	var seen evaluated
	if outer != nil || n.unevaluatedItems != nil || n.unevaluatedProperties != nil {
		seen = evaluated{}
	}
	if err := v.identity(n, value); err != nil {
		return err
	}
	if err := v.combinations(n, value, seen); err != nil {
		return err
	}
	var err error
	switch value.Kind() {
	case jsontree.Number:
		err = validateNumber(n, value)
	case jsontree.String:
		err = v.string(n, value)
	case jsontree.Array:
		err = v.array(n, value, seen)
	case jsontree.Object:
		err = v.object(n, value, seen)
	}
	if err == nil && outer != nil {
		maps.Copy(outer, seen)
	}
	return err
}

// typeError is a value of quite another type. Its text is made late, since choices discard most.
type typeError struct {
	expected typeSet
	given    *jsontree.Value
}

func (e typeError) Error() string {
	if e.expected == 0 {
		return "the schema allows nothing here"
	}
	return fmt.Sprintf("expected %v, not %s", e.expected, e.given.Brief())
}

func (v *validator) key(value *jsontree.Value) string {
	key := keyOf(value)
	v.steps -= len(key) / 4
	return key
}

func (v *validator) identity(n *node, value *jsontree.Value) error {
	if n.types&typeOf(value) == 0 {
		return typeError{n.types, value}
	}
	if n.values != nil && n.values[v.key(value)] == nil {
		return unlistedError{n.values, value}
	}
	return nil
}

// unlistedError is a value that "enum" or "const" lacks. Its text is made late too.
type unlistedError struct {
	listed map[string]*jsontree.Value
	given  *jsontree.Value
}

func (e unlistedError) Error() string {
	var listed []string
	for _, value := range e.listed {
		listed = append(listed, value.Brief())
	}
	slices.Sort(listed)
	return fmt.Sprintf("%s is none of %.200s", e.given.Brief(), strings.Join(listed, ", "))
}

func (v *validator) combinations(n *node, value *jsontree.Value, seen evaluated) error {
	for _, part := range n.all {
		if err := v.validate(part, value, seen); err != nil {
			return err
		}
	}
	for _, excluded := range n.not {
		if v.validate(excluded, value, nil) == nil {
			return errors.New(`the value is what "not" excludes`)
		}
	}
	if n.choices != nil {
		return v.choices(n, value, seen)
	}
	if n.condition == nil {
		return nil
	}
	if v.validate(n.condition, value, seen) == nil {
		return v.validate(n.then, value, seen)
	}
	return v.validate(n.orElse, value, seen)
}

func (v *validator) choices(n *node, value *jsontree.Value, seen evaluated) error {
	var closest error
	var expected typeSet
	fitting := 0
	for _, choice := range n.choices {
		err := v.validate(choice, value, seen)
		switch far, ok := err.(typeError); { //nolint:errorlint // A mismatch further in is wrapped, and is the one to report.
		case err == nil && !n.exactlyOne && seen == nil:
			return nil
		case err == nil:
			fitting++
		case ok:
			expected |= far.expected
		case closest == nil:
			closest = err
		}
	}
	switch {
	case fitting > 1 && n.exactlyOne:
		return fmt.Errorf(`the value fits %d of the choices in "oneOf"`, fitting)
	case fitting > 0:
		return nil
	case closest != nil:
		return closest
	}
	return typeError{expected, value}
}

func validateNumber(n *node, value *jsontree.Value) error {
	if n.minimum == nil && n.maximum == nil && n.multipleOf == nil {
		return nil
	}
	switch point := (&bound{value: value.Rat()}); {
	case point.value == nil:
		return fmt.Errorf("the number has more than the limit of %d digits", jsontree.MaxDigits)
	case !n.minimum.admits(point, 1):
		return fmt.Errorf("%s is not %s", value.Brief(), n.minimum.describe(1))
	case !n.maximum.admits(point, -1):
		return fmt.Errorf("%s is not %s", value.Brief(), n.maximum.describe(-1))
	case n.multipleOf != nil && !divides(n.multipleOf, point.value):
		return fmt.Errorf("%s is no multiple of %s", value.Brief(), decimal(n.multipleOf))
	}
	return nil
}

func divides(divisor, number *big.Rat) bool { return new(big.Rat).Quo(number, divisor).IsInt() }

func decimal(number *big.Rat) string {
	digits, _ := number.FloatPrec()
	return fmt.Sprintf("%.60s", number.FloatString(digits))
}

func (b *bound) describe(side int) string {
	switch {
	case b == nil:
		return "unbounded"
	case b.exclusive && side > 0:
		return "above " + decimal(b.value)
	case b.exclusive:
		return "below " + decimal(b.value)
	case side > 0:
		return "at least " + decimal(b.value)
	}
	return "at most " + decimal(b.value)
}

func validateCount(n *node, kind, count int) error {
	switch r := n.counts[kind]; {
	case r.holds(count):
		return nil
	case count < r.least:
		return fmt.Errorf(`"min%s" is %d, and the value has %d`, countKeywords[kind], r.least, count)
	default:
		return fmt.Errorf(`"max%s" is %d, and the value has %d`, countKeywords[kind], r.most, count)
	}
}

// match reports whether a pattern matches, and whether that is known.
func (v *validator) match(p *pattern, text string) (matches, known bool) {
	if v.steps -= 1 + len(text)*p.size/256; v.steps < 0 || p.compiled == nil {
		return false, false
	}
	return p.compiled.MatchString(text), true
}

func (v *validator) string(n *node, value *jsontree.Value) error {
	if n.pattern != nil {
		matches, known := v.match(n.pattern, value.Text)
		if v.unsure = v.unsure || !known; known && !matches {
			return fmt.Errorf("%s does not match %.200s", value.Brief(), n.pattern.source)
		}
	}
	return validateCount(n, characters, utf8.RuneCountInString(value.Text))
}

// item returns the schema for a position, or nil.
func (n *node) item(position int) *node {
	if position < len(n.prefix) {
		return n.prefix[position]
	}
	return n.rest
}

func (v *validator) array(n *node, value *jsontree.Value, seen evaluated) error {
	found, keys := 0, map[string]bool{}
	for i, item := range value.Items {
		if n.contains != nil && v.validate(n.contains, item, nil) == nil {
			if found++; n.containsEvaluates {
				seen.mark(i)
			}
		}
		schema := n.item(i)
		if schema == nil && !seen[i] {
			schema = n.unevaluatedItems
		}
		if schema != nil {
			seen.mark(i)
		}
		if err := v.validate(schema, item, nil); err != nil {
			return document.At(i, err)
		}
		if n.uniqueItems {
			if keys[v.key(item)] = true; len(keys) <= i {
				return document.At(i, errors.New("the item is there twice"))
			}
		}
	}
	if err := validateCount(n, contained, found); err != nil {
		return err
	}
	return validateCount(n, items, len(value.Items))
}

// applying returns the schemas that surely apply to a property, and those that unknown patterns may apply.
func (v *validator) applying(n *node, name string) (surely, maybe []*node) {
	if declared := n.properties[name]; declared != nil {
		surely = append(surely, declared)
	}
	for _, p := range n.patternProperties {
		if matches, known := v.match(p.pattern, name); matches {
			surely = append(surely, p.node)
		} else if !known {
			maybe = append(maybe, p.node)
		}
	}
	switch {
	case surely != nil || n.additional == nil:
		return surely, maybe
	case maybe != nil:
		return nil, append(maybe, n.additional)
	}
	return []*node{n.additional}, nil
}

func (v *validator) object(n *node, value *jsontree.Value, seen evaluated) error {
	v.steps -= len(n.required)
	for _, name := range n.required {
		if value.Get(name) == nil {
			return document.At(name, errors.New("the property is required, and missing"))
		}
	}
	for _, m := range value.Members {
		if err := v.validate(n.dependents[m.Name], value, seen); err != nil {
			return err
		}
	}
	for i, m := range value.Members {
		schemas, maybe := v.applying(n, m.Name)
		if v.unsure = v.unsure || maybe != nil; schemas == nil && maybe == nil && !seen[i] &&
			n.unevaluatedProperties != nil {
			schemas = []*node{n.unevaluatedProperties}
		}
		if schemas != nil || maybe != nil {
			seen.mark(i)
		}
		for _, schema := range schemas {
			if err := v.validate(schema, m.Value, nil); err != nil {
				return document.At(m.Name, err)
			}
		}
		if err := v.validate(n.propertyNames, jsontree.NewString(m.Name), nil); err != nil {
			return document.At(m.Name, err)
		}
	}
	return validateCount(n, members, len(value.Members))
}
