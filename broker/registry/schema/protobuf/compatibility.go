package protobuf

import (
	"fmt"
	"strings"

	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/klamm-io/klamm/broker/registry/schema/internal/verdict"
)

type (
	message = protoreflect.MessageDescriptor
	field   = protoreflect.FieldDescriptor
)

// CanRead compares each of the writer's messages with the reader's of that name, field number by field number.
// A path is a field's full name.
func (s *Schema) CanRead(writer *Schema) []verdict.Incompatibility {
	c := comparison{writer: writer, met: map[[2]message]bool{}}
	if s.file.Package() != writer.file.Package() {
		c.refuse("PACKAGE_CHANGED", "", "the reader's package is %q, and the writer's is %q", s.file.Package(),
			writer.file.Package())
	}
	c.pairByName(s.file.Messages(), writer.file.Messages())
	for i := 0; i < len(c.queue); i++ {
		reader, written := c.queue[i][0], c.queue[i][1]
		if c.steps += reader.Fields().Len() + written.Fields().Len(); c.steps > verdict.MaxSteps {
			return verdict.TooComplex()
		}
		c.compareReadFields(reader, written)
		c.compareDroppedFields(reader, written)
		c.compareOneofs(reader, written)
	}
	return c.found
}

type comparison struct {
	writer *Schema
	// queue has each pair of a reader's and a writer's message once.
	queue [][2]message
	met   map[[2]message]bool
	found []verdict.Incompatibility
	steps int
}

func (c *comparison) refuse(rule string, path protoreflect.FullName, format string, args ...any) {
	c.found = verdict.Join(c.found, verdict.Of(rule, string(path), format, args...))
}

func (c *comparison) pair(reader, writer message) {
	if pair := [2]message{reader, writer}; !c.met[pair] {
		c.met[pair], c.queue = true, append(c.queue, pair)
	}
}

// pairByName covers the messages that a record may be. Imported ones count only where a field uses them.
func (c *comparison) pairByName(readers, writers protoreflect.MessageDescriptors) {
	for i := range writers.Len() {
		writer := writers.Get(i)
		switch reader := readers.ByName(writer.Name()); {
		case writer.IsMapEntry():
		case reader == nil:
			c.refuse("MESSAGE_REMOVED", writer.FullName(), "the reader lacks this message, which records may hold")
		default:
			c.pair(reader, writer)
			c.pairByName(reader.Messages(), writer.Messages())
		}
	}
}

func isRequired(f field) bool { return f != nil && f.Cardinality() == protoreflect.Required }

func (c *comparison) compareReadFields(reader, writer message) {
	for i := range reader.Fields().Len() {
		read := reader.Fields().Get(i)
		written := writer.Fields().ByNumber(read.Number())
		if written == nil {
			if extension, err := c.writer.types.FindExtensionByNumber(writer.FullName(), read.Number()); err == nil {
				written = extension.TypeDescriptor()
			}
		}
		if isRequired(read) && !isRequired(written) {
			c.refuse("REQUIRED_FIELD_ADDED", read.FullName(), "the reader requires field %d, and the writer does not",
				read.Number())
		}
		if written != nil {
			c.compareTypes(read, written, read.FullName())
		}
	}
}

func (c *comparison) compareDroppedFields(reader, writer message) {
	survives := map[protoreflect.OneofDescriptor]bool{}
	for i := range writer.Fields().Len() {
		if written := writer.Fields().Get(i); oneofOf(written) != nil {
			oneof := oneofOf(written)
			survives[oneof] = survives[oneof] || reader.Fields().ByNumber(written.Number()) != nil ||
				reader.Oneofs().ByName(oneof.Name()) != nil
		}
	}
	for i := range writer.Fields().Len() {
		switch written := writer.Fields().Get(i); {
		case reader.Fields().ByNumber(written.Number()) != nil:
		case isRequired(written):
			c.refuse("REQUIRED_FIELD_REMOVED", written.FullName(), "the reader lacks the required field %d",
				written.Number())
		case survives[oneofOf(written)]:
			c.refuse("ONEOF_FIELD_REMOVED", written.FullName(),
				"the reader lacks field %d, and would take oneof %s for unset", written.Number(),
				oneofOf(written).Name())
		}
	}
}

// oneofOf leaves out the oneof that stands behind an optional field.
func oneofOf(f field) protoreflect.OneofDescriptor {
	if oneof := f.ContainingOneof(); oneof != nil && !oneof.IsSynthetic() {
		return oneof
	}
	return nil
}

// compareOneofs refuses a oneof of fields that a writer may set together, since a reader keeps only the last.
func (c *comparison) compareOneofs(reader, writer message) {
	for i := range reader.Oneofs().Len() {
		oneof := reader.Oneofs().Get(i)
		var first field
		for j := range oneof.Fields().Len() {
			switch written := writer.Fields().ByNumber(oneof.Fields().Get(j).Number()); {
			case written == nil:
			case first == nil:
				first = written
			case oneofOf(first) == nil || oneofOf(first) != oneofOf(written):
				rule := "FIELD_MOVED_TO_EXISTING_ONEOF"
				if oneofOf(first) == nil && oneofOf(written) == nil {
					rule = "MULTIPLE_FIELDS_MOVED_TO_ONEOF"
				}
				c.refuse(rule, oneof.FullName(),
					"the writer may set both %s and %s, and the reader would keep only one",
					first.Name(), written.Name())
			}
		}
	}
}

// encoding is the same for the scalar kinds that can read each other's bytes.
func encoding(kind protoreflect.Kind) protoreflect.Kind {
	switch kind {
	case protoreflect.Int32Kind, protoreflect.Uint32Kind, protoreflect.Uint64Kind, protoreflect.BoolKind,
		protoreflect.EnumKind:
		return protoreflect.Int64Kind
	case protoreflect.Sint32Kind:
		return protoreflect.Sint64Kind
	case protoreflect.Sfixed32Kind:
		return protoreflect.Fixed32Kind
	case protoreflect.Sfixed64Kind:
		return protoreflect.Fixed64Kind
	case protoreflect.StringKind:
		return protoreflect.BytesKind
	}
	return kind
}

func describe(f field) string {
	switch {
	case f.IsMap():
		return fmt.Sprintf("map<%s, %s>", describe(f.MapKey()), describe(f.MapValue()))
	case f.Kind() == protoreflect.MessageKind:
		return string(f.Message().FullName())
	}
	return f.Kind().String()
}

func localName(m message) string {
	return strings.TrimPrefix(string(m.FullName()), string(m.ParentFile().Package())+".")
}

func (c *comparison) compareTypes(read, written field, path protoreflect.FullName) {
	changed := func(rule, reason string) {
		c.refuse(rule, path, "the reader's %s cannot hold the writer's %s%s", describe(read), describe(written), reason)
	}
	switch messages := read.Message() != nil || written.Message() != nil; {
	case read.IsMap() != written.IsMap(), messages && read.Kind() != written.Kind():
		changed("FIELD_KIND_CHANGED", "")
	case read.IsMap():
		c.compareTypes(read.MapKey(), written.MapKey(), path)
		c.compareTypes(read.MapValue(), written.MapValue(), path)
	case messages && localName(read.Message()) != localName(written.Message()):
		changed("FIELD_NAMED_TYPE_CHANGED", "")
	case messages:
		c.pair(read.Message(), written.Message())
	case encoding(read.Kind()) != encoding(written.Kind()):
		changed("FIELD_SCALAR_KIND_CHANGED", "")
	case read.Kind() == protoreflect.StringKind && written.Kind() == protoreflect.BytesKind:
		changed("FIELD_SCALAR_KIND_CHANGED", ", which need not be UTF-8")
	case written.IsList() && !read.IsList() && encoding(read.Kind()) != protoreflect.BytesKind:
		c.refuse("FIELD_NUMERIC_LABEL_CHANGED", path, "the writer repeats field %d, and the reader does not",
			read.Number())
	case isRequired(read) && read.Enum() != nil && !c.knowsAll(read.Enum(), written.Enum()):
		c.refuse("ENUM_CONST_REMOVED", path, "the field is required, and the writer has values that %s lacks",
			read.Enum().Name())
	}
}

// knowsAll matters because a closed enum takes a number that it does not know for a missing field.
func (c *comparison) knowsAll(reader, writer protoreflect.EnumDescriptor) bool {
	if !reader.IsClosed() {
		return true
	}
	if writer == nil || !writer.IsClosed() {
		return false
	}
	c.steps += writer.Values().Len()
	for i := range writer.Values().Len() {
		if reader.Values().ByNumber(writer.Values().Get(i).Number()) == nil {
			return false
		}
	}
	return true
}
