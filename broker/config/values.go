package config

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/klamm-io/klamm/protocol"
)

// Entry is one setting as a user gave it.
type Entry struct {
	Name, Value string
	// Origin says where to change it: "server.properties line 12", "--override", "KAFKA_NODE_ID".
	Origin string
}

// Notice is something to tell the user that does not stop the start.
type Notice struct {
	Warning bool
	Text    string
}

// Values is a node's settings. It is immutable and safe for concurrent use.
type Values struct {
	topology
	static          map[string]Entry
	clusterDefaults map[string]string
	thisBroker      map[string]string

	staticParsed []any // by definition index: the static value, else the default
	parsed       []any // staticParsed under the dynamic values
}

// cite names an entry with its value, so it is not for secrets.
func (e Entry) cite() string {
	return fmt.Sprintf("%s=%.200q (%s)", e.Name, e.Value, e.Origin)
}

// slipHint explains the two habits from other formats that become part of a value.
func slipHint(value string) string {
	switch {
	case strings.Contains(value, " #") || strings.Contains(value, "\t#"):
		return "; a comment needs a line of its own"
	case strings.HasPrefix(value, `"`) || strings.HasPrefix(value, "'"):
		return "; leave out the quotes"
	case strings.Contains(value, "_COMMAND}"):
		return "; only the image with a shell runs such commands"
	}
	return ""
}

// cite names a broker setting with the value in force and where that came from.
func (v *Values) cite(name string) string {
	for _, altered := range []map[string]string{v.thisBroker, v.clusterDefaults} {
		if value, ok := altered[name]; ok {
			return Entry{name, value, "dynamic"}.cite()
		}
	}
	if entry, ok := v.static[name]; ok {
		return entry.cite()
	}
	return Entry{name, brokerSettings.byName[name].defaultText, "the default"}.cite()
}

// IsSet reports whether the user gave the setting a value at the start.
func (v *Values) IsSet(name string) bool {
	_, ok := v.static[name]
	return ok
}

// Origin says where a setting's value at the start came from.
func (v *Values) Origin(name string) string {
	if entry, ok := v.static[name]; ok {
		return entry.Origin
	}
	return "the default"
}

// WithDynamic returns the settings from the start under the given dynamic ones,
// which replace any that v has. It keeps the maps. A value that this release
// cannot apply is passed over.
func (v *Values) WithDynamic(clusterDefaults, thisBroker map[string]string) *Values {
	next := *v
	next.clusterDefaults, next.thisBroker = clusterDefaults, thisBroker
	next.parsed = slices.Clone(v.staticParsed)
	for _, altered := range []map[string]string{clusterDefaults, thisBroker} {
		for name, text := range altered {
			if d := brokerSettings.byName[name]; d != nil && d.dynamic {
				if value, err := d.parse(text); err == nil {
					next.parsed[d.index] = value
				}
			}
		}
	}
	return &next
}

// ValidateDynamicBroker checks the whole set of dynamic settings of one broker,
// or of the cluster default. Like Kafka, it lets unknown names through.
func ValidateDynamicBroker(perBroker bool, configs map[string]string) error {
	for _, name := range slices.Sorted(maps.Keys(configs)) {
		if err := validateDynamic(name, configs[name]); err != nil {
			return protocol.Errorf(kerr.InvalidRequest, "%v", err)
		}
	}
	defaults, _, err := Load(nil)
	if err != nil {
		return err
	}
	if broken := defaults.WithDynamic(configs, nil).brokenRelations(nil); len(broken) > 0 {
		return protocol.Errorf(kerr.InvalidRequest, "%v", broken[0])
	}
	if _, ok := configs[CordonedLogDirs.Name()]; ok && !perBroker {
		return protocol.Errorf(kerr.InvalidRequest, "%s can be set only for one broker", CordonedLogDirs.Name())
	}
	// Eligible leader replicas are only safe if every node counts the same minimum.
	if _, ok := configs[minInsyncReplicas.Name()]; ok && perBroker {
		return protocol.Errorf(kerr.InvalidConfig,
			"%s cannot differ between brokers; set it for the cluster or for a topic", minInsyncReplicas.Name())
	}
	return nil
}

func validateDynamic(name, text string) error {
	d := cmp.Or(brokerSettings.byName[name], perListenerDefinition(name))
	if d == nil {
		return validateUndefinedDynamic(name, text)
	}
	if !d.dynamic {
		return errReadOnly(name)
	}
	if _, err := d.parse(text); err != nil {
		return fmt.Errorf("%s=%.200q %w", name, text, err)
	}
	return nil
}

func errReadOnly(name string) error {
	return fmt.Errorf("%s cannot be changed while the broker runs; set it in the properties file and restart", name)
}

// A relation is an order that two numeric broker settings must keep.
type relation struct{ low, high *definition }

var relations []relation

// notBelow requires a broker setting to be at least as large as another.
func notBelow[T any](low *Setting[T]) option {
	return func(d *definition) { relations = append(relations, relation{low.def, d}) }
}

// brokenRelations passes over the settings whose values could not be read.
func (v *Values) brokenRelations(unreadable []*definition) (faults []error) {
	check := func(isBroken bool, d *definition, must string, other *definition) {
		if isBroken && !slices.Contains(unreadable, d) && !slices.Contains(unreadable, other) {
			faults = append(faults, fmt.Errorf("%s must %s %s", v.cite(d.name), must, v.cite(other.name)))
		}
	}
	for _, r := range relations {
		check(as[int64](v.parsed[r.low.index]) > as[int64](v.parsed[r.high.index]), r.low, "not be above", r.high)
	}
	check(consumerHeartbeatInterval.Get(v) >= consumerSessionTimeout.Get(v),
		consumerHeartbeatInterval.def, "be below", consumerSessionTimeout.def)
	budget := QueuedMaxRequestBytes.Get(v)
	check(budget > 0 && budget < int64(SocketRequestMaxBytes.Get(v)),
		QueuedMaxRequestBytes.def, "not be below", SocketRequestMaxBytes.def)
	return faults
}
