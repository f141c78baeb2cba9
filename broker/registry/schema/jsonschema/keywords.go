package jsonschema

import (
	"fmt"
	"math"
	"math/big"
	"slices"
	"strings"

	"github.com/klamm-io/klamm/broker/registry/schema/internal/jsontree"
)

// keywords reads one schema into its node. Its methods keep the first fault in err and go on harmlessly.
type keywords struct {
	*compiler
	node   *node
	schema *jsontree.Value
	home   *resource
	// parent and step locate the schema for a message. The target of a "$ref" starts anew.
	parent *keywords
	step   string
	err    error
}

func (k *keywords) location() string {
	location := k.step
	for ; k.parent != nil && strings.HasPrefix(k.step, "/"); k = k.parent {
		location = k.parent.step + location
	}
	return fmt.Sprintf("%.300s", location)
}

func (k *keywords) fail(keyword, format string, args ...any) {
	if k.err == nil {
		k.err = fmt.Errorf("%q %s", keyword, fmt.Sprintf(format, args...))
	}
}

// get returns a keyword's value if the draft knows it and it has the right kind.
func (k *keywords) get(keyword string, since int, kind jsontree.Kind, expected string) *jsontree.Value {
	v := k.schema.Get(keyword)
	if v == nil || k.home.draft < since {
		return nil
	}
	if v.Kind() != kind {
		k.fail(keyword, "must be %s, not %s", expected, v.Brief())
		return nil
	}
	return v
}

func (k *keywords) one(keyword string, since int) *node {
	if v := k.schema.Get(keyword); v != nil && k.home.draft >= since {
		return k.nodeFor(v, k, "/"+keyword)
	}
	return nil
}

func (k *keywords) list(keyword string, since int) (nodes []*node) {
	if v := k.get(keyword, since, jsontree.Array, "a list of schemas"); v != nil {
		for i, item := range v.Items {
			nodes = append(nodes, k.nodeFor(item, k, fmt.Sprintf("/%s/%d", keyword, i)))
		}
	}
	return nodes
}

func (k *keywords) named(keyword string, since int) []jsontree.Member {
	if v := k.get(keyword, since, jsontree.Object, "an object"); v != nil {
		return v.Members
	}
	return nil
}

func (k *keywords) read() error {
	switch k.schema.Kind() {
	case jsontree.Bool:
		if !k.schema.IsTrue() {
			k.node.types = 0
		}
		return nil
	case jsontree.Object:
	default:
		k.err = fmt.Errorf("a schema is an object, true or false, not %s", k.schema.Brief())
		return k.err
	}
	if k.readRefs(); k.home.draft <= draft7 && k.schema.Get("$ref") != nil {
		return k.err // These drafts pass over all beside it.
	}
	k.readTypes()
	k.readValues()
	k.readCombinations()
	k.readNumbers()
	k.readCounts()
	k.readArrays()
	k.readObjects()
	k.readDependents()
	if v := k.get("pattern", draft4, jsontree.String, "a string"); v != nil {
		k.node.pattern = k.regexp("pattern", v.Text)
	}
	return k.err
}

// readRefs takes a dynamic reference to its first target, which is right unless another document extends this one.
func (k *keywords) readRefs() {
	for i, keyword := range []string{"$ref", "$recursiveRef", "$dynamicRef"} {
		if ref := k.get(keyword, []int{draft4, draft2019, draft2020}[i], jsontree.String, "a string"); ref != nil {
			target, err := k.resolve(ref.Text, k.home)
			if err != nil {
				k.fail(keyword, "%v", err)
			} else if target != nil {
				k.node.all = append(k.node.all, k.nodeFor(target, k, ref.Text))
			}
		}
	}
}

func (k *keywords) readTypes() {
	v := k.schema.Get("type")
	if v == nil {
		return
	}
	names := v.Items
	if len(names) == 0 {
		names = []*jsontree.Value{v}
	}
	k.node.types = 0
	for _, name := range names {
		if k.node.types |= typeNamed(name.Str()); typeNamed(name.Str()) == 0 {
			k.fail("type", "must be object, array, string, number, integer, boolean or null, not %s", name.Brief())
		}
	}
}

func valueSet(values ...*jsontree.Value) map[string]*jsontree.Value {
	set := map[string]*jsontree.Value{}
	for _, v := range values {
		set[keyOf(v)] = v
	}
	return set
}

func (k *keywords) readValues() {
	if v := k.get("enum", draft4, jsontree.Array, "a list"); v != nil {
		k.node.values = valueSet(v.Items...)
	}
	if v := k.schema.Get("const"); v != nil && k.home.draft >= draft6 {
		k.node.all = append(k.node.all, &node{types: anyType, values: valueSet(v)})
	}
}

func (k *keywords) readCombinations() {
	n := k.node
	n.all = append(n.all, k.list("allOf", draft4)...)
	for _, keyword := range []string{"anyOf", "oneOf"} {
		if choices := k.list(keyword, draft4); choices != nil {
			n.all = append(n.all, &node{types: anyType, choices: choices, exactlyOne: keyword == "oneOf"})
		} else if k.schema.Get(keyword) != nil {
			k.fail(keyword, "is empty")
		}
	}
	if not := k.one("not", draft4); not != nil {
		n.not = []*node{not}
	}
	if n.condition = k.one("if", draft7); n.condition != nil {
		n.then, n.orElse = k.one("then", draft7), k.one("else", draft7)
	}
}

func (k *keywords) number(keyword string, since int) *big.Rat {
	v := k.get(keyword, since, jsontree.Number, "a number")
	number := v.Rat()
	if v != nil && number == nil {
		k.fail(keyword, "has more than the limit of %d digits", jsontree.MaxDigits)
	}
	return number
}

// bound takes both ways to exclude the end in any draft, since schemas mix them up.
func (k *keywords) bound(inclusive, exclusive string, side int) (b *bound) {
	flag := k.schema.Get(exclusive)
	if value := k.number(inclusive, draft4); value != nil {
		b = &bound{value, flag.IsTrue()}
	}
	if flag.Kind() == jsontree.Bool {
		return b
	}
	if value := k.number(exclusive, draft4); value != nil && b.admits(&bound{value, true}, side) {
		return &bound{value, true}
	}
	return b
}

func (k *keywords) readNumbers() {
	n := k.node
	n.minimum, n.maximum = k.bound("minimum", "exclusiveMinimum", 1), k.bound("maximum", "exclusiveMaximum", -1)
	if n.multipleOf = k.number("multipleOf", draft4); n.multipleOf != nil && n.multipleOf.Sign() <= 0 {
		k.fail("multipleOf", "must be above 0")
	}
}

func (k *keywords) count(keyword string, since int) (count int, given bool) {
	switch number := k.number(keyword, since); {
	case number == nil:
		return 0, false
	case !number.IsInt() || number.Sign() < 0:
		k.fail(keyword, "must be a whole number from 0 up")
		return 0, false
	case number.Num().BitLen() > 31:
		return math.MaxInt32, true
	default:
		return int(number.Num().Int64()), true
	}
}

func (k *keywords) readCounts() {
	for kind, since := range [countKinds]int{draft4, draft4, draft4, draft2019} {
		r := &k.node.counts[kind]
		least, given := k.count("min"+countKeywords[kind], since)
		if r.least = least; kind == contained && !given {
			r.least = 1
		}
		r.most, r.capped = k.count("max"+countKeywords[kind], since)
	}
}

func (k *keywords) readArrays() {
	n := k.node
	if k.schema.Get("items").Kind() == jsontree.Array {
		n.prefix, n.rest = k.list("items", draft4), k.one("additionalItems", draft4)
	} else {
		n.prefix, n.rest = k.list("prefixItems", draft2020), k.one("items", draft4)
	}
	n.unevaluatedItems, n.containsEvaluates = k.one("unevaluatedItems", draft2019), k.home.draft >= draft2020
	n.uniqueItems = k.get("uniqueItems", draft4, jsontree.Bool, "true or false").IsTrue()
	if n.contains = k.one("contains", draft6); n.contains == nil {
		n.counts[contained] = countRange{}
	}
}

func (k *keywords) regexp(keyword, source string) *pattern {
	p, err := k.pattern(source)
	if err != nil {
		k.fail(keyword, "%.300v", err)
	}
	return p
}

func (k *keywords) names(keyword string, list *jsontree.Value) (names []string) {
	if list == nil {
		return nil
	}
	for _, item := range list.Items {
		if names = append(names, item.Text); item.Kind() != jsontree.String {
			k.fail(keyword, "must list names, not %s", item.Brief())
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}

func (k *keywords) readObjects() {
	n := k.node
	for _, m := range k.named("properties", draft4) {
		if n.properties == nil {
			n.properties = map[string]*node{}
		}
		n.properties[m.Name] = k.nodeFor(m.Value, k, "/properties/"+m.Name)
	}
	for _, m := range k.named("patternProperties", draft4) {
		n.patternProperties = append(n.patternProperties,
			patternProperty{k.regexp("patternProperties", m.Name), k.nodeFor(m.Value, k, "/patternProperties/"+m.Name)})
	}
	n.additional, n.unevaluatedProperties = k.one("additionalProperties", draft4),
		k.one("unevaluatedProperties", draft2019)
	n.propertyNames = k.one("propertyNames", draft6)
	n.required = k.names("required", k.get("required", draft4, jsontree.Array, "a list of names"))
}

func (k *keywords) readDependents() {
	for i, keyword := range []string{"dependencies", "dependentRequired", "dependentSchemas"} {
		for _, m := range k.named(keyword, []int{draft4, draft2019, draft2019}[i]) {
			dependent := &node{types: anyType, required: k.names(keyword, m.Value)}
			if m.Value.Kind() != jsontree.Array {
				dependent = k.nodeFor(m.Value, k, "/"+keyword+"/"+m.Name)
			}
			if k.node.dependents == nil {
				k.node.dependents = map[string]*node{}
			}
			if earlier := k.node.dependents[m.Name]; earlier != nil {
				dependent = &node{types: anyType, all: []*node{earlier, dependent}}
			}
			k.node.dependents[m.Name] = dependent
		}
	}
}
