package protobuf

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/bufbuild/protocompile/walk"
	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/types/descriptorpb"
	"google.golang.org/protobuf/types/dynamicpb"
)

// printer writes a linked descriptor as text, in the layout of Confluent's registry.
type printer struct {
	// types gives custom options their names.
	types *dynamicpb.Types
	// symbols has every full name that could hide a type's short name.
	symbols       map[protoreflect.FullName]bool
	normalizes    bool
	spellsEntries bool

	syntax string
	out    []byte
	depth  int
}

func newPrinter(file protoreflect.FileDescriptor, types *dynamicpb.Types) printer {
	p := printer{types: types, symbols: map[protoreflect.FullName]bool{}}
	for _, visible := range withImports(file) {
		for name := visible.Package(); name != ""; name = name.Parent() {
			p.symbols[name] = true
		}
		_ = walk.Descriptors(visible, func(d protoreflect.Descriptor) error { // The visitor never fails.
			p.symbols[d.FullName()] = true
			return nil
		})
	}
	return p
}

func withImports(file protoreflect.FileDescriptor) []protoreflect.FileDescriptor {
	files, seen := []protoreflect.FileDescriptor{file}, map[string]bool{}
	for i := 0; i < len(files); i++ {
		for j := range files[i].Imports().Len() {
			if imported := files[i].Imports().Get(j); !seen[imported.Path()] {
				seen[imported.Path()], files = true, append(files, imported.FileDescriptor)
			}
		}
	}
	return files
}

func (p *printer) line(format string, args ...any) {
	p.out = append(fmt.Appendf(append(p.out, strings.Repeat("  ", p.depth)...), format, args...), '\n')
}

// section puts an empty line before what write prints, if that is anything and follows something.
func (p *printer) section(write func()) {
	start := len(p.out)
	if start > 0 && p.out[start-2] != '{' {
		p.out = append(p.out, '\n')
	}
	before := len(p.out)
	if write(); len(p.out) == before {
		p.out = p.out[:start]
	}
}

func (p *printer) block(heading string, body func()) {
	p.line("%s {", heading)
	start := len(p.out)
	p.depth++
	body()
	if p.depth--; len(p.out) == start {
		p.out = append(p.out[:start-1], "}\n"...)
		return
	}
	p.line("}")
}

func (p *printer) print(file *descriptorpb.FileDescriptorProto) string {
	if p.syntax = cmp.Or(file.GetSyntax(), "proto2"); p.syntax == "editions" {
		p.line("edition = %q;", strings.TrimPrefix(file.GetEdition().String(), "EDITION_"))
	} else {
		p.line("syntax = %q;", p.syntax)
	}
	if file.GetPackage() != "" {
		p.line("package %s;", file.GetPackage())
	}
	s := newScope(protoreflect.FullName(file.GetPackage()), file.GetMessageType(), file.GetExtension())
	p.section(func() { p.imports(file) })
	p.section(func() { p.optionLines(file.GetOptions()) })
	p.section(func() { p.extensions(s, file.GetExtension()) })
	p.section(func() { p.declarations(s, file.GetEnumType()) })
	p.section(func() {
		for _, service := range file.GetService() {
			p.service(s.name, service)
		}
	})
	return string(p.out)
}

func (p *printer) imports(file *descriptorpb.FileDescriptorProto) {
	var plain, public []string
	for i, path := range file.GetDependency() {
		if slices.Contains(file.GetPublicDependency(), int32(i)) {
			public = append(public, "public "+quote(path))
		} else {
			plain = append(plain, quote(path))
		}
	}
	if p.normalizes {
		slices.Sort(plain)
		slices.Sort(public)
	}
	for _, imported := range append(plain, public...) {
		p.line("import %s;", imported)
	}
}

// typeName returns the shortest name that Protobuf's search, from the scope outwards, takes to the type.
func (p *printer) typeName(from protoreflect.FullName, dotted string) string {
	full := dotted[1:]
	for end := len(full); end > 0 && !p.normalizes; {
		start := strings.LastIndexByte(full[:end], '.') + 1
		if first := full[start:end]; !isKeyword(first) && p.find(from, first) == full[:end] {
			return full[start:]
		}
		end = start - 1
	}
	return dotted
}

func (p *printer) find(from protoreflect.FullName, name string) string {
	for ; ; from = from.Parent() {
		if full := from.Append(protoreflect.Name(name)); p.symbols[full] || from == "" {
			return string(full)
		}
	}
}

func isKeyword(word string) bool {
	const others = " extend extensions map oneof option optional repeated required reserved stream "
	_, scalar := descriptorpb.FieldDescriptorProto_Type_value["TYPE_"+strings.ToUpper(word)]
	return scalar && word == strings.ToLower(word) || strings.Contains(others, " "+word+" ")
}

func (p *printer) declarations(s *scope, enums []*descriptorpb.EnumDescriptorProto) {
	p.messagesBefore(s, math.MaxInt)
	for _, enum := range enums {
		p.block("enum "+enum.GetName(), func() { p.enum(enum) })
	}
}

func (p *printer) enum(enum *descriptorpb.EnumDescriptorProto) {
	var ranges [][2]int32
	for _, r := range enum.GetReservedRange() {
		ranges = append(ranges, [2]int32{r.GetStart(), r.GetEnd()})
	}
	p.reserved(ranges, math.MaxInt32, enum.GetReservedName())
	p.section(func() { p.optionLines(enum.GetOptions()) })
	values := slices.Clone(enum.GetValue())
	if p.normalizes { // The first value is the default.
		sortByNumber(values[1:])
	}
	p.section(func() {
		for _, value := range values {
			p.line("%s = %d%s;", value.GetName(), value.GetNumber(), bracketed(p.options(value.GetOptions())))
		}
	})
}

func sortByNumber[T interface{ GetNumber() int32 }](list []T) {
	slices.SortStableFunc(list, func(a, b T) int { return cmp.Compare(a.GetNumber(), b.GetNumber()) })
}

const lastFieldNumber = int32(protowire.MaxValidNumber)

func rangeText(first, last, highest int32) string {
	switch last {
	case first:
		return fmt.Sprint(first)
	case highest:
		return fmt.Sprint(first, " to max")
	}
	return fmt.Sprint(first, " to ", last)
}

func (p *printer) reserved(ranges [][2]int32, highest int32, names []string) {
	if p.normalizes {
		slices.SortFunc(ranges, func(a, b [2]int32) int { return cmp.Compare(a[0], b[0]) })
		names = slices.Sorted(slices.Values(names))
	}
	for _, r := range ranges {
		p.line("reserved %s;", rangeText(r[0], r[1], highest))
	}
	for _, name := range names {
		if p.syntax != "editions" || !protoreflect.Name(name).IsValid() {
			name = quote(name)
		}
		p.line("reserved %s;", name)
	}
}

func (p *printer) service(from protoreflect.FullName, service *descriptorpb.ServiceDescriptorProto) {
	from = from.Append(protoreflect.Name(service.GetName()))
	argument := func(streams bool, name string) string {
		if streams {
			return "stream " + p.typeName(from, name)
		}
		return p.typeName(from, name)
	}
	p.block("service "+service.GetName(), func() {
		p.optionLines(service.GetOptions())
		for _, m := range service.GetMethod() {
			heading := fmt.Sprintf("rpc %s (%s) returns (%s)", m.GetName(),
				argument(m.GetClientStreaming(), m.GetInputType()), argument(m.GetServerStreaming(), m.GetOutputType()))
			if len(p.options(m.GetOptions())) == 0 {
				p.line("%s;", heading)
			} else {
				p.block(heading, func() { p.optionLines(m.GetOptions()) })
			}
		}
	})
}

func (p *printer) optionLines(options proto.Message) {
	for _, option := range p.options(options) {
		p.line("option %s;", option)
	}
}
