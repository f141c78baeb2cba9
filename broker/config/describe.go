package config

import (
	"cmp"
	"maps"
	"slices"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// Description is one setting as DescribeConfigs reports it.
type Description struct {
	Name      string
	Value     *string
	Source    kmsg.ConfigSource
	ReadOnly  bool
	Sensitive bool
	Type      kmsg.ConfigType
	Doc       string
	Synonyms  []Synonym // every value given for the setting, the one in force first
}

// Synonym is a value given for a setting, under this or another name.
type Synonym struct {
	Name   string
	Value  *string
	Source kmsg.ConfigSource
}

// Describe returns this broker's settings by name: all that Klamm honours, and
// any other that was given a value.
func (v *Values) Describe() []Description {
	names := slices.Collect(maps.Keys(brokerSettings.byName))
	names = slices.AppendSeq(names, maps.Keys(v.static))
	names = slices.AppendSeq(names, maps.Keys(v.clusterDefaults))
	names = slices.AppendSeq(names, maps.Keys(v.thisBroker))
	slices.Sort(names)

	var all []Description
	for _, name := range slices.Compact(names) {
		described := v.describe(name)
		d := brokerSettings.byName[name]
		if d == nil || !d.hidden || described.Source != kmsg.ConfigSourceDefaultConfig {
			all = append(all, described)
		}
	}
	return all
}

func (v *Values) describeClusterDefaults() []Description {
	defaults := v.WithDynamic(v.clusterDefaults, nil)
	var all []Description
	for _, name := range slices.Sorted(maps.Keys(v.clusterDefaults)) {
		described := defaults.describe(name)
		described.Synonyms = slices.DeleteFunc(described.Synonyms, func(s Synonym) bool {
			return s.Source != kmsg.ConfigSourceDynamicDefaultBrokerConfig
		})
		all = append(all, described)
	}
	return all
}

func (v *Values) describe(name string) Description {
	synonyms := v.synonyms(name)
	described := Description{Name: name, Source: sourceOf(synonyms), Synonyms: synonyms}
	if d := brokerSettings.byName[name]; d != nil {
		described.Value = formatValue(v.parsed[d.index])
		described.ReadOnly, described.Type, described.Doc = !d.dynamic, d.wire, d.doc
	} else if d := perListenerDefinition(name); d != nil && synonyms != nil {
		described.Value = synonyms[0].Value
		described.ReadOnly, described.Type, described.Doc = !d.dynamic, d.wire, d.doc
	} else if known := findUnused(name); known != nil && !known.secret {
		described.Value = synonyms[0].Value
		described.ReadOnly, described.Type = !known.alterable, kmsg.ConfigTypeString
		described.Doc = "No effect: " + known.reason + "."
	} else {
		// Nothing says that the value is not a password.
		described.ReadOnly, described.Sensitive = true, true
	}
	if described.Sensitive || described.Type == kmsg.ConfigTypePassword {
		described.Sensitive, described.Value = true, nil
		for i := range synonyms {
			synonyms[i].Value = nil
		}
	}
	return described
}

// synonyms lists the values given for a broker setting in order of precedence.
// Kafka starts the list at the first value under the name itself, so a value
// given only in another unit is in force and yet reported as the default.
func (v *Values) synonyms(name string) []Synonym {
	names := []string{name}
	if d := brokerSettings.byName[name]; d != nil && d.synonyms != nil {
		names = d.synonyms
	}
	var list []Synonym
	collect := func(source kmsg.ConfigSource, find func(name string) (string, bool)) {
		for _, candidate := range names {
			if text, ok := find(candidate); ok && (list != nil || candidate == name) {
				list = append(list, Synonym{candidate, new(text), source})
			}
		}
	}
	collect(kmsg.ConfigSourceDynamicBrokerConfig, finder(v.thisBroker))
	collect(kmsg.ConfigSourceDynamicDefaultBrokerConfig, finder(v.clusterDefaults))
	collect(kmsg.ConfigSourceStaticBrokerConfig, func(name string) (string, bool) {
		entry, ok := v.static[name]
		return entry.Value, ok
	})
	collect(kmsg.ConfigSourceDefaultConfig, func(name string) (string, bool) {
		d := brokerSettings.byName[name]
		if d == nil || d.defaultValue() == nil {
			return "", false
		}
		return d.defaultText, true
	})
	return list
}

func finder(values map[string]string) func(string) (string, bool) {
	return func(name string) (string, bool) {
		text, ok := values[name]
		return text, ok
	}
}

func sourceOf(synonyms []Synonym) kmsg.ConfigSource {
	if len(synonyms) == 0 {
		return kmsg.ConfigSourceDefaultConfig
	}
	return synonyms[0].Source
}

// Describe returns the resource's settings by name, defaults included.
func (r *ResourceValues) Describe() []Description {
	all := make([]Description, 0, len(r.kind.all))
	for _, d := range r.kind.all {
		_, isOwn := r.overrides[d.name]
		if d.hidden && !isOwn {
			continue
		}
		described := Description{Name: d.name, Value: formatValue(r.value(d)), Type: d.wire, Doc: d.doc}
		if isOwn {
			described.Synonyms = []Synonym{{d.name, described.Value, r.kind.source}}
		}
		if len(d.fallbacks) > 0 {
			described.Synonyms = append(described.Synonyms, r.broker.synonyms(d.fallbacks[0].from.name)...)
		} else if value := formatValue(d.defaultValue()); r.kind == groupKind && value != nil {
			// Kafka lists a setting's own default only for groups.
			described.Synonyms = append(described.Synonyms, Synonym{d.name, value, kmsg.ConfigSourceDefaultConfig})
		}
		described.Source = sourceOf(described.Synonyms)
		all = append(all, described)
	}
	slices.SortFunc(all, func(a, b Description) int { return cmp.Compare(a.Name, b.Name) })
	return all
}
