package config

import (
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

// Load checks entries and returns the settings that they make. A later entry
// replaces an earlier one of the same name. The error is one line that names
// the setting and its origin.
func Load(entries []Entry) (*Values, []Notice, error) {
	v := &Values{static: make(map[string]Entry, len(entries)), parsed: make([]any, len(brokerSettings.all))}
	for _, d := range brokerSettings.all {
		v.parsed[d.index] = d.defaultValue()
	}
	v.staticParsed = v.parsed

	var undefined []Entry
	for _, entry := range winners(entries) {
		v.static[entry.Name] = entry
		d := brokerSettings.byName[entry.Name]
		isForListener := d == nil
		if isForListener {
			d = perListenerDefinition(entry.Name)
		}
		if d == nil {
			undefined = append(undefined, entry)
			continue
		}
		value, err := d.parse(entry.Value)
		if err != nil {
			return nil, nil, fmt.Errorf("%s %w%s", entry.cite(), err, slipHint(entry.Value))
		}
		if !isForListener {
			v.parsed[d.index] = value
		}
	}
	notices, err := reviewUndefined(undefined)
	if err != nil {
		return nil, nil, err
	}
	if err := v.resolveTopology(); err != nil {
		return nil, nil, err
	}
	if err := v.checkRelations(); err != nil {
		return nil, nil, err
	}
	return v, notices, nil
}

// winners returns the last entry of each name, trimmed, in the order given.
func winners(entries []Entry) []Entry {
	seen := make(map[string]bool, len(entries))
	last := make([]Entry, 0, len(entries))
	for _, entry := range slices.Backward(entries) {
		entry.Name, entry.Value = strings.TrimSpace(entry.Name), strings.TrimSpace(entry.Value)
		if !seen[entry.Name] {
			seen[entry.Name] = true
			last = append(last, entry)
		}
	}
	slices.Reverse(last)
	return last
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
	if err := defaults.WithDynamic(configs, nil).checkRelations(); err != nil {
		return protocol.Errorf(kerr.InvalidRequest, "%v", err)
	}
	// Eligible leader replicas are only safe if every node counts the same minimum.
	if _, ok := configs[minInsyncReplicas.Name()]; ok && perBroker {
		return protocol.Errorf(kerr.InvalidConfig,
			"%s cannot differ between brokers; set it for the cluster or for a topic", minInsyncReplicas.Name())
	}
	return nil
}

func validateDynamic(name, text string) error {
	d := brokerSettings.byName[name]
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

func (v *Values) checkRelations() error {
	for _, r := range relations {
		if as[int64](v.parsed[r.low.index]) > as[int64](v.parsed[r.high.index]) {
			return fmt.Errorf("%s must not be above %s", v.cite(r.low.name), v.cite(r.high.name))
		}
	}
	if consumerHeartbeatInterval.Get(v) >= consumerSessionTimeout.Get(v) {
		return fmt.Errorf("%s must be below %s",
			v.cite(consumerHeartbeatInterval.Name()), v.cite(consumerSessionTimeout.Name()))
	}
	if budget := QueuedMaxRequestBytes.Get(v); budget > 0 && budget < int64(SocketRequestMaxBytes.Get(v)) {
		return fmt.Errorf("%s must not be below %s",
			v.cite(QueuedMaxRequestBytes.Name()), v.cite(SocketRequestMaxBytes.Name()))
	}
	return nil
}
