package protobuf

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/types/descriptorpb"

	"github.com/klamm-io/klamm/broker/registry/schema/internal/document"
)

// quote escapes in ways that Protobuf shares with Go, and never the bytes of UTF-8, whose tables change.
func quote(text string) string {
	quoted := []byte{'"'}
	for i, r := range text {
		switch {
		case r == '"' || r == '\\':
			quoted = append(quoted, '\\', byte(r))
		case r == '\n':
			quoted = append(quoted, `\n`...)
		case r < ' ' || r == 0x7f || !strings.HasPrefix(text[i:], string(r)):
			quoted = fmt.Appendf(quoted, `\%03o`, text[i])
		default:
			quoted = append(quoted, string(r)...)
		}
	}
	return string(append(quoted, '"'))
}

func bracketed(options []string) string {
	if len(options) == 0 {
		return ""
	}
	return " [" + strings.Join(options, ", ") + "]"
}

func (p *printer) fieldOptions(f *fieldProto) (options []string) {
	if f.DefaultValue != nil {
		options = append(options, "default = "+defaultText(f))
	}
	if f.JsonName != nil && f.Extendee == nil && f.GetJsonName() != camelCase(f.GetName()) {
		options = append(options, "json_name = "+quote(f.GetJsonName()))
	}
	return append(options, p.options(f.GetOptions())...)
}

func defaultText(f *fieldProto) string {
	switch f.GetType() {
	case descriptorpb.FieldDescriptorProto_TYPE_STRING:
		return quote(f.GetDefaultValue())
	case descriptorpb.FieldDescriptorProto_TYPE_BYTES: // A descriptor holds these escaped.
		return `"` + f.GetDefaultValue() + `"`
	}
	return f.GetDefaultValue()
}

// camelCase is the name that a field has in JSON unless it says otherwise.
func camelCase(name string) string {
	words := strings.Split(name, "_")
	for i, word := range words {
		if i > 0 && word != "" {
			words[i] = strings.ToUpper(word[:1]) + word[1:]
		}
	}
	return strings.Join(words, "")
}

// options returns "name = value" for each. A descriptor may hold options that no import declares, and since
// text has no way to write those, they are left out.
func (p *printer) options(options proto.Message) []string {
	if !options.ProtoReflect().IsValid() {
		return nil
	}
	data, _ := proto.MarshalOptions{AllowPartial: true}.Marshal(options) // It came from bytes, or was checked.
	named := options.ProtoReflect().New()
	reader := proto.UnmarshalOptions{Resolver: p.types, AllowPartial: true, RecursionLimit: document.MaxDepth}
	if reader.Unmarshal(data, named.Interface()) != nil {
		named = options.ProtoReflect()
	}
	return assignments(named, "(%s)", " = ")
}

// assignments does what prototext would, but that varies its output on purpose, and this is part of an identity.
func assignments(message protoreflect.Message, extensionFormat, equals string) (list []string) {
	var fields []protoreflect.FieldDescriptor
	message.Range(func(f protoreflect.FieldDescriptor, _ protoreflect.Value) bool {
		fields = append(fields, f)
		return true
	})
	slices.SortFunc(fields, func(a, b protoreflect.FieldDescriptor) int { return cmp.Compare(a.Number(), b.Number()) })
	for _, f := range fields {
		name := f.TextName()
		if f.IsExtension() {
			name = fmt.Sprintf(extensionFormat, f.FullName())
		}
		for _, value := range valueTexts(f, message.Get(f)) {
			list = append(list, name+equals+value)
		}
	}
	return list
}

func valueTexts(f protoreflect.FieldDescriptor, value protoreflect.Value) (texts []string) {
	switch {
	case f.IsMap():
		value.Map().Range(func(k protoreflect.MapKey, v protoreflect.Value) bool {
			texts = append(texts, fmt.Sprintf("{ key: %s, value: %s }", valueText(f.MapKey(), k.Value()),
				valueText(f.MapValue(), v)))
			return true
		})
		slices.Sort(texts)
	case f.IsList():
		for i := range value.List().Len() {
			texts = append(texts, valueText(f, value.List().Get(i)))
		}
	default:
		texts = append(texts, valueText(f, value))
	}
	return texts
}

func valueText(f protoreflect.FieldDescriptor, value protoreflect.Value) string {
	switch f.Kind() {
	case protoreflect.StringKind:
		return quote(value.String())
	case protoreflect.BytesKind:
		return quote(string(value.Bytes()))
	case protoreflect.MessageKind, protoreflect.GroupKind:
		return "{ " + strings.Join(assignments(value.Message(), "[%s]", ": "), ", ") + " }"
	case protoreflect.FloatKind, protoreflect.DoubleKind:
		return strings.TrimPrefix(strings.ToLower(fmt.Sprint(value.Interface())), "+")
	case protoreflect.EnumKind:
		if known := f.Enum().Values().ByNumber(value.Enum()); known != nil {
			return string(known.Name())
		}
		return strconv.Itoa(int(value.Enum()))
	}
	return value.String()
}
