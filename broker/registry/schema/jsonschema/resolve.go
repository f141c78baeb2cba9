package jsonschema

import (
	"cmp"
	"fmt"
	"net/url"
	"strconv"
	"strings"

	"github.com/klamm-io/klamm/broker/registry/schema/internal/jsontree"
)

// The drafts, in order.
const (
	draft4    = 4
	draft6    = 6
	draft7    = 7
	draft2019 = 2019
	draft2020 = 2020
)

// maxAddressBytes keeps a long "$id" from being multiplied by the ones that are relative to it.
const maxAddressBytes = 2000

// resource is a document, or a schema within one that has an address of its own.
type resource struct {
	root    *jsontree.Value
	address *url.URL
	draft   int
	anchors map[string]*jsontree.Value
}

// library finds the targets of "$ref" among the documents at hand. An address is only ever a name.
type library struct {
	// resources are found by their addresses, and references also by their names as they are written.
	resources map[string]*resource
	// homes has the resource of each object.
	homes map[*jsontree.Value]*resource
}

func (l *library) addDocument(name, text string) (*jsontree.Value, error) {
	tree, err := jsontree.Parse(text)
	if err != nil {
		return nil, err
	}
	address := &url.URL{Scheme: "schema", Path: "/"}
	if named, err := address.Parse(name); err == nil {
		address = named
	}
	home := l.addResource(tree, address, draft7)
	if l.index(tree, home); name != "" {
		l.resources[name] = cmp.Or(l.homes[tree], home)
	}
	l.resources[address.String()] = cmp.Or(l.homes[tree], home)
	return tree, nil
}

func (l *library) addResource(root *jsontree.Value, address *url.URL, draft int) *resource {
	address.Fragment, address.RawFragment = "", ""
	r := &resource{root, address, cmp.Or(draftOf(root.Get("$schema").Str()), draft), map[string]*jsontree.Value{}}
	if l.resources[address.String()] == nil {
		l.resources[address.String()] = r
	}
	return r
}

func draftOf(metaschema string) int {
	_, path, _ := strings.Cut(metaschema, "://json-schema.org/")
	switch strings.TrimSuffix(path, "#") {
	case "draft-04/schema":
		return draft4
	case "draft-06/schema":
		return draft6
	case "draft-07/schema":
		return draft7
	case "draft/2019-09/schema":
		return draft2019
	case "draft/2020-12/schema":
		return draft2020
	}
	return 0
}

// index goes under unknown keywords too, since a "$ref" may lead there.
func (l *library) index(v *jsontree.Value, home *resource) {
	for _, item := range v.Items {
		l.index(item, home)
	}
	if v.Kind() != jsontree.Object {
		return
	}
	home = l.identify(v, home)
	l.homes[v] = home
	for _, member := range v.Members {
		switch member.Name {
		case "enum", "const", "default", "examples":
		case "properties", "patternProperties", "definitions", "$defs", "dependencies", "dependentSchemas":
			for _, named := range member.Value.Members {
				l.index(named.Value, home)
			}
		default:
			l.index(member.Value, home)
		}
	}
}

func (l *library) identify(v *jsontree.Value, home *resource) *resource {
	id := v.Get("$id").Str()
	if home.draft == draft4 {
		id = v.Get("id").Str()
	}
	if home.draft <= draft7 && v.Get("$ref") != nil && v != home.root {
		return home
	}
	path, anchor, _ := strings.Cut(id, "#")
	if address, err := home.address.Parse(path); path != "" && err == nil && len(address.String()) <= maxAddressBytes {
		home = l.addResource(v, address, home.draft)
	}
	for _, name := range []string{anchor, v.Get("$anchor").Str(), v.Get("$dynamicAnchor").Str()} {
		if name != "" {
			home.anchors[name] = v
		}
	}
	return home
}

// resolve returns nil for a metaschema, which is not at hand and is taken to allow everything.
func (l *library) resolve(ref string, from *resource) (*jsontree.Value, error) {
	path, fragment, _ := strings.Cut(ref, "#")
	if path != "" {
		var found *resource
		if address, err := from.address.Parse(path); err == nil {
			found = l.resources[address.String()]
		}
		if from = cmp.Or(found, l.resources[path]); from == nil && draftOf(path) != 0 {
			return nil, nil
		}
	}
	if from == nil {
		return nil, fmt.Errorf("%.200q is none of the schema's references, and nothing is ever fetched", path)
	}
	if unescaped, err := url.PathUnescape(fragment); err == nil {
		fragment = unescaped
	}
	target := from.anchors[fragment]
	if fragment == "" || fragment[0] == '/' {
		target = follow(from.root, fragment)
	}
	if target == nil {
		return nil, fmt.Errorf("%.200q leads nowhere", ref)
	}
	return target, nil
}

// follow reads a JSON pointer.
func follow(v *jsontree.Value, pointer string) *jsontree.Value {
	for _, step := range strings.Split(pointer, "/")[1:] {
		if i, err := strconv.Atoi(step); err == nil && v.Kind() == jsontree.Array && i >= 0 && i < len(v.Items) {
			v = v.Items[i]
		} else {
			v = v.Get(strings.ReplaceAll(strings.ReplaceAll(step, "~1", "/"), "~0", "~"))
		}
	}
	return v
}
