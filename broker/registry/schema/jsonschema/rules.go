package jsonschema

import (
	"maps"
	"math/big"
	"slices"
	"strconv"
	"strings"

	"github.com/klamm-io/klamm/broker/registry/schema/internal/verdict"
)

// These prove that the reader's keywords for one type follow from the writer's region.

func checkNumbers(reader *node, writer region, types typeSet, at place) findings {
	found := verdict.Join(checkBound(reader, writer, 1, "MINIMUM", "_INCREASED", at),
		checkBound(reader, writer, -1, "MAXIMUM", "_DECREASED", at))
	step := reader.multipleOf
	if step == nil || types&fractionType == 0 && divides(step, big.NewRat(1, 1)) {
		return found
	}
	rule := "MULTIPLE_OF_ADDED"
	for _, w := range writer {
		if w.multipleOf != nil {
			if rule = "MULTIPLE_OF_CHANGED"; divides(step, w.multipleOf) {
				return found
			}
		}
	}
	return verdict.Join(found, at.refuse(rule, "the writer allows numbers that are no multiple of %s", decimal(step)))
}

func checkBound(reader *node, writer region, side int, keyword, tightened string, at place) findings {
	read, written := reader.bound(side), writer.bound(side)
	if read.admits(written, side) {
		return nil
	}
	if read.exclusive {
		keyword = "EXCLUSIVE_" + keyword
	}
	if written == nil {
		tightened = "_ADDED"
	}
	return at.refuse(keyword+tightened, "the reader's numbers are %s, and the writer's %s",
		read.describe(side), written.describe(side))
}

func checkCount(kind int, read, written countRange, at place) (found findings) {
	keyword := countKeywords[kind]
	rule := strings.ToUpper(keyword)
	switch {
	case read.least <= written.least:
	case written.least == 0:
		found = at.refuse("MIN_"+rule+"_ADDED", `the reader's "min%s" is %d, and the writer has none`, keyword,
			read.least)
	default:
		found = at.refuse("MIN_"+rule+"_INCREASED", `the reader's "min%s" is %d, and the writer's %d`, keyword,
			read.least, written.least)
	}
	switch {
	case !read.capped || written.capped && written.most <= read.most:
		return found
	case !written.capped:
		return append(found, at.refuse("MAX_"+rule+"_ADDED", `the reader's "max%s" is %d, and the writer has none`,
			keyword, read.most)...)
	}
	return append(found, at.refuse("MAX_"+rule+"_DECREASED", `the reader's "max%s" is %d, and the writer's %d`,
		keyword, read.most, written.most)...)
}

func checkStrings(reader *node, writer region, at place) findings {
	found := checkCount(characters, reader.counts[characters], writer.count(characters), at)
	if reader.pattern == nil || slices.ContainsFunc(writer,
		func(w *node) bool { return samePattern(reader.pattern, w.pattern) }) {
		return found
	}
	rule := "PATTERN_ADDED"
	if slices.ContainsFunc(writer, func(w *node) bool { return w.pattern != nil }) {
		rule = "PATTERN_CHANGED"
	}
	return verdict.Join(found, at.refuse(rule, "the writer's strings need not match %.200s", reader.pattern.source))
}

func (c *comparison) item(r region, position int) (inner region) {
	for _, n := range r {
		inner = c.with(inner, n.item(position))
	}
	return inner
}

func (c *comparison) checkArrays(reader *node, writer region, at place) (found findings) {
	length, listed := writer.count(items), len(reader.prefix)
	for _, w := range writer {
		listed = max(listed, len(w.prefix))
	}
	// The last position stands for all that follow.
	for i := 0; i <= listed && (!length.capped || i < length.most) && c.steps >= 0; i++ {
		written, inner := c.item(writer, i), at.into("*")
		if i < listed {
			inner = at.into(strconv.Itoa(i))
		}
		if c.types(written, 0) == 0 {
			length.most, length.capped = i, true
			break
		}
		faults := c.check(reader.item(i), written, inner)
		switch {
		case faults == nil:
		case reader.item(i).types == 0 && i < listed:
			faults = inner.refuse("ITEM_REMOVED_FROM_CLOSED_CONTENT_MODEL",
				"the writer allows this item, and the reader does not")
		case reader.item(i).types == 0:
			faults = inner.refuse("ADDITIONAL_ITEMS_REMOVED", "the writer allows more items, and the reader does not")
		case len(written) == 0 && i < listed:
			faults = inner.refuse("ITEM_ADDED_TO_OPEN_CONTENT_MODEL", "the writer allows any value as this item")
		}
		found = verdict.Join(found, faults)
	}
	found = verdict.Join(found, checkCount(items, reader.counts[items], length, at))
	if reader.uniqueItems && length.holds(max(2, length.least)) &&
		!slices.ContainsFunc(writer, func(w *node) bool { return w.uniqueItems }) {
		found = verdict.Join(found, at.refuse("UNIQUE_ITEMS_ADDED",
			"the writer allows an item twice, and the reader does not"))
	}
	return verdict.Join(found, c.checkContains(reader, writer, at))
}

func (c *comparison) checkContains(reader *node, writer region, at place) findings {
	if reader.contains == nil {
		return nil
	}
	var written countRange
	for _, w := range writer {
		switch {
		case w.contains == nil:
		case c.same(reader.contains, w.contains):
			written = w.counts[contained]
		case c.check(reader.contains, c.with(nil, w.contains), at.into("*")) == nil:
			written.least = max(written.least, w.counts[contained].least)
		}
	}
	return checkCount(contained, reader.counts[contained], written, at)
}

func (c *comparison) checkObjects(reader *node, writer region, at place) (found findings) {
	c.steps -= len(reader.required) * len(writer)
	for _, name := range reader.required {
		if !writer.requires(name) {
			found = verdict.Join(found, at.into(name).refuse("REQUIRED_ATTRIBUTE_ADDED",
				"the reader requires this property, and the writer may leave it out"))
		}
	}
	names := slices.Collect(maps.Keys(reader.properties))
	for _, w := range writer {
		names = slices.AppendSeq(names, maps.Keys(w.properties))
	}
	slices.Sort(names)
	c.steps -= len(names)
	for _, name := range slices.Compact(names) {
		found = verdict.Join(found, c.checkProperty(reader, writer, name, at.into(name)))
	}
	found = verdict.Join(found, c.checkOtherProperties(reader, writer, at))
	found = verdict.Join(found, c.checkDependents(reader, writer, at))
	found = verdict.Join(found, checkCount(members, reader.counts[members], writer.count(members), at))
	written := c.with(nil, c.ofTypes(stringType))
	for _, w := range writer {
		written = c.with(written, w.propertyNames)
	}
	return verdict.Join(found, c.check(reader.propertyNames, written, at.into("(names)")))
}

func (c *comparison) checkProperty(reader *node, writer region, name string, at place) (found findings) {
	surely, maybe := c.applying(reader, name)
	if surely == nil && maybe == nil {
		return nil
	}
	written := c.property(writer, name)
	for _, schema := range append(surely, maybe...) {
		found = verdict.Join(found, c.check(schema, written, at))
	}
	declared := slices.ContainsFunc(writer, func(w *node) bool { return w.properties[name] != nil })
	switch {
	case found == nil:
		return nil
	case !declared && !slices.ContainsFunc(written, func(w *node) bool { return !c.same(w, c.ofTypes(anyType)) }):
		return at.refuse("PROPERTY_ADDED_TO_OPEN_CONTENT_MODEL",
			`the writer allows any value under this name, since it has `+
				`no "additionalProperties": false`)
	case !declared:
		return at.refuse("PROPERTY_ADDED_NOT_COVERED_BY_PARTIALLY_OPEN_CONTENT_MODEL", "%s", found[0].Message)
	case reader.properties[name] != nil:
		return found
	case len(surely) == 1 && surely[0].types == 0:
		return at.refuse("PROPERTY_REMOVED_FROM_CLOSED_CONTENT_MODEL",
			"the writer has this property, and the reader forbids it")
	}
	return at.refuse("PROPERTY_REMOVED_NOT_COVERED_BY_PARTIALLY_OPEN_CONTENT_MODEL", "%s", found[0].Message)
}

// checkOtherProperties is for the names that neither side declares.
func (c *comparison) checkOtherProperties(reader *node, writer region, at place) (found findings) {
	for i, p := range reader.patternProperties {
		found = verdict.Join(found, c.check(p.node, c.undeclared(reader, i, writer), at.into(p.source)))
	}
	if reader.additional == nil {
		return found
	}
	faults := c.check(reader.additional, c.undeclared(reader, -1, writer), at.into("*"))
	switch {
	case faults == nil:
		return found
	case reader.additional.types == 0:
		faults = at.refuse("ADDITIONAL_PROPERTIES_REMOVED",
			"the writer allows other properties, and the reader does not")
	default:
		faults = verdict.Join(at.refuse("ADDITIONAL_PROPERTIES_NARROWED",
			"the reader allows less in other properties"), faults)
	}
	return verdict.Join(found, faults)
}

// undeclared returns the writer's region for the undeclared names that match one of the reader's patterns,
// or with -1, that match none. Patterns are compared only as text.
func (c *comparison) undeclared(reader *node, matched int, writer region) (inner region) {
	for _, w := range writer {
		inner = c.with(inner, c.derive(derivation{purpose: "undeclared", from: [2]*node{reader, w}, number: matched},
			func() *node {
				possible := []*node{w.additional}
				for _, p := range w.patternProperties {
					c.steps -= len(reader.patternProperties)
					i := slices.IndexFunc(reader.patternProperties,
						func(read patternProperty) bool { return read.source == p.source })
					if i >= 0 && i == matched {
						return p.node
					}
					if i < 0 || matched >= 0 {
						possible = append(possible, p.node)
					}
				}
				if w.additional == nil || len(possible) == 1 {
					return w.additional
				}
				return &node{types: anyType, choices: possible}
			}))
	}
	return inner
}

func (c *comparison) checkDependents(reader *node, writer region, at place) (found findings) {
	for _, name := range slices.Sorted(maps.Keys(reader.dependents)) {
		written := c.with(writer, c.having(name))
		for _, w := range writer {
			written = c.with(written, w.dependents[name])
		}
		if faults := c.check(reader.dependents[name], written, at); faults != nil {
			found = verdict.Join(found, at.into(name).refuse("DEPENDENCY_ADDED",
				"the reader asks more of an object with this property: %v", faults[0]))
		}
	}
	return found
}
