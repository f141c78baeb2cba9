// Package config defines every setting once, with its name, type, default,
// checks and meaning, and reads settings from properties files and the
// environment. It is not offered to other programs.
//
// The files named settings_*.go hold the definitions, one area each. Defining
// a setting is all it takes for it to be loaded, validated, described to
// clients and listed in docs/configuration.md.
package config

import (
	"fmt"
	"strings"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// A definition is what is known about a setting apart from its Go type.
type definition struct {
	name string
	area string // heading in the reference
	doc  string
	wire kmsg.ConfigType

	// defaultText is empty for a setting whose default is null or the empty list.
	defaultText string
	nullable    bool
	distinct    bool // a list that drops repeated items
	checks      []check

	index       int         // position in Values.parsed
	dynamic     bool        // may change while the broker runs
	perListener bool        // may be given with a listener's prefix
	hidden      bool        // described only once it is set
	fallbacks   []inherited // broker settings that supply a resource's default, best first
	synonyms    []string    // a broker setting and its other spellings, best first
}

// A check judges a parsed value. Its error continues the sentence "the value ...".
type check struct {
	allowed string // what passes, for the reference; may be empty
	test    func(value any) error
}

// An option adds a check or a property to a definition.
type option func(*definition)

// dynamic lets a broker setting be altered through the admin API. Whoever reads
// it must read it from the current Values, not keep it from the start.
func dynamic(d *definition) { d.dynamic = true }

// nullable makes an unset list null rather than empty.
func nullable(d *definition) { d.nullable = true }

// distinct drops the repeated items of a list.
func distinct(d *definition) { d.distinct = true }

// hidden leaves a setting out of descriptions until it is set.
func hidden(d *definition) { d.hidden = true }

func newDefinition(area string, wire kmsg.ConfigType, name, defaultText, doc string, options []option) *definition {
	d := &definition{
		name: name, area: area, doc: doc, wire: wire,
		defaultText: defaultText, nullable: wire != kmsg.ConfigTypeList,
	}
	for _, apply := range options {
		apply(d)
	}
	return d
}

// parse turns text into a value and checks it.
func (d *definition) parse(text string) (any, error) {
	value, err := parseValue(d.wire, strings.TrimSpace(text))
	if err != nil {
		return nil, err
	}
	if d.distinct {
		value = withoutRepeats(value.([]string))
	}
	for _, c := range d.checks {
		if err := c.test(value); err != nil {
			return nil, err
		}
	}
	return value, nil
}

// defaultValue returns the parsed default, nil for null.
func (d *definition) defaultValue() any {
	if d.defaultText == "" && d.nullable {
		return nil
	}
	value, err := parseValue(d.wire, d.defaultText)
	if err != nil {
		panic(fmt.Sprintf("the default of %s %v", d.name, err))
	}
	return value
}

// A registry holds the definitions of one kind of resource. It is filled while
// the package initializes and only read afterwards.
type registry struct {
	byName map[string]*definition
	all    []*definition
}

func (r *registry) add(d *definition) {
	if r.byName == nil {
		r.byName = map[string]*definition{}
	}
	if r.byName[d.name] != nil {
		panic(d.name + " is defined twice")
	}
	d.index = len(r.all)
	r.byName[d.name] = d
	r.all = append(r.all, d)
}

var brokerSettings registry

// Setting is a broker setting whose value has the Go type T.
type Setting[T any] struct {
	def     *definition
	convert func(any) T
}

// define registers a broker setting.
func define[T any](area string, t valueType[T], name, defaultText, doc string, options ...option) *Setting[T] {
	d := newDefinition(area, t.wire, name, defaultText, doc, options)
	brokerSettings.add(d)
	return &Setting[T]{def: d, convert: t.convert}
}

// Name returns the name that users write.
func (s *Setting[T]) Name() string { return s.def.name }

// Get returns the value in force, or the zero value for null. It takes no lock
// and allocates nothing. A returned slice must not be modified.
func (s *Setting[T]) Get(v *Values) T { return s.convert(v.parsed[s.def.index]) }
