package avro

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"github.com/klamm-io/klamm/broker/registry/schema/internal/document"
	"github.com/klamm-io/klamm/broker/registry/schema/internal/jsontree"
)

type parser struct {
	named map[string]*node
	// defined has the named types of the present document.
	defined map[string]*node
	// fields of the present document wait for their defaults to be checked, which needs complete types.
	fields []*field
}

func (p *parser) document(source string) (*node, error) {
	tree, err := jsontree.Parse(jsontree.BlankComments(source))
	if err != nil {
		return nil, err
	}
	p.defined, p.fields = map[string]*node{}, nil
	root, err := p.parse(tree, "")
	if err != nil {
		return nil, err
	}
	for name, n := range p.defined {
		// Two references may each hold a copy of one type.
		if earlier := p.named[name]; earlier != nil && definition(earlier) != definition(n) {
			return nil, fmt.Errorf("a reference defines %s in another way", name)
		}
		p.named[name] = n
	}
	e := newEncoder(len(source))
	for _, f := range p.fields {
		e.out = e.out[:0]
		if f.hasDefault = e.encodeDefault(f, 0) == nil; e.steps < 0 {
			return nil, fmt.Errorf("the default of field %s is too large", f.name)
		}
	}
	return root, nil
}

func (p *parser) parse(v *jsontree.Value, namespace string) (*node, error) {
	switch v.Kind() {
	case jsontree.String:
		return p.lookUp(v.Text, namespace)
	case jsontree.Array:
		return p.union(v, namespace)
	case jsontree.Object:
		return p.object(v, namespace)
	case jsontree.Absent:
		return nil, errors.New("the type is missing")
	}
	return nil, fmt.Errorf("a type is a name in quotes, an object or a list, not %s", v.Brief())
}

func (p *parser) lookUp(name, namespace string) (*node, error) {
	if kind(name).primitive() {
		return &node{kind: kind(name)}, nil
	}
	for _, full := range []string{qualify(name, namespace), name} {
		if n := p.defined[full]; n != nil {
			return n, nil
		}
		if n := p.named[full]; n != nil {
			return n, nil
		}
	}
	return nil, fmt.Errorf("the type %.200q is not defined before this place, nor by a reference", name)
}

func qualify(name, namespace string) string {
	if namespace == "" || strings.Contains(name, ".") {
		return strings.TrimPrefix(name, ".")
	}
	return namespace + "." + name
}

func (p *parser) union(v *jsontree.Value, namespace string) (*node, error) {
	n := &node{kind: union, positions: map[string]int{}}
	for _, item := range v.Items {
		branch, err := p.parse(item, namespace)
		if err != nil {
			return nil, err
		}
		if branch.kind == union {
			return nil, errors.New("a union holds another union")
		}
		if !n.number(branch.label()) {
			return nil, fmt.Errorf("a union has %s twice", branch.label())
		}
		n.branches = append(n.branches, branch)
	}
	return n, nil
}

// number gives the next position to a field, symbol or branch, unless the name is taken.
func (n *node) number(name string) bool {
	_, taken := n.positions[name]
	if !taken {
		n.positions[name] = len(n.positions)
	}
	return !taken
}

func (p *parser) object(v *jsontree.Value, namespace string) (n *node, err error) {
	n = &node{kind: kind(v.Get("type").Str()), logical: logicalTypeOf(v)}
	reserved := []string{"type", "name", "namespace", "doc", "aliases", "fields", "symbols", "size", "items", "values"}
	switch n.kind {
	case "":
		return nil, fmt.Errorf(`"type" must be a name in %s`, v.Brief())
	case array:
		n.element, err = p.parse(v.Get("items"), namespace)
		err = document.At("items", err)
	case mapping:
		n.element, err = p.parse(v.Get("values"), namespace)
		err = document.At("values", err)
	case "error":
		n.kind, n.isError = record, true
		err = p.define(n, v, namespace)
	case enum:
		reserved = append(reserved, "default")
		err = p.define(n, v, namespace)
	case record, fixed:
		err = p.define(n, v, namespace)
	default:
		if !n.kind.primitive() {
			return p.lookUp(string(n.kind), namespace)
		}
	}
	n.properties = without(v.Members, reserved...)
	return n, err
}

func without(members []jsontree.Member, names ...string) []jsontree.Member {
	return slices.DeleteFunc(slices.Clone(members),
		func(m jsontree.Member) bool { return slices.Contains(names, m.Name) })
}

func (p *parser) define(n *node, v *jsontree.Value, namespace string) (err error) {
	if own := v.Get("namespace"); own.Kind() == jsontree.String {
		namespace = own.Text
	}
	n.name, n.doc, n.positions = qualify(v.Get("name").Str(), namespace), stringOrNil(v.Get("doc")), map[string]int{}
	namespace, short := splitName(n.name)
	switch {
	case len(n.name) > document.MaxNameBytes:
		return document.LongName(n.name)
	case kind(n.name).primitive() || p.defined[n.name] != nil:
		return fmt.Errorf("the type %s is defined already", n.name)
	case strings.HasPrefix(namespace, "."):
		return fmt.Errorf("the namespace %q starts with a dot", namespace)
	}
	if err := checkName(string(n.kind), short); err != nil {
		return err
	}
	p.defined[n.name] = n
	if n.aliases, err = aliasesOf(v, namespace); err != nil {
		return err
	}
	switch n.kind {
	case record:
		return p.record(n, v.Get("fields"), namespace)
	case enum:
		return parseEnum(n, v)
	}
	size, err := strconv.ParseUint(literal(v.Get("size")), 10, 31)
	if n.sizeBytes = int(size); err != nil {
		return fmt.Errorf(`fixed type %s needs a whole number as its "size"`, n.name)
	}
	return nil
}

func literal(v *jsontree.Value) string {
	if v.Kind() != jsontree.Number {
		return ""
	}
	return v.Text
}

func stringOrNil(v *jsontree.Value) *jsontree.Value {
	if v.Kind() != jsontree.String {
		return nil
	}
	return v
}

// checkName takes the letters of any alphabet, as Java does. Namespaces are not checked: many hold a hyphen.
func checkName(of, name string) error {
	if name == "" {
		return fmt.Errorf(`a %s has no "name"`, of)
	}
	for i, r := range name {
		if r != '_' && !unicode.IsLetter(r) && (i == 0 || !unicode.IsDigit(r)) {
			return fmt.Errorf("the %s name %.200q may hold only letters, _ and, after the first, digits", of, name)
		}
	}
	return nil
}

func aliasesOf(v *jsontree.Value, namespace string) (aliases []string, err error) {
	list := v.Get("aliases")
	if list == nil {
		return nil, nil
	}
	if list.Kind() != jsontree.Array || slices.ContainsFunc(list.Items,
		func(v *jsontree.Value) bool { return v.Str() == "" }) {
		return nil, fmt.Errorf(`"aliases" must be a list of names, not %s`, list.Brief())
	}
	const maxAliases = 1000
	if len(list.Items) > maxAliases {
		return nil, fmt.Errorf("there are more than the limit of %d aliases", maxAliases)
	}
	for _, item := range list.Items {
		if alias := qualify(item.Text, namespace); !slices.Contains(aliases, alias) {
			aliases = append(aliases, alias)
		}
	}
	return aliases, nil
}

func parseEnum(n *node, v *jsontree.Value) error {
	symbols := v.Get("symbols")
	if symbols.Kind() != jsontree.Array {
		return fmt.Errorf(`enum %s needs a list of "symbols"`, n.name)
	}
	for _, symbol := range symbols.Items {
		if err := checkName("symbol", symbol.Str()); err != nil {
			return fmt.Errorf("in enum %s: %w", n.name, err)
		}
		if !n.number(symbol.Text) {
			return fmt.Errorf("enum %s has the symbol %s twice", n.name, symbol.Text)
		}
		n.symbols = append(n.symbols, symbol.Text)
	}
	if n.defaultSymbol = stringOrNil(v.Get("default")); n.defaultSymbol != nil {
		if _, known := n.positions[n.defaultSymbol.Text]; !known {
			return fmt.Errorf("the default %s of enum %s is none of its symbols", n.defaultSymbol.Brief(), n.name)
		}
	}
	return nil
}

func (p *parser) record(n *node, fields *jsontree.Value, namespace string) error {
	if fields.Kind() != jsontree.Array {
		return fmt.Errorf(`record %s needs a list of "fields"`, n.name)
	}
	for _, v := range fields.Items {
		name := v.Get("name").Str()
		if err := checkName("field", name); err != nil {
			return fmt.Errorf("in record %s: %w", n.name, err)
		}
		if !n.number(name) {
			return fmt.Errorf("record %s has the field %s twice", n.name, name)
		}
		f, err := p.field(v, namespace)
		if err != nil {
			return document.At(name, err)
		}
		n.fields = append(n.fields, f)
	}
	return nil
}

func (p *parser) field(v *jsontree.Value, namespace string) (f *field, err error) {
	f = &field{
		name: v.Get("name").Text, doc: stringOrNil(v.Get("doc")), declaredDefault: v.Get("default"),
		properties: without(v.Members, "name", "type", "doc", "default", "order", "aliases"),
	}
	switch order := strings.ToLower(v.Get("order").Str()); order {
	case "descending", "ignore":
		f.order = order
	case "", "ascending":
	default:
		return nil, fmt.Errorf(`"order" is ascending, descending or ignore, not %.40q`, order)
	}
	if f.aliases, err = aliasesOf(v, ""); err != nil {
		return nil, err
	}
	if f.declaredDefault != nil {
		p.fields = append(p.fields, f)
	}
	f.node, err = p.parse(v.Get("type"), namespace)
	return f, err
}
