package jsonschema

import (
	"maps"
	"slices"
	"strings"

	"github.com/klamm-io/klamm/broker/registry/schema/internal/jsontree"
	"github.com/klamm-io/klamm/broker/registry/schema/internal/verdict"
)

// The check proves that every value valid for the writer is valid for the reader, and refuses what it cannot prove.
//
// The writer is a region: a list of nodes whose own keywords all hold. Passing over any of them only widens the
// region, which is safe. Each of the reader's keywords must then follow from the region. If one does not, and the
// region has a choice in it, the region is split there, and each part must pass.
//
// Recursion ends because a question that comes up again further into the value is taken as proved. That is
// induction on the value's depth. If the outer question then fails, all that was proved meanwhile is forgotten.

type findings = []verdict.Incompatibility

// CanRead returns why a value that is valid for writer may not be valid for s. A path is a JSON pointer into values.
func (s *Schema) CanRead(writer *Schema) []verdict.Incompatibility {
	c := comparison{
		validator: validator{steps: verdict.MaxSteps},
		answers:   map[question]answer{}, ids: map[*node]int{}, twins: map[[2]*node]bool{},
		derived: map[derivation]*node{},
	}
	found := c.check(s.root, c.with(nil, writer.root), place{path: "#"})
	if c.steps < 0 {
		return verdict.TooComplex()
	}
	slices.SortStableFunc(found, func(a, b verdict.Incompatibility) int {
		return strings.Count(a.Path, "/") - strings.Count(b.Path, "/")
	})
	return found
}

type comparison struct {
	validator
	answers map[question]answer
	// proved lists the questions that passed, in order.
	proved []question
	// nesting counts the questions under way.
	nesting int

	ids     map[*node]int
	twins   map[[2]*node]bool
	derived map[derivation]*node
}

type question struct {
	reader *node
	region string
}

type answer struct {
	found    findings
	asked    place
	underWay bool
}

// movedTo returns the findings as they are at another place with the same question.
func (a answer) movedTo(at place) findings {
	moved := slices.Clone(a.found)
	for i := range moved {
		moved[i].Path = at.path + strings.TrimPrefix(moved[i].Path, a.asked.path)
	}
	return moved
}

// place is where in a value a question applies.
type place struct {
	path  string
	depth int
}

func (p place) into(step string) place {
	const longestPath = 1000
	if len(p.path)+len(step) > longestPath {
		return place{p.path, p.depth + 1}
	}
	return place{p.path + "/" + step, p.depth + 1}
}

func (p place) refuse(rule, format string, args ...any) findings {
	return verdict.Of(rule, p.path, format, args...)
}

func (c *comparison) check(reader *node, writer region, at place) findings {
	const maxNesting = 10_000
	if c.steps -= 10 + len(writer); c.nesting > maxNesting {
		c.steps = -1
	}
	if reader == nil || c.steps < 0 {
		return nil
	}
	q := question{reader, c.name(writer)}
	if known, asked := c.answers[q]; asked {
		if known.underWay && known.asked.depth == at.depth {
			return at.refuse("COMBINED_TYPE_CHANGED", "the choices of the two schemas cannot be matched")
		}
		return known.movedTo(at)
	}
	c.answers[q] = answer{asked: at, underWay: true}
	before := len(c.proved)
	c.nesting++
	found := c.decide(reader, writer, at)
	c.nesting--
	if c.answers[q], c.proved = (answer{found: found, asked: at}), append(c.proved, q); found != nil {
		for _, doubtful := range c.proved[before : len(c.proved)-1] {
			delete(c.answers, doubtful)
		}
		c.proved = c.proved[:before]
	}
	return found
}

func (c *comparison) decide(reader *node, writer region, at place) findings {
	types := c.types(writer, emptinessDepth)
	if types == 0 || slices.ContainsFunc(writer, func(w *node) bool { return c.same(reader, w) }) {
		return nil
	}
	if values, finite := c.values(writer, types); finite {
		return c.checkValues(reader, values, at)
	}
	found := c.checkKeywords(reader, writer, types, at)
	if found != nil {
		for _, part := range c.split(writer, types, reader.choices != nil) { // If every part passes, found ends as nil.
			if found = c.check(reader, part, at); found != nil {
				break
			}
		}
		return found
	}
	for _, part := range append(slices.Clip(reader.all), c.closure(reader, false)) {
		found = verdict.Join(found, c.check(part, writer, at))
	}
	return found
}

// values lists a region's values, if they are few. It may list some that the region lacks.
func (c *comparison) values(writer region, types typeSet) (values []*jsontree.Value, finite bool) {
	i := slices.IndexFunc(writer, func(w *node) bool { return w.values != nil })
	switch {
	case i >= 0:
		c.steps -= len(writer[i].values)
		for _, key := range slices.Sorted(maps.Keys(writer[i].values)) {
			values = append(values, writer[i].values[key])
		}
	case types&^(nullType|booleanType) == 0:
		literals, _ := jsontree.Parse("[null,true,false]")
		values = literals.Items
	default:
		return nil, false
	}
	return slices.DeleteFunc(values, func(value *jsontree.Value) bool {
		c.unsure = false
		return slices.ContainsFunc(writer, func(w *node) bool { return c.validate(w, value, nil) != nil }) && !c.unsure
	}), true
}

func (c *comparison) checkValues(reader *node, values []*jsontree.Value, at place) findings {
	for _, value := range values {
		c.unsure = false
		err := c.validate(reader, value, nil)
		switch _, otherType := err.(typeError); { //nolint:errorlint // Only the value's own type is meant.
		case otherType:
			return at.refuse("TYPE_CHANGED", "the writer allows %s, and the reader does not: %v", value.Brief(), err)
		case err != nil:
			return at.refuse("ENUM_ARRAY_NARROWED", "the writer allows %s, and the reader does not: %v", value.Brief(),
				err)
		case c.unsure:
			return at.refuse("PATTERN_ADDED", "the writer allows %s, which the reader's pattern may not match",
				value.Brief())
		}
	}
	return nil
}

// checkKeywords leaves out what the reader has in all.
func (c *comparison) checkKeywords(reader *node, writer region, types typeSet, at place) (found findings) {
	switch {
	case types&^reader.types != 0 && types&reader.types == 0:
		return at.refuse("TYPE_CHANGED", "the writer allows %v, and the reader %v", types, reader.types)
	case types&^reader.types != 0:
		return at.refuse("TYPE_NARROWED", "the writer allows %v, and the reader only %v", types, reader.types)
	case reader.values != nil:
		return at.refuse("ENUM_ARRAY_NARROWED", "the reader lists its values, and the writer does not")
	case reader.choices != nil:
		return c.checkChoices(reader, writer, types, at)
	}
	if types&numberType != 0 {
		found = checkNumbers(reader, writer, types, at)
	}
	if types&stringType != 0 {
		found = verdict.Join(found, checkStrings(reader, writer, at))
	}
	if types&arrayType != 0 {
		found = verdict.Join(found, c.checkArrays(reader, writer, at))
	}
	if types&objectType != 0 {
		found = verdict.Join(found, c.checkObjects(reader, writer, at))
	}
	for _, excluded := range reader.not {
		if !c.disjoint(excluded, writer, at) {
			found = verdict.Join(found, at.refuse("NOT_TYPE_EXTENDED",
				`the writer may allow what the reader's "not" excludes`))
		}
	}
	return verdict.Join(found, c.checkCondition(reader, writer, at))
}

// checkChoices gives the faults of the choice that came closest, which say more than that none fits.
func (c *comparison) checkChoices(reader *node, writer region, types typeSet, at place) (closest findings) {
	for i, choice := range reader.choices {
		if c.types(c.with(writer, choice), emptinessDepth) == 0 {
			continue
		}
		found := c.check(choice, writer, at)
		for j := 0; found == nil && reader.exactlyOne && j < len(reader.choices); j++ {
			if j != i && !c.disjoint(reader.choices[j], writer, at) {
				return at.refuse("COMBINED_TYPE_SUBSCHEMAS_CHANGED",
					`a value of the writer may fit both choice %d and choice %d of the reader's "oneOf"`, i+1, j+1)
			}
		}
		if found == nil {
			return nil
		}
		if closest == nil || len(found) < len(closest) {
			closest = found
		}
	}
	if closest != nil {
		return closest
	}
	return at.refuse("SUM_TYPE_NARROWED", "none of the reader's choices takes the writer's %v", types)
}

// disjoint proves that no value of the region is valid for n: what they share is empty, or the region excludes it.
func (c *comparison) disjoint(n *node, writer region, at place) bool {
	var excluded []*node
	for _, w := range writer {
		excluded = append(excluded, w.not...)
	}
	shared := c.with(writer, n)
	return c.types(shared, emptinessDepth) == 0 ||
		slices.ContainsFunc(excluded, func(x *node) bool { return c.same(x, n) }) ||
		c.check(c.ofTypes(0), shared, at) == nil ||
		slices.ContainsFunc(excluded, func(x *node) bool { return c.check(x, shared, at) == nil })
}

func (c *comparison) checkCondition(reader *node, writer region, at place) (found findings) {
	if reader.condition == nil {
		return nil
	}
	met, unmet := c.with(writer, reader.condition), c.with(writer, c.excluding(reader, -1, reader.condition))
	for _, w := range writer {
		if w.condition != nil && c.same(reader.condition, w.condition) {
			met, unmet = c.with(met, w.then), c.with(unmet, w.orElse)
		}
	}
	if !c.disjoint(reader.condition, writer, at) {
		found = c.check(reader.then, met, at)
	}
	if c.check(reader.condition, writer, at) != nil {
		found = verdict.Join(found, c.check(reader.orElse, unmet, at))
	}
	return found
}
