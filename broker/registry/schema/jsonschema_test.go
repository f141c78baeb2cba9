package schema_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/klamm-io/klamm/broker/registry/schema"
)

const draft2020 = `"$schema":"https://json-schema.org/draft/2020-12/schema",`

func TestJSONForms(t *testing.T) {
	s := parse(t, schema.JSON, `{ "type": "object", "title": "Order", "properties": { "b": {"maximum": 1.50}, "a": true } }`)
	assert.Equal(t, "Order", s.Name())
	assert.Equal(t, `{"type":"object","title":"Order","properties":{"b":{"maximum":1.50},"a":true}}`, s.Text())
	assert.Equal(t, `{"properties":{"a":true,"b":{"maximum":1.50}},"title":"Order","type":"object"}`, s.Normalized())
}

func TestJSONRefusals(t *testing.T) {
	for text, cause := range map[string]string{
		`{"properties":{"a":{"items":{"type":"text"}}}}`:       `at #/properties/a/items: "type" must be`,
		`{"properties":{"a":"string"}}`:                        `at #/properties/a: a schema is an object, true or false`,
		`{"required":true}`:                                    `"required" must be a list of names`,
		`{"$ref":"#/definitions/a"}`:                           "leads nowhere",
		`{"anyOf":[{"$ref":"#"}]}`:                             "leads in a circle",
		`{"pattern":"(a"}`:                                     "missing closing )",
		`{"maximum":1e999999999}`:                              "limit of 1000 digits",
		`{"pattern":"` + strings.Repeat("a{1000}", 600) + `"}`: "patterns are over the limit",
	} {
		assert.Contains(t, refusal(t, schema.JSON, text), cause)
	}
}

func TestJSONReferences(t *testing.T) {
	const target = `{"$id":"https://example.com/s/n.json","type":"integer","definitions":{"a/b":{"$id":"#x","$ref":"#"},"c":{"$id":"#y","type":"integer"}}}`
	for _, text := range []string{
		`{"$ref":"number.json"}`,
		`{"$ref":"./number.json#/definitions/a~1b"}`,
		`{"$ref":"https://example.com/s/n.json#y"}`,
		`{"$id":"https://example.com/s/root.json","allOf":[{"$ref":"n.json"},{"$ref":"number.json"}]}`,
		`{` + draft2020 + `"$ref":"#n","$defs":{"n":{"$anchor":"n","$ref":"number.json"}}}`,
	} {
		s := parse(t, schema.JSON, text, "number.json", target)
		assert.Equal(t, "1", roundTrip(t, s, " 1 ", ""))
		_, err := s.Encode([]byte(`"1"`), "")
		assert.EqualError(t, err, `expected integer, not "1"`, text)
	}
}

func TestJSONValues(t *testing.T) {
	s := parse(t, schema.JSON, `{"required":["id"],"additionalProperties":false,"properties":{"id":{"pattern":"^\\u00e9"},
		"secret":{"pattern":"(?=.*a)"},"lines":{"items":{"oneOf":[{"type":"null"},{"type":"number","multipleOf":0.01}]}}}}`)
	assert.Equal(t, `{"id":"é","secret":"a","lines":[19.99,null]}`, roundTrip(t, s, `{"id":"é", "secret":"a", "lines":[19.99, null]}`, ""))
	for json, cause := range map[string]string{
		`{}`:                       "at id: the property is required, and missing",
		`{"id":"e"}`:               `at id: "e" does not match ^\u00e9`,
		`{"id":1,"x":1}`:           "at x: the schema allows nothing here",
		`{"id":1,"lines":[0.001]}`: "at lines[0]: 0.001 is no multiple of 0.01",
		`{"id":1,"lines":[true]}`:  "at lines[0]: expected number or null, not true",
	} {
		_, err := s.Encode([]byte(json), "")
		assert.EqualError(t, err, cause)
	}
}

func closed(properties string, more ...string) string {
	return `{"type":"object","additionalProperties":false,"properties":{` + properties + `}` + strings.Join(more, "") + `}`
}

func TestJSONCompatibility(t *testing.T) {
	const a, b, c = `"a":{"type":"string"}`, `"b":{"type":"integer"}`, `"c":{"type":"boolean"}`
	open := func(properties string) string { return `{"type":"object","properties":{` + properties + `}}` }
	oneOf := func(choices ...string) string { return `{"oneOf":[` + strings.Join(choices, ",") + `]}` }
	event := func(kind string) string {
		return `{"type":"object","required":["kind"],"properties":{"kind":{"const":"` + kind + `"}}}`
	}
	tree := func(typ string) string { return open(`"n":{"type":"` + typ + `"},"children":{"items":{"$ref":"#"}}`) }
	extended := func(properties string) string {
		return `{` + draft2020 + `"allOf":[` + open(a) + `],"unevaluatedProperties":false,"properties":{` + properties + `}}`
	}
	conditional := func(properties string) string {
		return closed(properties, `,"if":{"required":["a"]},"then":{"required":["b"]},"not":{"required":["z"]}`)
	}
	for _, c := range []struct{ reader, writer, want string }{
		{closed(a + "," + b), closed(a), ""},
		{closed(a), closed(a + "," + b), "PROPERTY_REMOVED_FROM_CLOSED_CONTENT_MODEL #/b"},
		{open(a), open(a + "," + b), ""},
		{open(a + "," + b), open(a), "PROPERTY_ADDED_TO_OPEN_CONTENT_MODEL #/b"},
		{open(a + `,"b":{}`), open(a), ""},
		{closed(a), open(a), "ADDITIONAL_PROPERTIES_REMOVED #"},
		{closed(a, `,"required":["a"]`), closed(a), "REQUIRED_ATTRIBUTE_ADDED #/a"},
		{open(b), `{"type":"object","patternProperties":{"^b":{"type":"integer"}}}`, ""},
		{open(b), `{"type":"object","additionalProperties":{"type":"string"}}`, "PROPERTY_ADDED_NOT_COVERED_BY_PARTIALLY_OPEN_CONTENT_MODEL #/b"},
		{tree("number"), tree("integer"), ""},
		{tree("integer"), tree("number"), "TYPE_NARROWED #/n; TYPE_NARROWED #/children/*/n"},
		{`{"type":"string"}`, `{"type":"array"}`, "TYPE_CHANGED #"},
		{`{"enum":[1,2.0,-0.050,1e2,-0.0]}`, `{"enum":[2,-5E-2,100,0]}`, ""},
		{`{"enum":[10,0.1,-1]}`, `{"const":1}`, "ENUM_ARRAY_NARROWED #"},
		{`{"enum":[1]}`, `{"enum":[1,2]}`, "ENUM_ARRAY_NARROWED #"},
		{`{"maximum":9,"minLength":1}`, `{"exclusiveMaximum":9,"minLength":2}`, ""},
		{`{"maximum":8,"maxLength":1}`, `{"maximum":9}`, "MAXIMUM_DECREASED #; MAX_LENGTH_ADDED #"},
		{`{"multipleOf":0.1}`, `{"multipleOf":0.3}`, ""},
		{`{"pattern":"a"}`, `{"pattern":"b"}`, "PATTERN_CHANGED #"},
		{`{"items":[{},{"type":"null"}],"additionalItems":false}`, `{"items":[{}],"additionalItems":false}`, ""},
		{`{"items":[{},{"type":"null"}]}`, `{"items":[{}]}`, "ITEM_ADDED_TO_OPEN_CONTENT_MODEL #/1"},
		{`{"uniqueItems":true}`, `{}`, "UNIQUE_ITEMS_ADDED #"},
		{`{"dependencies":{"a":["b"]}}`, `{"dependencies":{"a":["b","c"]}}`, ""},
		{`{"dependencies":{"a":["b"]}}`, `{}`, "DEPENDENCY_ADDED #/a"},
		{oneOf(`{"type":"null"}`, `{"type":"string"}`), `{"type":["string","null"]}`, ""},
		{oneOf(`{"type":"null"}`, closed(a+","+b)), oneOf(`{"type":"null"}`, closed(a)), ""},
		{oneOf(`{"type":"null"}`, closed(a)), oneOf(`{"type":"null"}`, closed(a+","+b)), "PROPERTY_REMOVED_FROM_CLOSED_CONTENT_MODEL #/b"},
		{oneOf(event("x"), event("y"), event("z")), oneOf(event("y"), event("x")), ""},
		{oneOf(event("x")), oneOf(event("y"), event("x")), "SUM_TYPE_NARROWED #"},
		{oneOf(closed(a), closed(b), closed(c)), oneOf(closed(a), closed(b)), ""},
		{oneOf(`{"type":"number"}`, `{"type":"integer"}`), `{"type":"number"}`, "COMBINED_TYPE_SUBSCHEMAS_CHANGED #"},
		{extended(b + "," + c), extended(b), ""},
		{extended(b), extended(b + "," + c), "PROPERTY_REMOVED_FROM_CLOSED_CONTENT_MODEL #/c"},
		{conditional(a + "," + b + "," + c), conditional(a + "," + b), ""},
		{conditional(a + "," + b), closed(a + "," + b), "REQUIRED_ATTRIBUTE_ADDED #/b"},
	} {
		assert.Equal(t, c.want, verdict(parse(t, schema.JSON, c.reader), parse(t, schema.JSON, c.writer)), c)
	}
}

func TestJSONBoundsItsWork(t *testing.T) {
	doubling := func(core string) schema.Schema {
		definitions := `"0":` + core
		for i := range 60 {
			definitions += fmt.Sprintf(`,"%d":{"oneOf":[{"$ref":"#/$defs/%d"},{"$ref":"#/$defs/%[2]d"}]}`, i+1, i)
		}
		return parse(t, schema.JSON, `{"$ref":"#/$defs/60","$defs":{`+definitions+`}}`)
	}
	_, err := doubling(`{}`).Encode([]byte(`1`), "")
	assert.ErrorContains(t, err, "too many steps")
	assert.Equal(t, "TOO_COMPLEX", verdict(doubling(`{}`), parse(t, schema.JSON, `{"const":1}`)))
}
