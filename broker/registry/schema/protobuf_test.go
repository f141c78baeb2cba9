package schema_test

import (
	"encoding/base64"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protodesc"
	"google.golang.org/protobuf/types/descriptorpb"

	"github.com/klamm-io/klamm/broker/registry/schema"
)

const (
	proto2 = `syntax = "proto2";`
	proto3 = `syntax = "proto3";`
)

// These are in the stored form.
var protobufSamples = []string{`syntax = "proto3";
package shop;

import "google/protobuf/timestamp.proto";
import "confluent/meta.proto";
import "google/type/money.proto";

option java_package = "com.shop";

message Order {
  reserved 9 to 11;
  reserved "old";

  optional string note = 2 [json_name = "remark", (confluent.field_meta) = { params: { key: "a", value: "é\n\"" }, tags: "PII" }];
  google.protobuf.Timestamp placed_at = 1;
  message Line {
    State state = 1;
  }
  map<string, Line> lines = 3;

  oneof payment {
    google.type.Money cash = 4;
    string card = 5;
  }

  message Empty {}
}
enum State {
  NEW = 0;
  PAID = 2 [deprecated = true];
  LOST = -1;
}

service Orders {
  rpc Watch (Order) returns (stream Order.Line);
}
`, `syntax = "proto2";

extend A {
  optional double extra = 100 [default = -inf];
}

message A {
  required bytes raw = 1 [default = "\000\""];
  repeated group Item = 2 {
    repeated int32 n = 1 [packed = true];
  }
  optional .B outer = 3;

  extensions 100 to max;

  message B {}
}
message B {}
`, `edition = "2023";

message A {
  reserved old;

  int32 n = 1 [features = { field_presence: LEGACY_REQUIRED }];
  A next = 2 [features = { message_encoding: DELIMITED }];
}
`}

func TestProtobufTextAndDescriptorAreOneSchema(t *testing.T) {
	for _, text := range protobufSamples {
		s := parse(t, schema.Protobuf, "// A comment.\n"+strings.ReplaceAll(text, "\n", " "))
		assert.Equal(t, text, s.Text())
		fromDescriptor := parse(t, schema.Protobuf, s.Serialized())
		assert.Equal(t, text, fromDescriptor.Text())
		assert.Equal(t, s.Serialized(), fromDescriptor.Serialized())
		assert.Equal(t, s.Normalized(), parse(t, schema.Protobuf, s.Normalized()).Normalized())
		assert.Empty(t, s.CanRead(fromDescriptor))
	}
}

func TestProtobufTakesDescriptorProtoItself(t *testing.T) {
	original := protodesc.ToFileDescriptorProto(descriptorpb.File_google_protobuf_descriptor_proto)
	data, err := proto.Marshal(original)
	require.NoError(t, err)
	data, err = base64.StdEncoding.DecodeString(parse(t, schema.Protobuf, base64.StdEncoding.EncodeToString(data)).Serialized())
	require.NoError(t, err)
	var served descriptorpb.FileDescriptorProto
	require.NoError(t, proto.Unmarshal(data, &served))
	assert.Equal(t, "default", served.GetName())
	served.Name = original.Name
	assert.True(t, proto.Equal(original, &served))
}

func TestProtobufCommentEndsWithAnyLineEnd(t *testing.T) {
	for _, end := range []string{"\n", "\r\n", "\r"} {
		assert.Equal(t, "A", parse(t, schema.Protobuf, "// A comment."+end+"message A {}").Name())
	}
}

func TestProtobufNormalized(t *testing.T) {
	assert.Equal(t, "syntax = \"proto3\";\npackage p;\n\nmessage A {\n  .p.A a = 1;\n  int32 b = 2;\n}\n",
		parse(t, schema.Protobuf, proto3+`package p; message A { int32 b = 2; A a = 1; }`).Normalized())
}

func TestProtobufTakesWhatJavaClientsWrite(t *testing.T) {
	const entry = `repeated .A.TagsEntry tags = 1; message TagsEntry { option map_entry = true; string key = 1; int32 value = 2; }`
	plain := parse(t, schema.Protobuf, proto3+`message A { map<string, int32> tags = 1; }`)
	assert.Equal(t, plain.Text(), parse(t, schema.Protobuf, proto3+`message A {`+entry+`}`).Text())

	// Java's clients count the entry when they number B.
	spelled := parse(t, schema.Protobuf, proto3+`message A {`+entry+`message B {} }`)
	assert.Contains(t, spelled.Text(), "option map_entry = true")
	assert.Equal(t, `{"tags":{"a":1}}`, roundTrip(t, spelled, `{"tags":{"a":1}}`, ""))

	connect := parse(t, schema.Protobuf, proto3+`message A { int32 n = 1 [(confluent.field_meta) = {
		params: [{ key: "connect.type", value: "int16" }] }]; }`)
	assert.Contains(t, connect.Text(), `import "confluent/meta.proto";`)
}

func TestProtobufImports(t *testing.T) {
	imports := ""
	for name := range strings.FieldsSeq(`calendar_period color date datetime dayofweek decimal expr fraction interval latlng
		money month phone_number postal_address quaternion timeofday`) {
		imports += `import "google/type/` + name + `.proto";`
	}
	parse(t, schema.Protobuf, imports+`import "confluent/type/decimal.proto"; import "confluent/type/variant.proto";
		import "google/protobuf/api.proto"; import "google/protobuf/struct.proto";`)

	const user = proto3 + `import "b.proto"; message A { q.B b = 1; }`
	imported := parse(t, schema.Protobuf, proto3+`package q; message B { int32 n = 1; }`)
	s := parse(t, schema.Protobuf, user, "b.proto", imported.Serialized())
	assert.Equal(t, `{"b":{"n":1}}`, roundTrip(t, s, `{"b":{"n":1}}`, ""))
	changed := parse(t, schema.Protobuf, user, "b.proto", proto3+`package q; message B { string n = 1; }`)
	assert.Equal(t, "FIELD_SCALAR_KIND_CHANGED q.B.n", verdict(changed, s))
	assert.Contains(t, refusal(t, schema.Protobuf, user, "b.proto", `import "b.proto";`), "imports itself")
	assert.Contains(t, refusal(t, schema.Protobuf, user, "b.proto", `message {`), `in reference "b.proto"`)
}

func TestProtobufRefusals(t *testing.T) {
	for text, cause := range map[string]string{
		" ":                                    "empty",
		proto3 + "\nmessage A { B b = 1; }":    "unknown type B, at 2:13",
		proto3 + "\nmessage A { int32 a = 1 }": "at 2:25",
		proto3 + "message A { int32 a = 1; int32 b = 1; }":                       "same tag 1",
		proto3 + "message A { option map_entry = true; } message B { A a = 1; }": "map",
		"AAAA": "in the base64 file descriptor",
	} {
		assert.Contains(t, refusal(t, schema.Protobuf, text), cause)
	}
}

func TestProtobufCompatibility(t *testing.T) {
	for _, c := range []struct{ syntax, reader, writer, want string }{
		{proto3, `int64 renamed = 1; string added = 2;`, `int32 a = 1; bool removed = 3;`, ""},
		{proto3, `sint32 a = 1;`, `int32 a = 1;`, "FIELD_SCALAR_KIND_CHANGED M.a"},
		{proto3, `bytes a = 1;`, `string a = 1;`, ""},
		{proto3, `string a = 1;`, `bytes a = 1;`, "FIELD_SCALAR_KIND_CHANGED M.a"},
		{proto3, `M a = 1;`, `bytes a = 1;`, "FIELD_KIND_CHANGED M.a"},
		{proto3, `N a = 1; message N {}`, `M a = 1;`, "FIELD_NAMED_TYPE_CHANGED M.a"},
		{proto3, `map<string, double> a = 1;`, `map<string, float> b = 1;`, "FIELD_SCALAR_KIND_CHANGED M.a"},
		{proto3, ``, `map<string, float> b = 1;`, ""},
		{proto3, `int32 a = 1;`, `repeated int32 a = 1;`, "FIELD_NUMERIC_LABEL_CHANGED M.a"},
		{proto3, `repeated int32 a = 1;`, `optional int32 a = 1;`, ""},
		{proto3, ``, `message N {}`, "MESSAGE_REMOVED M.N"},
		{proto3, `oneof o { int32 a = 1; int32 c = 3; }`, `int32 a = 1;`, ""},
		{proto3, `oneof o { int32 a = 1; int32 b = 2; }`, `int32 a = 1; int32 b = 2;`, "MULTIPLE_FIELDS_MOVED_TO_ONEOF M.o"},
		{proto3, `oneof o { int32 a = 1; int32 b = 2; }`, `oneof o { int32 a = 1; } int32 b = 2;`, "FIELD_MOVED_TO_EXISTING_ONEOF M.o"},
		{proto3, `oneof o { int32 a = 1; }`, `oneof o { int32 a = 1; int32 b = 2; }`, "ONEOF_FIELD_REMOVED M.b"},
		{proto3, ``, `oneof o { int32 a = 1; } optional int32 b = 2;`, ""},
		{proto2, `required int32 a = 1;`, `optional int32 a = 1;`, "REQUIRED_FIELD_ADDED M.a"},
		{proto2, ``, `required int32 a = 1;`, "REQUIRED_FIELD_REMOVED M.a"},
		{proto2, `required E a = 1; enum E { A = 0; }`, `required E a = 1; enum E { A = 0; B = 1; }`, "ENUM_CONST_REMOVED M.a"},
	} {
		reader := parse(t, schema.Protobuf, c.syntax+"message M {"+c.reader+"}")
		assert.Equal(t, c.want, verdict(reader, parse(t, schema.Protobuf, c.syntax+"message M {"+c.writer+"}")), c)
	}
	assert.Equal(t, "PACKAGE_CHANGED", verdict(parse(t, schema.Protobuf, "package a;"), parse(t, schema.Protobuf, "package b;")))
}

func TestProtobufValues(t *testing.T) {
	s := parse(t, schema.Protobuf, protobufSamples[0])
	const order = `{"note":"é","placed_at":"2026-03-01T12:00:00Z","lines":{"tea":{"state":"PAID"}},"cash":{"units":"3"}}`
	assert.Equal(t, order, roundTrip(t, s, order, ""))
	for message, want := range map[string]string{"": "\x00", "shop.Order.Line": "\x04\x00\x00", "Order.Empty": "\x04\x00\x04"} {
		payload, err := s.Encode([]byte(`{}`), message)
		require.NoError(t, err)
		assert.Equal(t, want, string(payload))
	}
	assert.Equal(t, `{"state":"LOST"}`, roundTrip(t, s, `{"state":-1}`, "Order.Line"))
	_, err := s.Encode([]byte(`{}`), "google.type.Money")
	assert.ErrorContains(t, err, "its first is shop.Order")
	_, err = s.Encode([]byte(`{"nota":1}`), "")
	assert.ErrorContains(t, err, `unknown field "nota"`)
}

func TestProtobufBoundsHostileValues(t *testing.T) {
	s := parse(t, schema.Protobuf, proto3+`import "google/protobuf/any.proto";
		message A { google.protobuf.Any any = 1; repeated A `+strings.Repeat("x", 1000)+` = 2; }`)
	var nested []byte
	for range 600 {
		nested = protowire.AppendBytes([]byte("\x0a\x14/google.protobuf.Any\x12"), nested)
	}
	for payload, cause := range map[string]string{
		"\x00" + string(protowire.AppendBytes([]byte{0x0a}, nested)): "past its limit",
		"\x00" + strings.Repeat("\x12\x00", 10_000):                  "past its limit",
		"\xfe\xff\xff\xff\x0f\x00":                                   "lead to no message",
		"\x02\x02":                                                   "lead to no message",
		"":                                                           "lead to no message",
	} {
		_, err := s.Decode([]byte(payload))
		require.Error(t, err)
		assert.Regexp(t, cause+"|nested deeper", err.Error())
	}
}
