package avro

import (
	"slices"
	"strconv"

	"github.com/klamm-io/klamm/broker/registry/schema/internal/jsontree"
)

// Text returns the schema as Java's Schema.toString writes it. Types from references stay names.
func (s *Schema) Text() string { return render(s.root, jsontree.AsWritten) }

// Normalized returns the schema with full names, and with aliases and properties sorted.
func (s *Schema) Normalized() string { return render(s.root, jsontree.Sorted) }

func render(root *node, style jsontree.Style) string {
	written := map[*node]bool{}
	p := printer{style: style, byName: func(n *node) bool {
		known := n.referenced || written[n]
		written[n] = true
		return known
	}}
	p.node(root, "")
	return string(p.out)
}

// definition is a named type by itself, with the named types in it as names.
func definition(n *node) string {
	p := printer{style: jsontree.Sorted, byName: func(*node) bool { return true }}
	p.named(n, "")
	return string(p.out)
}

type printer struct {
	out    []byte
	style  jsontree.Style
	byName func(*node) bool
}

func (p *printer) raw(text string)    { p.out = append(p.out, text...) }
func (p *printer) string(text string) { p.out = jsontree.AppendString(p.out, text) }
func (p *printer) member(name string) { p.out = jsontree.AppendName(p.out, name) }

func (p *printer) stringMember(name, text string) {
	p.member(name)
	p.string(text)
}

func (p *printer) optional(name string, v *jsontree.Value) {
	if v != nil {
		p.member(name)
		p.out = v.Append(p.out, p.style)
	}
}

func (p *printer) list(name string, count int, item func(i int)) {
	if name != "" {
		p.member(name)
	}
	p.raw("[")
	for i := range count {
		p.out = jsontree.Comma(p.out)
		item(i)
	}
	p.raw("]")
}

func (p *printer) node(n *node, namespace string) {
	switch {
	case n.name != "" && p.byName(n):
		p.string(p.relative(n.name, namespace))
	case n.name != "":
		p.named(n, namespace)
	case n.kind == union:
		p.list("", len(n.branches), func(i int) { p.node(n.branches[i], namespace) })
	case n.kind.primitive() && len(n.properties) == 0:
		p.string(string(n.kind))
	default:
		p.raw("{")
		p.stringMember("type", string(n.kind))
		if n.element != nil {
			p.member(map[kind]string{array: "items", mapping: "values"}[n.kind])
			p.node(n.element, namespace)
		}
		p.out = append(jsontree.AppendMembers(p.out, n.properties, p.style), '}')
	}
}

func (p *printer) relative(name, namespace string) string {
	own, short := splitName(name)
	if p.style == jsontree.AsWritten && own == namespace && !kind(short).primitive() {
		return short
	}
	return name
}

func (p *printer) named(n *node, outer string) {
	namespace, _ := splitName(n.name)
	p.raw("{")
	p.heading(n, outer)
	p.optional("doc", n.doc)
	switch n.kind {
	case record:
		p.list("fields", len(n.fields), func(i int) { p.field(n.fields[i], namespace) })
	case enum:
		p.list("symbols", len(n.symbols), func(i int) { p.string(n.symbols[i]) })
		p.optional("default", n.defaultSymbol)
	default:
		p.member("size")
		p.raw(strconv.Itoa(n.sizeBytes))
	}
	p.out = jsontree.AppendMembers(p.out, n.properties, p.style)
	p.aliases(n.aliases, namespace)
	p.raw("}")
}

func (p *printer) heading(n *node, outer string) {
	namespace, short := splitName(n.name)
	typeName := string(n.kind)
	if n.isError {
		typeName = "error"
	}
	if p.style == jsontree.AsWritten {
		p.stringMember("type", typeName)
		p.stringMember("name", short)
	} else {
		p.stringMember("name", n.name)
		p.stringMember("type", typeName)
	}
	if namespace != outer && (p.style == jsontree.AsWritten || namespace == "") {
		p.stringMember("namespace", namespace)
	}
}

func (p *printer) aliases(aliases []string, namespace string) {
	if len(aliases) == 0 {
		return
	}
	if p.style != jsontree.AsWritten {
		aliases = slices.Sorted(slices.Values(aliases))
	}
	p.list("aliases", len(aliases), func(i int) {
		if own, _ := splitName(aliases[i]); own == "" && namespace != "" {
			p.string("." + aliases[i]) // Without the dot it would move into the namespace.
		} else {
			p.string(p.relative(aliases[i], namespace))
		}
	})
}

func (p *printer) field(f *field, namespace string) {
	p.raw("{")
	p.stringMember("name", f.name)
	p.member("type")
	p.node(f.node, namespace)
	p.optional("doc", f.doc)
	p.optional("default", f.declaredDefault)
	if f.order != "" {
		p.stringMember("order", f.order)
	}
	p.aliases(f.aliases, "")
	p.out = append(jsontree.AppendMembers(p.out, f.properties, p.style), '}')
}
