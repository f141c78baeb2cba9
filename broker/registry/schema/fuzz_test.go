package schema_test

import (
	"encoding/json"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/klamm-io/klamm/broker/registry/schema"
)

// fuzzFormat holds that whatever parses has forms that parse to the same, can read itself, and turns
// payloads only into JSON. The data is tried as a payload and as JSON.
func fuzzFormat(f *testing.F, format schema.Format, samples ...string) {
	for i := 0; i < len(samples); i += 2 {
		f.Add(samples[i], []byte(samples[i+1]))
	}
	first := parse(f, format, samples[0])
	f.Fuzz(func(t *testing.T, text string, data []byte) {
		s, err := schema.Parse(schema.Source{Format: format, Text: text})
		if err != nil {
			return
		}
		stored := parse(t, format, s.Text())
		require.Equal(t, s.Text(), stored.Text())
		require.Equal(t, s.Normalized(), parse(t, format, s.Normalized()).Normalized())
		parse(t, format, s.Serialized())
		for _, fault := range stored.CanRead(s) {
			require.Contains(t, []string{"TOO_COMPLEX", "AMBIGUOUS_ALIAS"}, fault.Rule, fault)
		}
		s.CanRead(first)
		first.CanRead(s)
		if decoded, err := s.Decode(data); err == nil {
			require.True(t, json.Valid(decoded), "%s", decoded)
		}
		if payload, err := s.Encode(data, ""); err == nil && format != schema.Protobuf {
			if _, err := s.Decode(payload); err != nil {
				require.ErrorContains(t, err, "limit")
			}
		}
	})
}

func FuzzAvro(f *testing.F) {
	all := `{"type":"record","name":"a.R","aliases":["Q"],"fields":[{"name":"n","type":["null","R",{"type":"map","values":"long"}],"default":null},
		{"name":"e","type":{"type":"enum","name":"E","namespace":"","symbols":["A"],"default":"A"}}, /* a comment */
		{"name":"d","type":{"type":"fixed","name":"F","size":2,"logicalType":"decimal","precision":4,"scale":1},"default":"ab"},
		{"name":"t","type":{"type":"array","items":{"type":"long","logicalType":"timestamp-micros"}},"aliases":["u"]}]}`
	fuzzFormat(f, schema.Avro, all, "\x00\x00ab\x01\x02\x02\x00", all, `{"n":{"a":1},"e":"A","d":1.5,"t":["2026-03-01T00:00:00Z"]}`,
		`["double","bytes","string","boolean"]`, `"\u00ff"`)
}

func FuzzProtobuf(f *testing.F) {
	var samples []string
	for _, text := range protobufSamples {
		samples = append(samples, text, "\x00\x12\x01a", parse(f, schema.Protobuf, text).Serialized(), `{"n":1}`)
	}
	fuzzFormat(f, schema.Protobuf, samples...)
}

func FuzzJSONSchema(f *testing.F) {
	fuzzFormat(f, schema.JSON,
		`{"$id":"a/b","properties":{"a":{"$ref":"#/definitions/n"}},"patternProperties":{"^\\u0061":{"enum":[1,{}]}},"required":["a"],
			"additionalProperties":false,"dependencies":{"a":["b"]},"definitions":{"n":{"oneOf":[{"type":"null"},{"items":[{"$ref":"#"}]}]}}}`,
		`{"a":[{"a":null}]}`,
		`{`+draft2020+`"if":{"minimum":1,"multipleOf":0.5},"then":{"not":{"const":2}},"contains":{"maxLength":1},"maxContains":1,
			"anyOf":[{"prefixItems":[true]},{"uniqueItems":true}],"unevaluatedItems":false,"unevaluatedProperties":false}`, `["a",1e2]`)
}
