package schemas

import (
	"fmt"
	"math/rand/v2"
	"testing"

	"github.com/bufbuild/protocompile"
	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/types/dynamicpb"

	"github.com/klamm-io/klamm/broker/registry/schema"
)

func protobufFile(d dice) string {
	syntax := pick(d, "syntax", "proto2", "proto3", "proto3")
	text := fmt.Sprintf(`syntax = %q; enum E { ZERO = 0; %s }`, syntax, pick(d, "enum", "", "ONE = 1;"))
	for _, name := range []string{"A", "B"} {
		text += "message " + name + " {" + protobufFields(d.at(name), syntax) + "}"
	}
	return text
}

func protobufFields(d dice, syntax string) string {
	var plain, oneof string
	for number := 1; number <= 4; number++ {
		d := d.at(fmt.Sprint(number))
		kinds := pick(d, "family", []string{"int32", "int64", "uint32", "bool", "E"}, []string{"sint32", "sint64"},
			[]string{"fixed32", "sfixed32", "float"}, []string{"fixed64", "double"}, []string{"string", "bytes"}, []string{"A", "B", "bytes"})
		kind, rest := pick(d, "kind", kinds...), fmt.Sprintf(" %s%d = %d;", pick(d, "name", "a", "b"), number, number)
		switch label := pick(d, "label", "absent", "absent", "", "", "optional", "repeated", "required", "map", "oneof", "oneof"); {
		case label == "absent":
		case label == "oneof":
			oneof += kind + rest
		case label == "map":
			plain += "map<string, " + kind + ">" + rest
		case label == "required" && (syntax == "proto3" || kind == "A" || kind == "B"), label == "" && syntax == "proto2":
			plain += "optional " + kind + rest
		default:
			plain += label + " " + kind + rest
		}
	}
	if oneof != "" {
		return plain + "oneof choice {" + oneof + "}"
	}
	return plain
}

// firstMessage compiles with the library's own driver.
func firstMessage(t *testing.T, text string) protoreflect.MessageDescriptor {
	sources := protocompile.SourceResolver{Accessor: protocompile.SourceAccessorFromMap(map[string]string{"a.proto": text})}
	files, err := (&protocompile.Compiler{Resolver: &sources}).Compile(t.Context(), "a.proto")
	require.NoError(t, err, text)
	return files[0].Messages().Get(0)
}

func randomMessage(random *rand.Rand, descriptor protoreflect.MessageDescriptor, depth int) *dynamicpb.Message {
	message := dynamicpb.NewMessage(descriptor)
	for i := range descriptor.Fields().Len() {
		switch f := descriptor.Fields().Get(i); {
		case f.Cardinality() != protoreflect.Required && (depth > 2 || random.IntN(4) == 0):
		case f.IsMap():
			message.Mutable(f).Map().Set(protoreflect.ValueOf("key").MapKey(), randomValue(random, f.MapValue(), depth))
		case f.IsList():
			for range 1 + random.IntN(2) {
				message.Mutable(f).List().Append(randomValue(random, f, depth))
			}
		default:
			message.Set(f, randomValue(random, f, depth))
		}
	}
	return message
}

// randomValue gives odd numbers, which no cut to fewer bits turns into a zero that counts as unset.
func randomValue(random *rand.Rand, f protoreflect.FieldDescriptor, depth int) protoreflect.Value {
	if f.Message() != nil {
		return protoreflect.ValueOf(randomMessage(random, f.Message(), depth+1))
	}
	n := random.Uint64() | 1
	value := object{
		"bool": true, "int32": int32(n), "int64": int64(n), "uint32": uint32(n), "sint32": int32(n), "sint64": int64(n),
		"fixed32": uint32(n), "sfixed32": int32(n), "fixed64": n, "float": float32(1.5), "double": 2.5, "string": "é",
		"bytes": []byte{0xff},
	}[f.Kind().String()]
	if f.Enum() != nil {
		value = f.Enum().Values().Get(f.Enum().Values().Len() - 1).Number()
	}
	return protoreflect.ValueOf(value)
}

// requireAllRead fails if the reader has lost a field that it declares, as it does with the wrong wire type.
func requireAllRead(t *testing.T, written, read protoreflect.Message, schemas string) {
	written.Range(func(w protoreflect.FieldDescriptor, value protoreflect.Value) bool {
		r := read.Descriptor().Fields().ByNumber(w.Number())
		zero := w.Enum() != nil && w.Enum().Values().Len() == 1
		if r != nil && !zero {
			require.True(t, read.Has(r), "%s is lost\n%s", w.FullName(), schemas)
			if w.Message() != nil && w.Cardinality() != protoreflect.Repeated && !r.IsList() {
				requireAllRead(t, value.Message(), read.Get(r).Message(), schemas)
			}
		}
		return true
	})
}

func TestProtobufDataIsReadable(t *testing.T) {
	t.Parallel()
	random, compatible := rand.New(rand.NewPCG(*seed, 0)), 0
	for number := range *pairs {
		readerDice, writerDice := pairOfDice(number)
		readerText, writerText := protobufFile(readerDice), protobufFile(writerDice)
		writer := parse(t, schema.Protobuf, writerText)
		if readerText == writerText || len(parse(t, schema.Protobuf, readerText).CanRead(writer)) > 0 {
			continue
		}
		compatible++
		schemas := "reader " + readerText + "\nwriter " + writerText
		readerMessage, writerMessage := firstMessage(t, readerText), firstMessage(t, writer.Text())
		for range 10 {
			written, read := randomMessage(random, writerMessage, 0), dynamicpb.NewMessage(readerMessage)
			data, err := proto.Marshal(written)
			require.NoError(t, err)
			require.NoError(t, proto.Unmarshal(data, read), schemas)
			requireAllRead(t, written, read, schemas)
		}
	}
	t.Log(compatible, "of", *pairs, "pairs differ and are compatible")
	require.Greater(t, compatible, *pairs/5)
}
