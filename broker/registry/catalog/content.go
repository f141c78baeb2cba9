package catalog

import (
	"cmp"
	"crypto/md5"
	"encoding/binary"
	"fmt"
	"maps"
	"reflect"
	"slices"

	"github.com/klamm-io/klamm/broker/registry/schema"
)

// Content is all that an id stands for. What is stored is never changed.
type Content struct {
	Format     schema.Format `json:"schemaType,omitempty"`
	References []Reference   `json:"references,omitempty"`
	Metadata   *Metadata     `json:"metadata,omitempty"`
	RuleSet    *RuleSet      `json:"ruleSet,omitempty"`
	Text       string        `json:"schema"`
}

// Reference gives a version of another subject the name by which a schema uses it.
type Reference struct {
	Name    string `json:"name"`
	Subject string `json:"subject"`
	Version int32  `json:"version"`
}

// Metadata is what users say about a schema.
type Metadata struct {
	Tags       map[string][]string `json:"tags,omitempty"`
	Properties map[string]string   `json:"properties,omitempty"`
	Sensitive  []string            `json:"sensitive,omitempty"`
}

// RuleSet is stored for the clients, which run it.
type RuleSet struct {
	MigrationRules []Rule `json:"migrationRules,omitempty"`
	DomainRules    []Rule `json:"domainRules,omitempty"`
	EncodingRules  []Rule `json:"encodingRules,omitempty"`
	EnableAt       string `json:"enableAt,omitempty"`
}

// Rule is one condition or transformation.
type Rule struct {
	Name      string            `json:"name"`
	Doc       string            `json:"doc,omitempty"`
	Kind      string            `json:"kind,omitempty"`
	Mode      string            `json:"mode,omitempty"`
	Type      string            `json:"type,omitempty"`
	Tags      []string          `json:"tags,omitempty"`
	Params    map[string]string `json:"params,omitempty"`
	Expr      string            `json:"expr,omitempty"`
	OnSuccess string            `json:"onSuccess,omitempty"`
	OnFailure string            `json:"onFailure,omitempty"`
	Disabled  bool              `json:"disabled"`
}

// GUID names a Content in every context and every registry. Records may carry it in a header.
type GUID [md5.Size]byte

// MarshalText writes it as a UUID.
func (g GUID) MarshalText() ([]byte, error) {
	return fmt.Appendf(nil, "%x-%x-%x-%x-%x", g[:4], g[4:6], g[6:8], g[8:10], g[10:]), nil
}

// guid digests the fields in the order that Confluent's does, so that a GUID survives an import.
// It leaves the format out and has no separators, so equal GUIDs do not prove equal contents.
func (c *Content) guid() GUID {
	data := []byte(c.Text)
	add := func(texts ...string) {
		for _, text := range texts {
			data = append(data, text...)
		}
	}
	addPairs := func(pairs map[string]string) {
		for _, name := range slices.Sorted(maps.Keys(pairs)) {
			add(name, pairs[name])
		}
	}
	for _, r := range c.References {
		add(r.Name, r.Subject)
		data = binary.BigEndian.AppendUint32(data, uint32(r.Version))
	}
	if m := c.Metadata; m != nil {
		for _, path := range slices.Sorted(maps.Keys(m.Tags)) {
			add(path)
			add(m.Tags[path]...)
		}
		addPairs(m.Properties)
		add(m.Sensitive...)
	}
	if s := c.RuleSet; s != nil {
		for _, r := range s.rules() {
			add(r.Name, r.Doc, r.Kind, r.Mode, r.Type)
			add(r.Tags...)
			addPairs(r.Params)
			if add(r.Expr, r.OnSuccess, r.OnFailure); r.Disabled {
				add("\x01")
			}
		}
		add(s.EnableAt)
	}
	return md5.Sum(data)
}

// tidy gives contents that mean the same one form, in all but the text.
func (c *Content) tidy() {
	c.Format = cmp.Or(c.Format, schema.Avro)
	c.Metadata, c.RuleSet = mergeMetadata(c.Metadata), mergeRuleSets(c.RuleSet)
}

func (c *Content) equal(other *Content) bool {
	return c.Format == other.Format && c.Text == other.Text && slices.Equal(c.References, other.References) &&
		reflect.DeepEqual(c.Metadata, other.Metadata) && reflect.DeepEqual(c.RuleSet, other.RuleSet)
}

func (m *Metadata) property(name string) string {
	if m == nil {
		return ""
	}
	return m.Properties[name]
}

// mergeMetadata lets later properties win, and joins tags. It returns nil for nothing.
func mergeMetadata(layers ...*Metadata) *Metadata {
	if cmp.Or(layers...) == nil {
		return nil
	}
	merged := &Metadata{Tags: map[string][]string{}, Properties: map[string]string{}}
	for _, layer := range layers {
		if layer == nil {
			continue
		}
		for path, tags := range layer.Tags {
			merged.Tags[path] = append([]string{}, union(merged.Tags[path], tags)...)
		}
		maps.Copy(merged.Properties, layer.Properties)
		merged.Sensitive = union(merged.Sensitive, layer.Sensitive)
	}
	if len(merged.Tags)+len(merged.Properties)+len(merged.Sensitive) == 0 {
		return nil
	}
	return merged
}

func union(a, b []string) []string {
	return slices.Compact(slices.Sorted(slices.Values(slices.Concat(a, b))))
}

// mergeRuleSets lets a later rule replace an earlier one of its name. It returns nil for nothing.
func mergeRuleSets(layers ...*RuleSet) *RuleSet {
	var merged RuleSet
	for _, layer := range layers {
		if layer != nil {
			merged = RuleSet{
				MigrationRules: mergeRules(merged.MigrationRules, layer.MigrationRules),
				DomainRules:    mergeRules(merged.DomainRules, layer.DomainRules),
				EncodingRules:  mergeRules(merged.EncodingRules, layer.EncodingRules),
				EnableAt:       cmp.Or(layer.EnableAt, merged.EnableAt),
			}
		}
	}
	if len(merged.MigrationRules)+len(merged.DomainRules)+len(merged.EncodingRules) == 0 && merged.EnableAt == "" {
		return nil
	}
	return new(merged)
}

func mergeRules(earlier, later []Rule) (merged []Rule) {
	isReplaced := map[string]bool{}
	for _, rule := range later {
		isReplaced[rule.Name] = true
	}
	for _, rule := range earlier {
		if !isReplaced[rule.Name] {
			merged = append(merged, rule)
		}
	}
	for _, rule := range later {
		if rule.Tags = union(rule.Tags, nil); len(rule.Params) == 0 {
			rule.Params = nil
		}
		merged = append(merged, rule)
	}
	return merged
}

// HasType reports whether any rule is of a type, such as CEL or ENCRYPT.
func (s *RuleSet) HasType(ruleType string) bool {
	return s != nil && slices.ContainsFunc(s.rules(), func(r Rule) bool { return r.Type == ruleType })
}

func (s *RuleSet) rules() []Rule {
	return slices.Concat(s.MigrationRules, s.DomainRules, s.EncodingRules)
}

// check refuses what would keep clients, or Confluent's registry, from reading the set back.
func (s *RuleSet) check() error {
	if s == nil {
		return nil
	}
	if !slices.Contains([]string{"", "ALL", "CLIENT", "GATEWAY", "SERVER", "NONE"}, s.EnableAt) {
		return Errorf(InvalidRuleSet, "enableAt cannot be %.40q", s.EnableAt)
	}
	return cmp.Or(
		checkRules(s.MigrationRules, "UPGRADE", "DOWNGRADE", "UPDOWN"),
		checkRules(s.DomainRules, "WRITE", "READ", "WRITEREAD"),
		checkRules(s.EncodingRules, "WRITE", "READ", "WRITEREAD"),
	)
}

func checkRules(rules []Rule, modes ...string) error {
	isTaken := map[string]bool{"": true}
	for _, r := range rules {
		switch {
		case isTaken[r.Name]:
			return Errorf(InvalidRuleSet, "Each rule needs a name of its own, and %.100q is not one", r.Name)
		case r.Kind != "" && r.Kind != "TRANSFORM" && r.Kind != "CONDITION":
			return Errorf(InvalidRuleSet, "The kind of the rule %.100q must be TRANSFORM or CONDITION", r.Name)
		case r.Mode != "" && !slices.Contains(modes, r.Mode):
			return Errorf(InvalidRuleSet, "The mode of the rule %.100q must be one of %v", r.Name, modes)
		}
		isTaken[r.Name] = true
	}
	return nil
}
