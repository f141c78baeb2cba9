package config

import (
	"fmt"
	"maps"
	"math"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/protocol"
)

// A resourceKind is a kind of thing, such as a topic, that has settings of its
// own and takes their defaults from the broker.
type resourceKind struct {
	registry
	noun   string
	source kmsg.ConfigSource // of a value that is set on the resource
}

var resourceKinds = map[kmsg.ConfigResourceType]*resourceKind{}

func defineKind(resource kmsg.ConfigResourceType, noun string, source kmsg.ConfigSource) *resourceKind {
	kind := &resourceKind{noun: noun, source: source}
	resourceKinds[resource] = kind
	return kind
}

// inherited is a broker setting that supplies a resource setting's default.
type inherited struct {
	from  *definition
	scale int64 // resource units in one broker unit
}

// ResourceSetting is a setting of a topic or another resource.
type ResourceSetting[T any] struct {
	def     *definition
	convert func(any) T
}

// defineOn registers a setting of a kind of resource.
func defineOn[T any](
	kind *resourceKind, t valueType[T], name, defaultText, doc string, options ...option,
) *ResourceSetting[T] {
	d := newDefinition("", t.wire, name, defaultText, doc, options)
	kind.add(d)
	return &ResourceSetting[T]{def: d, convert: t.convert}
}

// inherit registers a resource setting with the type, default, checks and
// meaning of the broker setting that supplies its default.
func inherit[T any](kind *resourceKind, name string, from *Setting[T], options ...option) *ResourceSetting[T] {
	d := newDefinition("", from.def.wire, name, from.def.defaultText, from.def.doc, nil)
	d.checks, d.distinct = slices.Clone(from.def.checks), from.def.distinct
	d.fallbacks = []inherited{{from.def, 1}}
	for _, apply := range options {
		apply(d)
	}
	kind.add(d)
	return &ResourceSetting[T]{def: d, convert: from.convert}
}

// fallback takes the default from a broker setting, times scale, unless an
// earlier fallback has a value. The broker settings become synonyms.
func fallback[T any](from *Setting[T], scale int64) option {
	return func(d *definition) {
		d.fallbacks = append(d.fallbacks, inherited{from.def, scale})
		var names []string
		for _, f := range d.fallbacks {
			names = append(names, f.from.name)
		}
		for _, f := range d.fallbacks {
			f.from.synonyms = names
		}
	}
}

// Name returns the name that users write.
func (s *ResourceSetting[T]) Name() string { return s.def.name }

// Get returns the resource's own value, else the one that it takes from the
// broker, else the default. A returned slice must not be modified.
func (s *ResourceSetting[T]) Get(r *ResourceValues) T { return s.convert(r.value(s.def)) }

// ResourceValues is the settings of one resource on one broker. It is immutable.
type ResourceValues struct {
	kind      *resourceKind
	broker    *Values
	overrides map[string]string
}

func (r *ResourceValues) value(d *definition) any {
	if text, ok := r.overrides[d.name]; ok {
		if value, err := d.parse(text); err == nil {
			return value
		}
	}
	for _, f := range d.fallbacks {
		value := r.broker.parsed[f.from.index]
		if value == nil {
			continue
		}
		if number, ok := value.(int64); ok && len(d.fallbacks) > 1 {
			return scaleTime(number, f.scale)
		}
		return value
	}
	return d.defaultValue()
}

// scaleTime converts a span to a finer unit. Every negative span means "no limit".
func scaleTime(span, scale int64) int64 {
	if span < 0 {
		return -1
	}
	return min(span, math.MaxInt64/scale) * scale
}

// validate checks each of a resource's own settings by itself.
func (k *resourceKind) validate(configs map[string]string) error {
	for _, name := range slices.Sorted(maps.Keys(configs)) {
		d := k.byName[name]
		if d == nil {
			return protocol.Errorf(kerr.InvalidConfig, "%.200q is not a %s setting%s", name, k.noun, k.suggest(name))
		}
		if _, err := d.parse(configs[name]); err != nil {
			return protocol.Errorf(kerr.InvalidConfig, "%s=%.200q %v", name, configs[name], err)
		}
	}
	return nil
}

// CheckTopicSetting judges one setting of a topic by itself. The error begins with its origin.
func CheckTopicSetting(entry Entry) error {
	if err := topicKind.validate(map[string]string{entry.Name: entry.Value}); err != nil {
		return fmt.Errorf("%s: %s", entry.Origin, *protocol.Message(err))
	}
	return nil
}

func (k *resourceKind) suggest(name string) string {
	for _, d := range k.all {
		if slices.ContainsFunc(d.fallbacks, func(f inherited) bool { return f.from.name == name }) {
			return fmt.Sprintf("; on a %s it is called %s", k.noun, d.name)
		}
	}
	return didYouMean(name, maps.Keys(k.byName))
}

// IsList reports whether a setting holds a list, which can be appended to and subtracted from.
func IsList(resource kmsg.ConfigResourceType, name string) bool {
	d := lookup(resource, name)
	return d != nil && d.wire == kmsg.ConfigTypeList
}

// ListDefault returns the list that appending and subtracting start from when a
// resource has no value of its own. As in Kafka, that is the built-in default.
func ListDefault(resource kmsg.ConfigResourceType, name string) string {
	if d := lookup(resource, name); d != nil {
		return d.defaultText
	}
	return ""
}

func lookup(resource kmsg.ConfigResourceType, name string) *definition {
	if resource == kmsg.ConfigResourceTypeBroker {
		return brokerSettings.byName[name]
	}
	if kind := resourceKinds[resource]; kind != nil {
		return kind.byName[name]
	}
	return nil
}
