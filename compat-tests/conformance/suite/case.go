// Package suite runs conformance cases against any Kafka-compatible cluster. A
// case asserts what it is about and leaves a transcript of its requests and
// replies, which package differential compares between Klamm and Kafka. Only
// stock franz-go code touches the wire, so the judge shares nothing with Klamm.
// It is not offered to other programs.
package suite

import (
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// Case is one behaviour. Make it with Wire or Stock and refine it with its methods.
type Case struct {
	Feature, Name string

	body        func(*T)
	stock       bool
	sweep       []kmsg.Key
	from, until int16
	needs       []kmsg.Key
	levels      map[string]int16
	settings    map[string]string
	minBrokers  int
	maxBrokers  int
	alone       bool
	klammOnly   string
}

// Wire makes a case that sends its own requests, with Do and its relatives.
// It runs once for each version of the swept APIs, or just once if there are none.
// Other APIs are sent at their newest version.
func Wire(name string, body func(*T), sweep ...kmsg.Key) Case {
	return Case{Name: name, body: body, sweep: sweep, until: math.MaxInt16, maxBrokers: math.MaxInt}
}

// Stock makes a case that drives ordinary clients. It is skipped where one of
// the needed APIs is missing, and it is left out of the comparison.
func Stock(name string, body func(*T), needs ...kmsg.Key) Case {
	c := Wire(name, body).Needs(needs...)
	c.stock = true
	return c
}

// From starts the sweep at a version.
func (c Case) From(version int16) Case { c.from = version; return c }

// Until ends the sweep at a version.
func (c Case) Until(version int16) Case { c.until = version; return c }

// Needs skips the case where one of the APIs is not advertised. Do does that by itself.
func (c Case) Needs(keys ...kmsg.Key) Case { c.needs = slices.Concat(c.needs, keys); return c }

// Level skips the case where a feature flag, such as "transaction.version", is below level.
func (c Case) Level(flag string, level int16) Case { c.levels = with(c.levels, flag, level); return c }

// Setting names a broker setting that the case relies on. The clusters that the
// suite starts get the settings of all cases; any other must already have it.
func (c Case) Setting(name, value string) Case { c.settings = with(c.settings, name, value); return c }

// Brokers skips the case on a cluster with fewer brokers.
func (c Case) Brokers(atLeast int) Case { c.minBrokers = atLeast; return c }

// OneBroker skips the case on a cluster with more than one broker.
func (c Case) OneBroker() Case { c.maxBrokers = 1; return c }

// Alone runs the case while no other does, for one that changes the whole cluster.
func (c Case) Alone() Case { c.alone = true; return c }

// KlammOnly marks a case that shows a deliberate difference from Kafka.
func (c Case) KlammOnly(reason string) Case { c.klammOnly = reason; return c }

// Compared reports whether the case leaves a transcript to compare.
func (c Case) Compared() bool { return !c.stock }

// MinBrokers returns the size of the smallest cluster that can run the case.
func (c Case) MinBrokers() int { return max(c.minBrokers, 1) }

func with[V any](m map[string]V, key string, value V) map[string]V {
	out := map[string]V{key: value}
	for k, v := range m {
		if k != key {
			out[k] = v
		}
	}
	return out
}

// Settings returns the broker settings that the cases rely on. They must agree.
func Settings(cases []Case) (map[string]string, error) {
	all := map[string]string{}
	for _, c := range cases {
		for name, value := range c.settings {
			if other, ok := all[name]; ok && other != value {
				return nil, fmt.Errorf("case %q wants %s=%s, but another wants %s", c.Name, name, value, other)
			}
			all[name] = value
		}
	}
	return all, nil
}

// Variant is a case at one step of its sweep.
type Variant struct {
	Case
	// Versions holds the version of each swept API.
	Versions map[kmsg.Key]int16
}

// Path names the variant for go test's -run flag.
func (v Variant) Path() string {
	path := v.Feature + "/" + v.Name
	if len(v.Versions) > 0 {
		step := int16(0)
		for _, version := range v.Versions {
			step = max(step, version)
		}
		path += fmt.Sprintf("/v%d", step)
	}
	return strings.ReplaceAll(path, " ", "_")
}

// Variants expands the cases over the versions that the cluster serves. Step n
// of a sweep gives each API its served version closest to n. A sweep with no
// served version yields one variant, which is then skipped.
func Variants(cases []Case, cluster *Cluster) []Variant {
	var variants []Variant
	for _, c := range cases {
		first, last := c.steps(cluster)
		if first > last {
			variants = append(variants, Variant{Case: c})
		}
		for step := first; step <= last; step++ {
			v := Variant{Case: c, Versions: map[kmsg.Key]int16{}}
			for _, key := range c.sweep {
				served, _ := cluster.Served(key)
				v.Versions[key] = min(max(step, served.Min), served.Max)
			}
			variants = append(variants, v)
		}
	}
	return variants
}

func (c Case) steps(cluster *Cluster) (first, last int16) {
	first, last = math.MaxInt16, -1
	for _, key := range c.sweep {
		served, ok := cluster.Served(key)
		if !ok {
			return 0, -1
		}
		first, last = min(first, served.Min), max(last, served.Max)
	}
	return max(first, c.from), min(last, c.until)
}
