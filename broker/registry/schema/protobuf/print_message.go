package protobuf

import (
	"slices"
	"strings"

	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/types/descriptorpb"
)

type (
	messageProto = descriptorpb.DescriptorProto
	fieldProto   = descriptorpb.FieldDescriptorProto
)

// scope is a file or message while it is printed.
//
// A payload names its message by position, and the messages that maps and groups imply take up positions too.
// So the declared messages must keep their places among those: each is printed before the first map or group
// that came after it.
type scope struct {
	name protoreflect.FullName
	// implied has the messages that a field stands for, by their full names with the leading dot.
	implied map[string]*messageProto
	// waiting are the declared messages still to print.
	waiting []placed
	// printed counts the implied messages so far.
	printed int
}

type placed struct {
	*messageProto
	impliedBefore int
}

func newScope(name protoreflect.FullName, messages []*messageProto, fields []*fieldProto) *scope {
	s, groups := &scope{name: name, implied: map[string]*messageProto{}}, map[string]bool{}
	for _, f := range fields {
		groups[f.GetTypeName()] = f.GetType() == descriptorpb.FieldDescriptorProto_TYPE_GROUP || groups[f.GetTypeName()]
	}
	for _, m := range messages {
		dotted := "." + string(name.Append(protoreflect.Name(m.GetName())))
		if isGroup, used := groups[dotted]; isGroup || used && m.GetOptions().GetMapEntry() {
			s.implied[dotted] = m
		} else {
			s.waiting = append(s.waiting, placed{m, len(s.implied)})
		}
	}
	return s
}

// spellEntries declares the entries of maps like any message, if leaving them out would move another.
// Java's clients count only the messages that they see in the text.
func (s *scope) spellEntries(messages []*messageProto) {
	if len(s.waiting) == 0 || s.waiting[len(s.waiting)-1].impliedBefore == 0 {
		return
	}
	for _, m := range s.implied {
		if !m.GetOptions().GetMapEntry() {
			return
		}
	}
	s.implied, s.waiting = nil, nil
	for _, m := range messages {
		s.waiting = append(s.waiting, placed{m, 0})
	}
}

func (p *printer) messagesBefore(s *scope, impliedCount int) {
	for ; len(s.waiting) > 0 && s.waiting[0].impliedBefore <= impliedCount; s.waiting = s.waiting[1:] {
		m := s.waiting[0].messageProto
		p.block("message "+m.GetName(), func() { p.message(s.name, m) })
	}
}

// makeWay prints the messages that must come before these fields.
func (p *printer) makeWay(s *scope, fields ...*fieldProto) {
	if slices.ContainsFunc(fields, func(f *fieldProto) bool { return s.implied[f.GetTypeName()] != nil }) {
		p.messagesBefore(s, s.printed)
	}
}

func (p *printer) message(outer protoreflect.FullName, m *messageProto) {
	s := newScope(outer.Append(protoreflect.Name(m.GetName())), m.GetNestedType(),
		slices.Concat(m.GetField(), m.GetExtension()))
	if p.spellsEntries {
		s.spellEntries(m.GetNestedType())
	}
	var ranges [][2]int32
	for _, r := range m.GetReservedRange() {
		ranges = append(ranges, [2]int32{r.GetStart(), r.GetEnd() - 1})
	}
	p.reserved(ranges, lastFieldNumber, m.GetReservedName())
	p.section(func() { p.optionLines(m.GetOptions()) })
	p.fields(s, m)
	p.section(func() {
		for _, r := range m.GetExtensionRange() {
			p.line("extensions %s%s;", rangeText(r.GetStart(), r.GetEnd()-1, lastFieldNumber),
				bracketed(p.options(r.GetOptions())))
		}
	})
	p.section(func() { p.extensions(s, m.GetExtension()) })
	p.section(func() { p.declarations(s, m.GetEnumType()) })
}

// fields prints the plain fields, and then the oneofs.
func (p *printer) fields(s *scope, m *messageProto) {
	fields := slices.Clone(m.GetField())
	if p.normalizes {
		sortByNumber(fields)
	}
	members, oneofs := map[int32][]*fieldProto{}, []int32{}
	p.section(func() {
		for _, f := range fields {
			if f.OneofIndex == nil || f.GetProto3Optional() {
				p.makeWay(s, f)
				p.field(s, f, p.label(f))
			} else if members[*f.OneofIndex] = append(members[*f.OneofIndex], f); len(members[*f.OneofIndex]) == 1 {
				oneofs = append(oneofs, *f.OneofIndex)
			}
		}
	})
	p.section(func() {
		for _, i := range oneofs {
			p.makeWay(s, members[i]...)
			p.block("oneof "+m.GetOneofDecl()[i].GetName(), func() {
				p.optionLines(m.GetOneofDecl()[i].GetOptions())
				for _, f := range members[i] {
					p.field(s, f, "")
				}
			})
		}
	})
}

func (p *printer) extensions(s *scope, fields []*fieldProto) {
	for len(fields) > 0 {
		count := 1
		for count < len(fields) && fields[count].GetExtendee() == fields[0].GetExtendee() {
			count++
		}
		p.makeWay(s, fields[:count]...)
		p.block("extend "+p.typeName(s.name, fields[0].GetExtendee()), func() {
			for _, f := range fields[:count] {
				p.field(s, f, p.label(f))
			}
		})
		fields = fields[count:]
	}
}

func (p *printer) label(f *fieldProto) string {
	if p.syntax == "proto2" || f.GetProto3Optional() ||
		f.GetLabel() == descriptorpb.FieldDescriptorProto_LABEL_REPEATED {
		return strings.ToLower(strings.TrimPrefix(f.GetLabel().String(), "LABEL_")) + " "
	}
	return ""
}

func (p *printer) fieldType(from protoreflect.FullName, f *fieldProto) string {
	if f.GetTypeName() != "" {
		return p.typeName(from, f.GetTypeName())
	}
	return strings.ToLower(strings.TrimPrefix(f.GetType().String(), "TYPE_"))
}

func (p *printer) field(s *scope, f *fieldProto, label string) {
	implied, options := s.implied[f.GetTypeName()], bracketed(p.fieldOptions(f))
	if implied == nil {
		p.line("%s%s %s = %d%s;", label, p.fieldType(s.name, f), f.GetName(), f.GetNumber(), options)
		return
	}
	s.printed++
	if entry := implied.GetField(); implied.GetOptions().GetMapEntry() {
		inside := s.name.Append(protoreflect.Name(implied.GetName()))
		p.line("map<%s, %s> %s = %d%s;", p.fieldType(inside, entry[0]), p.fieldType(inside, entry[1]),
			f.GetName(), f.GetNumber(), options)
		return
	}
	delete(s.implied, f.GetTypeName()) // A descriptor could use it many times, and a body is printed once.
	p.block(label+"group "+implied.GetName()+" = "+rangeText(f.GetNumber(), f.GetNumber(), 0)+options,
		func() { p.message(s.name, implied) })
}
