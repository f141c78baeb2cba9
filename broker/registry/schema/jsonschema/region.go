package jsonschema

import (
	"encoding/binary"
	"maps"
	"slices"
)

// region is the values for which the own keywords of all its nodes hold. What a node has in all is listed too.
type region []*node

// with narrows a region to what is valid for more nodes.
func (c *comparison) with(r region, more ...*node) region {
	r = slices.Clip(r)
	for _, n := range more {
		if c.steps -= 1 + len(r)/8; n != nil && c.steps >= 0 && !slices.Contains(r, n) {
			r = c.with(c.with(append(r, n), n.all...), c.closure(n, true))
		}
	}
	return r
}

// name is the same for regions of the same nodes.
func (c *comparison) name(r region) string {
	ids := make([]int, len(r))
	for i, n := range r {
		if c.ids[n] == 0 {
			c.ids[n] = len(c.ids) + 1
		}
		ids[i] = c.ids[n]
	}
	slices.Sort(ids)
	var name []byte
	for _, id := range ids {
		name = binary.AppendUvarint(name, uint64(id))
	}
	return string(name)
}

// derivation names a node that the check makes up. Each is made once, or questions would never repeat.
type derivation struct {
	purpose string
	from    [2]*node
	number  int
	name    string
}

func (c *comparison) derive(d derivation, build func() *node) *node {
	n, made := c.derived[d]
	if !made {
		n = build()
		c.derived[d] = n
	}
	return n
}

func (c *comparison) ofTypes(types typeSet) *node {
	return c.derive(derivation{purpose: "types", number: int(types)}, func() *node { return &node{types: types} })
}

func (c *comparison) excluding(from *node, number int, excluded ...*node) *node {
	return c.derive(derivation{purpose: "not", from: [2]*node{from}, number: number}, func() *node {
		return &node{types: anyType, not: excluded}
	})
}

func (c *comparison) having(property string) *node {
	return c.derive(derivation{purpose: "required", name: property}, func() *node {
		return &node{types: objectType, required: []string{property}}
	})
}

// split divides a region at its first choice, or else by type if that is asked for. It may return nothing.
func (c *comparison) split(r region, types typeSet, byType bool) (parts []region) {
	if i := slices.IndexFunc(r, func(n *node) bool { return n.choices != nil }); i >= 0 {
		choice, others := r[i], slices.Delete(slices.Clone(r), i, i+1)
		for j, branch := range choice.choices {
			part := c.with(others, branch)
			if c.steps -= len(choice.choices) / 8; choice.exactlyOne && c.steps >= 0 {
				part = c.with(part, c.excluding(choice, j, slices.Delete(slices.Clone(choice.choices), j, j+1)...))
			}
			parts = append(parts, part)
		}
		return parts
	}
	for one := nullType; byType && one <= objectType; one <<= 1 {
		if types&one != 0 && types != one {
			parts = append(parts, c.with(r, c.ofTypes(one)))
		}
	}
	return parts
}

// emptinessDepth is how far into required properties types looks for a contradiction.
const emptinessDepth = 2

// types returns those that the region's values may have.
func (c *comparison) types(r region, depth int) typeSet {
	types := anyType
	for _, n := range r {
		types &= n.types
	}
	if values, finite := c.values(r, types); finite {
		types = 0
		for _, value := range values {
			types |= typeOf(value)
		}
		return types
	}
	if low, high := r.bound(1), r.bound(-1); low != nil && high != nil {
		if !low.admits(&bound{value: high.value}, 1) || !high.admits(&bound{value: low.value}, -1) {
			types &^= numberType
		}
	}
	for kind, counted := range []typeSet{characters: stringType, items: arrayType, members: objectType} {
		if count := r.count(kind); !count.holds(count.least) {
			types &^= counted
		}
	}
	for _, n := range r {
		for i := 0; i < len(n.required) && depth > 0 && types&objectType != 0 && c.steps >= 0; i++ {
			if c.types(c.property(r, n.required[i]), depth-1) == 0 {
				types &^= objectType
			}
		}
	}
	return types
}

func (n *node) bound(side int) *bound {
	if side > 0 {
		return n.minimum
	}
	return n.maximum
}

func (r region) bound(side int) (tightest *bound) {
	for _, n := range r {
		if tightest.admits(n.bound(side), side) {
			tightest = n.bound(side)
		}
	}
	return tightest
}

func (r region) count(kind int) (tightest countRange) {
	for _, n := range r {
		own := n.counts[kind]
		if tightest.least = max(tightest.least, own.least); own.capped &&
			(!tightest.capped || own.most < tightest.most) {
			tightest.most, tightest.capped = own.most, true
		}
	}
	return tightest
}

func (r region) requires(property string) bool {
	return slices.ContainsFunc(r, func(n *node) bool {
		_, required := slices.BinarySearch(n.required, property)
		return required
	})
}

// property returns the region of one property's values.
func (c *comparison) property(r region, name string) (inner region) {
	c.steps -= len(r)
	for _, n := range r {
		surely, _ := c.applying(n, name)
		inner = c.with(inner, surely...)
	}
	return inner
}

// closure turns a node's "unevaluated" keywords into plain ones, for what the node and its all leave over.
// Choices and conditions may evaluate more, and then the result is too strict: good for a reader, and not exact.
func (c *comparison) closure(n *node, exact bool) *node {
	if n.unevaluatedItems == nil && n.unevaluatedProperties == nil {
		return nil
	}
	parts := []*node{n}
	for i := 0; i < len(parts) && c.steps >= 0; i++ {
		p := parts[i]
		if exact && (p.choices != nil || p.condition != nil || p.dependents != nil || p.contains != nil) {
			return nil
		}
		c.steps -= 1 + len(p.all)
		parts = append(parts, p.all...)
	}
	return c.derive(derivation{purpose: "closure", from: [2]*node{n}}, func() *node {
		closed := &node{types: anyType, rest: n.unevaluatedItems, additional: n.unevaluatedProperties,
			properties: map[string]*node{}}
		for _, p := range parts {
			c.steps -= len(p.properties) + len(p.patternProperties)
			c.leaveOut(closed, p, p != n)
		}
		return closed
	})
}

func (c *comparison) leaveOut(closed, part *node, inner bool) {
	for name := range maps.Keys(part.properties) {
		closed.properties[name] = c.ofTypes(anyType)
	}
	for _, p := range part.patternProperties {
		closed.patternProperties = append(closed.patternProperties, patternProperty{p.pattern, c.ofTypes(anyType)})
	}
	for len(closed.prefix) < len(part.prefix) {
		closed.prefix = append(closed.prefix, c.ofTypes(anyType))
	}
	if part.additional != nil || inner && part.unevaluatedProperties != nil {
		closed.additional = nil
	}
	if part.rest != nil || inner && part.unevaluatedItems != nil {
		closed.rest = nil
	}
}
