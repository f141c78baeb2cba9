package schema_test

import (
	"encoding/binary"
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/klamm-io/klamm/broker/registry/schema"
)

func record(fields string) string { return `{"type":"record","name":"R","fields":[` + fields + `]}` }

func TestAvroForms(t *testing.T) {
	s := parse(t, schema.Avro, `/* A licence, "quoted". */ {
		"z": 1, "a": {"y": 1, "x": 2}, "name": "shop.Order", "doc": "http://é\n", "type": "record", "aliases": ["Sale", "old.Buy"],
		"fields": [ // The fields.
			{"type": {"type": "long"}, "default": 0, "name": "id", "order": "ascending"},
			{"name": "to", "type": "people.Address"},
			{"name": "state", "type": {"symbols": ["NEW"], "type": "enum", "name": "State", "namespace": "shop"}},
			{"name": "before", "type": ["null", "shop.State"]}]}`,
		"people.Address", `{"type":"record","name":"Address","namespace":"people","fields":[]}`)
	assert.Equal(t, "shop.Order", s.Name())
	assert.Equal(t, `{"type":"record","name":"Order","namespace":"shop","doc":"http://é\n","fields":[`+
		`{"name":"id","type":"long","default":0},{"name":"to","type":"people.Address"},`+
		`{"name":"state","type":{"type":"enum","name":"State","symbols":["NEW"]}},{"name":"before","type":["null","State"]}],`+
		`"z":1,"a":{"y":1,"x":2},"aliases":["Sale","old.Buy"]}`, s.Text())
	assert.Equal(t, `{"name":"shop.Order","type":"record","doc":"http://é\n","fields":[`+
		`{"name":"id","type":"long","default":0},{"name":"to","type":"people.Address"},`+
		`{"name":"state","type":{"name":"shop.State","type":"enum","symbols":["NEW"]}},{"name":"before","type":["null","shop.State"]}],`+
		`"a":{"x":2,"y":1},"z":1,"aliases":["old.Buy","shop.Sale"]}`, s.Normalized())
	assert.Equal(t, `"string"`, parse(t, schema.Avro, `{"type": "string"}`).Text())
}

func TestAvroRefusals(t *testing.T) {
	for text, cause := range map[string]string{
		"{\n  \"type\": }":                                            "at 2:11",
		record(`{"name":"a","type":"Missing"}`):                       `at a: the type "Missing" is not defined`,
		record(`{"name":"a"}`):                                        "at a: the type is missing",
		record(`{"name":"a-b","type":"int"}`):                         `the field name "a-b"`,
		record(`{"name":"a","type":"int"},{"name":"a","type":"int"}`): "has the field a twice",
		record(`{"name":"a","type":` + record("") + `}`):              "R is defined already",
		`["int","int"]`:                                               "a union has int twice",
		`["int",["long"]]`:                                            "holds another union",
		`{"type":"enum","name":"E","symbols":["A"],"default":"B"}`:    "none of its symbols",
		`{"type":"fixed","name":"F","size":-1}`:                       "whole number",
		`{"type":"record","name":"R"}`:                                `needs a list of "fields"`,
	} {
		assert.Contains(t, refusal(t, schema.Avro, text), cause)
	}
	parse(t, schema.Avro, `"R"`, "a", record(""), "b", record(""))
	assert.Contains(t, refusal(t, schema.Avro, `"R"`, "a", record(""), "b", record(`{"name":"a","type":"int"}`)), "in another way")
}

func TestAvroCompatibility(t *testing.T) {
	a := func(typ string) string { return record(`{"name":"a","type":` + typ + `}`) }
	enum := func(rest string) string { return a(`{"type":"enum","name":"E","symbols":` + rest + `}`) }
	for _, c := range []struct{ reader, writer, want string }{
		{a(`"long"`), a(`"int"`), ""},
		{a(`"int"`), a(`"long"`), "TYPE_MISMATCH R.a"},
		{a(`"int"`), record(""), "READER_FIELD_MISSING_DEFAULT_VALUE R.a"},
		{a(`"int","default":1`), record(""), ""},
		{a(`"string","default":null`), record(""), "READER_FIELD_MISSING_DEFAULT_VALUE R.a"},
		{a(`["int","null"],"default":null`), record(""), ""},
		{record(`{"name":"b","type":"int","aliases":["a"]}`), a(`"int"`), ""},
		{a(`["null","double"]`), a(`"float"`), ""},
		{a(`"int"`), a(`["null","int"]`), "TYPE_MISMATCH R.a"},
		{a(`["null","int"]`), a(`["string","int"]`), "MISSING_UNION_BRANCH R.a"},
		{enum(`["A"]`), enum(`["A","B"]`), "MISSING_ENUM_SYMBOLS R.a"},
		{enum(`["A"],"default":"A"`), enum(`["A","B"]`), ""},
		{a(`{"type":"fixed","name":"F","size":1}`), a(`{"type":"fixed","name":"F","size":2}`), "FIXED_SIZE_MISMATCH R.a"},
		{`{"type":"record","name":"S","fields":[]}`, record(""), "NAME_MISMATCH S"},
		{`{"type":"record","name":"S","aliases":["R"],"fields":[]}`, record(""), ""},
		{a(`["null","R"]`), a(`["null","R"]`), ""},
		{`["null",` + a(`"int"`) + `]`, a(`"string"`), "TYPE_MISMATCH R.a"},
	} {
		assert.Equal(t, c.want, verdict(parse(t, schema.Avro, c.reader), parse(t, schema.Avro, c.writer)), c)
	}
}

func TestAvroValues(t *testing.T) {
	logical := func(base, name string) string { return fmt.Sprintf(`{"type":%q,"logicalType":%q}`, base, name) }
	const money = `"logicalType":"decimal","precision":5,"scale":2}`
	for _, c := range []struct{ schema, given, payload, decoded string }{
		{`"string"`, `"tea"`, "\x06tea", `"tea"`},
		{`"long"`, `9007199254740993`, "\x82\x80\x80\x80\x80\x80\x80\x20", `9007199254740993`},
		{`"float"`, `0.1`, "\xcd\xcc\xcc\x3d", `0.1`},
		{`"double"`, `"-Infinity"`, "\x00\x00\x00\x00\x00\x00\xf0\xff", `"-Infinity"`},
		{`"bytes"`, `"\u0000\u00ff"`, "\x04\x00\xff", `"\u0000ÿ"`},
		{`["null","int"]`, `{"int":1}`, "\x02\x02", `1`},
		{`["null","int","string"]`, `"a"`, "\x04\x02a", `{"string":"a"}`},
		{`["int","long"]`, `{"long":1}`, "\x02\x02", `{"long":1}`},
		{`{"type":"map","values":"boolean"}`, `{"a":true}`, "\x02\x02a\x01\x00", `{"a":true}`},
		{record(`{"name":"a","type":"int","default":3},{"name":"b","type":["int","null"]}`), `{}`, "\x06\x02", `{"a":3,"b":null}`},
		{logical("int", "date"), `-1`, "\x01", `"1969-12-31"`},
		{logical("int", "time-millis"), `"00:00:01.5"`, "\xb8\x17", `"00:00:01.5"`},
		{logical("long", "timestamp-millis"), `"1970-01-01T00:59:59.999+01:00"`, "\x01", `"1969-12-31T23:59:59.999Z"`},
		{logical("long", "timestamp-millis"), `9223372036854775807`, "\xfe\xff\xff\xff\xff\xff\xff\xff\xff\x01", `9223372036854775807`},
		{`{"type":"bytes",` + money, `1.28`, "\x04\x00\x80", `1.28`},
		{`{"type":"bytes",` + money, `"-1.28"`, "\x02\x80", `-1.28`},
		{`{"type":"fixed","name":"F","size":3,` + money, `-0.01`, "\xff\xff\xff", `-0.01`},
	} {
		s := parse(t, schema.Avro, c.schema)
		for _, json := range []string{c.given, c.decoded} {
			payload, err := s.Encode([]byte(json), "")
			require.NoError(t, err, c)
			assert.Equal(t, c.payload, string(payload), c)
		}
		assert.Equal(t, c.decoded, roundTrip(t, s, c.given, ""))
	}

	s := parse(t, schema.Avro, record(`{"name":"n","type":"int"},{"name":"price","type":["null",{"type":"bytes",`+money+`]},
		{"name":"parts","type":{"type":"array","items":["null","R"]},"default":[]}`))
	for json, cause := range map[string]string{
		`{}`:                          "at n: the field is missing, and has no default",
		`{"n":1,"m":2}`:               `R has no field "m"`,
		`{"n":2147483648}`:            "at n: expected int, not 2147483648",
		`{"n":1,"price":1.005}`:       "at price: 1.005 does not fit 5 digits with 2 after the point",
		`{"n":1,"price":"1,50"}`:      `at price: expected a decimal number, not "1,50"`,
		`{"n":1,"parts":[{"n":"1"}]}`: `at parts[0].n: expected int, not "1"`,
		`{"n":1,"parts":[null,7]}`:    `at parts[1]: expected null or R, not 7`,
	} {
		_, err := s.Encode([]byte(json), "")
		assert.EqualError(t, err, cause)
	}
}

func TestAvroBoundsHostileValues(t *testing.T) {
	doubling := `"null"`
	for i := range 60 {
		previous := fmt.Sprintf(`"R%d"`, i-1)
		if i == 0 {
			previous = doubling
		}
		doubling = fmt.Sprintf(`{"type":"record","name":"R%d","fields":[{"name":"a","type":%s},{"name":"b","type":%s}]}`, i, doubling, previous)
	}
	huge := string(binary.AppendVarint(nil, 1<<62))
	for _, c := range []struct{ schema, payload, cause string }{
		{`{"type":"array","items":"null"}`, huge, "expands past its limit"},
		{doubling, "", "expands past its limit"},
		{record(`{"name":"a","type":"R"}`), "", "nested deeper"},
		{`"bytes"`, huge, "ends in the middle"},
		{`["null","int"]`, "\x04", "no choice number 2"},
		{`"int"`, "\x02\x02", "1 bytes follow"},
	} {
		_, err := parse(t, schema.Avro, c.schema).Decode([]byte(c.payload))
		assert.ErrorContains(t, err, c.cause)
	}
	assert.Contains(t, refusal(t, schema.Avro,
		record(`{"name":"a","type":{"type":"fixed","name":"F","size":2000000000},"default":""}`)), "too large")
}
