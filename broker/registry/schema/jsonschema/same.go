package jsonschema

import (
	"maps"
	"math/big"
	"slices"
)

// same reports whether two nodes have the same constraints all the way down. It lets through unchanged
// whatever the check cannot reason about.
func (c *comparison) same(a, b *node) bool {
	if twins, known := c.twins[[2]*node{a, b}]; known {
		return twins
	}
	queue, met := [][2]*node{{a, b}}, map[[2]*node]bool{}
	for i := 0; i < len(queue); i++ {
		pair := queue[i]
		twins, known := c.twins[pair]
		if c.steps--; twins || met[pair] || pair[0] == pair[1] {
			continue
		}
		if met[pair] = true; known || c.steps < 0 || pair[0] == nil || pair[1] == nil ||
			!sameKeywords(pair[0], pair[1]) {
			c.twins[queue[0]] = false
			return false
		}
		others := pair[1].parts()
		for j, part := range pair[0].parts() {
			if part != others[j] {
				queue = append(queue, [2]*node{part, others[j]})
			}
		}
	}
	maps.Copy(c.twins, met)
	return true
}

// parts lists a node's schemas, in an order that is the same for nodes with the same keywords.
func (n *node) parts() []*node {
	parts := slices.Concat(n.all, n.choices, n.not, n.prefix, []*node{
		n.condition, n.then, n.orElse, n.rest, n.unevaluatedItems, n.contains, n.additional, n.unevaluatedProperties,
		n.propertyNames,
	})
	for _, named := range []map[string]*node{n.properties, n.dependents} {
		for _, name := range slices.Sorted(maps.Keys(named)) {
			parts = append(parts, named[name])
		}
	}
	for _, p := range n.patternProperties {
		parts = append(parts, p.node)
	}
	return parts
}

func sameKeywords(a, b *node) bool {
	return a.types == b.types && a.counts == b.counts && a.exactlyOne == b.exactlyOne &&
		a.uniqueItems == b.uniqueItems &&
		len(a.all) == len(b.all) && len(a.choices) == len(b.choices) && len(a.not) == len(b.not) &&
		len(a.prefix) == len(b.prefix) && (a.contains == nil || a.containsEvaluates == b.containsEvaluates) &&
		sameBound(a.minimum, b.minimum) && sameBound(a.maximum, b.maximum) && sameNumber(a.multipleOf, b.multipleOf) &&
		samePattern(a.pattern, b.pattern) && slices.Equal(a.required, b.required) &&
		(a.values == nil) == (b.values == nil) && sameKeys(a.values, b.values) &&
		sameKeys(a.properties, b.properties) && sameKeys(a.dependents, b.dependents) &&
		slices.EqualFunc(a.patternProperties, b.patternProperties,
			func(a, b patternProperty) bool { return a.source == b.source })
}

func sameKeys[V any](a, b map[string]V) bool {
	return maps.EqualFunc(a, b, func(V, V) bool { return true })
}

func sameBound(a, b *bound) bool { return a.admits(b, 1) && b.admits(a, 1) }

func sameNumber(a, b *big.Rat) bool { return a == b || a != nil && b != nil && a.Cmp(b) == 0 }

func samePattern(a, b *pattern) bool { return a == b || a != nil && b != nil && a.source == b.source }
