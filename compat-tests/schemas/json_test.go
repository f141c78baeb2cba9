package schemas

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/santhosh-tekuri/jsonschema/v6"
	"github.com/stretchr/testify/require"

	"github.com/klamm-io/klamm/broker/registry/schema"
)

// jsonGenerator makes schemas over a few names and numbers, so that random values often fit them.
type jsonGenerator struct{ modern bool }

func jsonSchema(d dice) string {
	g := jsonGenerator{modern: d.at("draft").place%2 == 0}
	root := object{"$schema": "http://json-schema.org/draft-07/schema#", "allOf": []any{g.generate(d, 0, false)}}
	if g.modern {
		root["$schema"] = "https://json-schema.org/draft/2020-12/schema"
	}
	return toJSON(root)
}

func (g jsonGenerator) generate(d dice, depth int, inside bool) any {
	switch kind := d.throw("kind", 12); {
	case depth > 0 && (kind == 0 || depth > 3):
		return pick[any](d, "leaf", true, false, object{"type": "integer"}, object{"type": "string"})
	case inside && kind == 1:
		return object{"$ref": "#"}
	}
	s := object{}
	maybe := func(odds int, keyword string, value func(d dice) any) {
		if d.oneIn(odds, keyword) {
			s[keyword] = value(d.at(keyword))
		}
	}
	among := func(choices ...any) func(dice) any { return func(d dice) any { return pick(d, "", choices...) } }
	inner := func(d dice) any { return g.generate(d, depth+1, true) }
	beside := func(d dice) any { return g.generate(d, depth+1, inside) }
	several := func(one func(dice) any) func(dice) any {
		return func(d dice) any {
			var list []any
			for i := range 1 + d.throw("count", 3) {
				list = append(list, one(d.at(fmt.Sprint(i))))
			}
			return list
		}
	}
	named := func(one func(dice) any, names ...string) func(dice) any {
		return func(d dice) any {
			members := object{}
			for _, name := range names {
				if d.oneIn(2, name) {
					members[name] = one(d.at(name))
				}
			}
			return members
		}
	}
	count, names := among(0, 1, 2), among([]string{"a"}, []string{"b"}, []string{"a", "b"})
	topic := pick(d, "topic", "object", "object", "array", "string", "number", "integer", "values", "combination", "combination")
	if topic != "values" && topic != "combination" && !d.oneIn(4, "untyped") {
		s["type"] = pick[any](d, "type", topic, topic, []string{topic, "null"})
	}
	switch topic {
	case "object":
		maybe(1, "properties", named(inner, "a", "b", "c"))
		maybe(5, "patternProperties", named(inner, "^a", "x$"))
		maybe(2, "additionalProperties", func(d dice) any { return pick(d, "", false, false, inner(d)) })
		maybe(3, "required", names)
		maybe(8, "minProperties", count)
		maybe(8, "maxProperties", count)
		maybe(12, "propertyNames", among(object{"maxLength": 1}, object{"pattern": "^a"}))
		maybe(8, map[bool]string{true: "dependentRequired", false: "dependencies"}[g.modern], named(names, "a", "c"))
		maybe(12, map[bool]string{true: "dependentSchemas", false: "dependencies"}[g.modern], named(beside, "b"))
	case "array":
		maybe(3, map[bool]string{true: "prefixItems", false: "items"}[g.modern], several(inner))
		maybe(2, map[bool]string{true: "items", false: "additionalItems"}[g.modern], inner)
		maybe(5, "minItems", count)
		maybe(5, "maxItems", count)
		maybe(5, "uniqueItems", among(true, false))
		maybe(4, "contains", inner)
		maybe(3, "minContains", count)
		maybe(3, "maxContains", count)
	case "string":
		maybe(3, "minLength", count)
		maybe(3, "maxLength", count)
		maybe(3, "pattern", among("^a", "x$"))
	case "values":
		maybe(1, "enum", among([]any{1}, []any{1, "a"}, []any{nil, "a", 2.5}, []any{object{"a": 1}, []any{}}))
		maybe(4, "const", among(1, "a", nil))
	case "combination":
		maybe(1, pick(d, "how", "allOf", "anyOf", "oneOf", "oneOf"), several(beside))
	default:
		for _, keyword := range []string{"minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum"} {
			maybe(4, keyword, among(0, 1, 2.5))
		}
		maybe(4, "multipleOf", among(0.5, 1, 2))
	}
	maybe(12, "not", beside)
	if maybe(12, "if", beside); s["if"] != nil {
		maybe(1, "then", beside)
		maybe(2, "else", beside)
	}
	maybe(6, "unevaluatedProperties", among(false, object{"type": "integer"}))
	maybe(10, "unevaluatedItems", among(false, object{"type": "integer"}))
	return s
}

func randomJSON(random *rand.Rand, depth int) any {
	switch kind := random.IntN(5 + 2*depth); {
	case depth < 3 && kind < 2:
		value := object{}
		for range random.IntN(4) {
			value[[]string{"a", "a", "b", "b", "c", "ax", "x", "z"}[random.IntN(8)]] = randomJSON(random, depth+1)
		}
		return value
	case depth < 3 && kind == 2:
		value := []any{}
		for range random.IntN(4) {
			value = append(value, randomJSON(random, depth+1))
		}
		return value
	}
	scalars := []any{nil, true, -1, 0, 1, 1, 2, 3, 0.5, 2.5, 2.75, "", "a", "a", "x", "ax", "ééé"}
	return scalars[random.IntN(len(scalars))]
}

// judge compiles a schema with another implementation.
func judge(t *testing.T, text string) *jsonschema.Schema {
	document, err := jsonschema.UnmarshalJSON(strings.NewReader(text))
	require.NoError(t, err)
	compiler := jsonschema.NewCompiler()
	require.NoError(t, compiler.AddResource("urn:schema", document))
	compiled, err := compiler.Compile("urn:schema")
	require.NoError(t, err, text)
	return compiled
}

// It also holds our own validation to the judge's.
func TestJSONDataIsReadable(t *testing.T) {
	t.Parallel()
	random, compatible, values := rand.New(rand.NewPCG(*seed, 0)), 0, 0
	for number := range *pairs {
		readerDice, writerDice := pairOfDice(number)
		readerText, writerText := jsonSchema(readerDice), jsonSchema(writerDice)
		writer := parse(t, schema.JSON, writerText)
		require.Empty(t, parse(t, schema.JSON, writerText).CanRead(writer), "%s cannot read itself", writerText)
		if readerText == writerText || len(parse(t, schema.JSON, readerText).CanRead(writer)) > 0 {
			continue
		}
		compatible++
		readerJudge, writerJudge := judge(t, readerText), judge(t, writerText)
		for range 200 {
			value := randomJSON(random, 0)
			valid := writerJudge.Validate(value) == nil
			if _, err := writer.Encode([]byte(toJSON(value)), ""); valid != (err == nil) {
				t.Fatalf("the judge says %v and we say %v\nvalue %s\nschema %s", valid, err, toJSON(value), writerText)
			}
			if valid {
				values++
				require.NoError(t, readerJudge.Validate(value), "value %s\nreader %s\nwriter %s", toJSON(value), readerText, writerText)
			}
		}
	}
	t.Log(compatible, "of", *pairs, "pairs differ and are compatible, with", values, "values")
	require.Greater(t, compatible, *pairs/10)
}
