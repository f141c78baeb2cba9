package schema_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/klamm-io/klamm/broker/registry/schema"
)

// source takes the references as names and texts in turn.
func source(format schema.Format, text string, references ...string) schema.Source {
	s := schema.Source{Format: format, Text: text}
	for i := 0; i < len(references); i += 2 {
		s.References = append(s.References,
			schema.Reference{Name: references[i], Source: &schema.Source{Format: format, Text: references[i+1]}})
	}
	return s
}

func parse(t require.TestingT, format schema.Format, text string, references ...string) schema.Schema {
	parsed, err := schema.Parse(source(format, text, references...))
	require.NoError(t, err, text)
	return parsed
}

func refusal(t *testing.T, format schema.Format, text string, references ...string) string {
	t.Helper()
	_, err := schema.Parse(source(format, text, references...))
	require.Error(t, err, "%.200s", text)
	return err.Error()
}

// verdict lists each fault as "RULE path".
func verdict(reader, writer schema.Schema) string {
	var faults []string
	for _, fault := range reader.CanRead(writer) {
		faults = append(faults, strings.TrimSpace(fault.Rule+" "+fault.Path))
	}
	return strings.Join(faults, "; ")
}

func roundTrip(t require.TestingT, s schema.Schema, json, message string) string {
	payload, err := s.Encode([]byte(json), message)
	require.NoError(t, err, json)
	decoded, err := s.Decode(payload)
	require.NoError(t, err, json)
	return string(decoded)
}

func TestFormatsDoNotMix(t *testing.T) {
	avro, json := parse(t, "", `"string"`), parse(t, schema.JSON, `{}`)
	assert.Equal(t, schema.Avro, avro.Format())
	assert.Equal(t, "SCHEMA_TYPE_CHANGED", verdict(json, avro))
	assert.Contains(t, refusal(t, "XML", `{}`), "choose AVRO, PROTOBUF or JSON")
	_, err := schema.Parse(schema.Source{Format: schema.JSON, Text: `{}`,
		References: []schema.Reference{{Name: "a", Source: &schema.Source{Text: `"int"`}}}})
	assert.EqualError(t, err, `reference "a" is AVRO, and the schema is JSON`)
}

func TestLimits(t *testing.T) {
	nested := func(open, core, end string, depth int) string {
		return strings.Repeat(open, depth) + core + strings.Repeat(end, depth)
	}
	assert.Contains(t, refusal(t, schema.Avro, strings.Repeat(" ", schema.MaxTextBytes)+`"int"`), "over the limit of 2097152")
	parse(t, schema.Avro, nested(`{"type":"array","items":`, `"int"`, "}", 500))
	for _, depth := range []int{501, 20_000} {
		const tooDeep = "nested deeper than the limit of 500"
		assert.Contains(t, refusal(t, schema.Avro, nested(`{"type":"array","items":`, `"int"`, "}", depth)), tooDeep)
		assert.Contains(t, refusal(t, schema.JSON, nested(`{"not":`, `{}`, "}", depth)), tooDeep)
		assert.Contains(t, refusal(t, schema.Protobuf, "option (a) = "+nested("{a", "{}", "}", depth)+";"), tooDeep)
	}

	long := strings.Repeat("n", 600)
	assert.Contains(t, refusal(t, schema.Protobuf, "message "+long+" { message "+long+" {} }"), "limit of 1000 bytes")
	assert.Contains(t, refusal(t, schema.Avro, `{"type":"fixed","size":1,"name":"`+long+"."+long+`"}`), "limit of 1000 bytes")
	uses := ""
	for i := range schema.MaxTextBytes / len(long) {
		uses += fmt.Sprintf(`,{"name":"f%d","type":"R"}`, i)
	}
	assert.Contains(t, refusal(t, schema.Avro, `{"type":"record","name":"`+long+`.R","fields":[`+uses[1:]+`]}`), "written out")

	chain := func(depth int) schema.Source {
		s := schema.Source{Text: `"int"`}
		for i := range depth {
			inner := s
			s.References = []schema.Reference{{Name: fmt.Sprint("a", i), Source: &inner}, {Name: fmt.Sprint("b", i), Source: &inner}}
		}
		return s
	}
	_, err := schema.Parse(chain(schema.MaxReferenceDepth)) // It has 2^100 paths.
	require.NoError(t, err)
	_, err = schema.Parse(chain(schema.MaxReferenceDepth + 1))
	assert.ErrorContains(t, err, "deeper than the limit of 100")

	many := func(count int, text string) (references []string) {
		for i := range count {
			references = append(references, fmt.Sprint(i), text)
		}
		return references
	}
	assert.Contains(t, refusal(t, schema.Avro, `"int"`, many(schema.MaxReferences+1, `"int"`)...), "limit of 1000 references")
	assert.Contains(t, refusal(t, schema.Avro, `"int"`, many(9, strings.Repeat(" ", schema.MaxTextBytes))...), "limit of 16777216")
}

func TestNothingIsFetched(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { t.Error("a schema was fetched") }))
	defer server.Close()
	t.Chdir(t.TempDir())
	require.NoError(t, os.WriteFile("other.json", []byte(`{}`), 0o600))
	require.NoError(t, os.WriteFile("other.proto", []byte(`syntax = "proto3";`), 0o600))
	absolute, err := filepath.Abs("other.json")
	require.NoError(t, err)

	for _, target := range []string{server.URL + "/other.json", "other.json", "file://" + filepath.ToSlash(absolute)} {
		assert.Contains(t, refusal(t, schema.JSON, fmt.Sprintf(`{"$ref":%q}`, target)), "none of the schema's references")
	}
	parse(t, schema.JSON, fmt.Sprintf(`{"$schema":%q}`, server.URL))
	assert.Contains(t, refusal(t, schema.Protobuf, `import "other.proto";`), "neither a reference nor a well-known type")
}
