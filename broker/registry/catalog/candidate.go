package catalog

import (
	"cmp"
	"maps"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"github.com/klamm-io/klamm/broker/registry/schema"
)

// versionProperty, in a request's metadata, says which version the schema is to be.
const versionProperty = "confluent:version"

// Proposal is a schema as a client sends it, to register, look up or test.
type Proposal struct {
	Content
	// ID and Version are the client's choice if they are above zero.
	ID      int32 `json:"id"`
	Version int32 `json:"version"`

	Normalize bool `json:"-"`
	// MayRead, if not nil, hides from the references each version that it refuses.
	MayRead func(*Version) bool `json:"-"`
}

// candidate is a proposal that has been parsed for one subject. Its Content is as it would be stored.
type candidate struct {
	Content
	subject      Subject
	config       Config
	parsed       schema.Schema
	isNormalized bool
}

func (c *Catalog) candidate(s Subject, p Proposal) (*candidate, error) {
	n := &candidate{Content: p.Content, subject: s, config: c.EffectiveConfig(s)}
	n.isNormalized = p.Normalize || n.config.Normalize != nil && *n.config.Normalize
	if err := n.RuleSet.check(); err != nil {
		return nil, err
	}
	if len(n.Text) > schema.MaxTextBytes {
		return nil, Errorf(TooLarge, "The schema has %d bytes, and the limit is %d", len(n.Text), schema.MaxTextBytes)
	}
	n.tidy()
	err := c.pinReferences(n, p.MayRead)
	if err == nil {
		n.parsed, _, err = c.parse(s, &n.Content)
	}
	if err != nil {
		return nil, Errorf(InvalidSchema, "Invalid schema: %v", err)
	}
	if n.Text = n.parsed.Text(); n.isNormalized {
		n.Text, n.References = n.parsed.Normalized(), sortedReferences(n.References)
	}
	return n, nil
}

// pinReferences replaces Latest with a number, so that the schema's meaning cannot change.
func (c *Catalog) pinReferences(n *candidate, mayRead func(*Version) bool) error {
	n.References = slices.Clone(n.References)
	for i, r := range n.References {
		target, f := r.from(n.subject), WithDeleted
		if r.Version == Latest {
			f = Live
		}
		v, err := c.Version(target.subject, target.number, f)
		if err != nil || mayRead != nil && !mayRead(v) {
			return errNoReference(r)
		}
		n.References[i].Version = v.Number
	}
	return nil
}

func sortedReferences(references []Reference) []Reference {
	byName := func(a, b Reference) int { return strings.Compare(a.Name, b.Name) }
	return slices.Compact(slices.SortedStableFunc(slices.Values(references), byName))
}

// inherit fills in the metadata and rules that the proposal leaves out, from the previous
// version, and lays the config's defaults below them and its overrides above.
func (n *candidate) inherit(p Proposal, previous *Version) {
	metadata, rules := p.Metadata, p.RuleSet
	if previous != nil {
		metadata, rules = cmp.Or(metadata, previous.Metadata), cmp.Or(rules, previous.RuleSet)
	}
	n.Metadata = mergeMetadata(n.config.DefaultMetadata, metadata, n.config.OverrideMetadata)
	n.RuleSet = mergeRuleSets(n.config.DefaultRuleSet, rules, n.config.OverrideRuleSet)
}

// numberAs keeps versionProperty true, if the schema has it or is asked to.
func (n *candidate) numberAs(number int32, isAsked bool) {
	if isAsked || n.Metadata.property(versionProperty) != "" {
		own := &Metadata{Properties: map[string]string{versionProperty: strconv.Itoa(int(number))}}
		n.Metadata = mergeMetadata(n.Metadata, own)
	}
}

// wantedVersion returns the number that the proposal insists on, or zero.
func (p *Proposal) wantedVersion() int32 {
	named, _ := strconv.ParseInt(p.Metadata.property(versionProperty), 10, 32)
	return cmp.Or(max(p.Version, 0), max(int32(named), 0))
}

// match returns the subject's newest version that is the candidate, or nil. Metadata and rules
// count only if there are any, since a serializer that knows of neither must find its schema.
func (c *Catalog) match(n *candidate, wanted int32, f Filter, ignoresOrder bool) *Version {
	for _, v := range slices.Backward(c.subjects[n.subject]) {
		if f.Admits(v) && (wanted == 0 || v.Number == wanted) && v.Format == n.Format &&
			(n.Metadata == nil || reflect.DeepEqual(unnumbered(n.Metadata), unnumbered(v.Metadata))) &&
			(n.RuleSet == nil || reflect.DeepEqual(n.RuleSet, v.RuleSet)) && c.hasSchema(v, n, ignoresOrder) {
			return v
		}
	}
	return nil
}

func (c *Catalog) hasSchema(v *Version, n *candidate, ignoresOrder bool) bool {
	if !slices.Equal(sortedReferences(v.References), sortedReferences(n.References)) {
		return false
	}
	if v.Text == n.Text || !v.IsForeign && !ignoresOrder {
		return v.Text == n.Text
	}
	stored, err := c.Parse(v)
	if err != nil {
		return false
	}
	return stored.Text() == n.Text || ignoresOrder && stored.Normalized() == n.parsed.Normalized()
}

func unnumbered(m *Metadata) *Metadata {
	if m.property(versionProperty) == "" {
		return m
	}
	rest := Metadata{m.Tags, maps.Clone(m.Properties), m.Sensitive}
	delete(rest.Properties, versionProperty)
	return mergeMetadata(&rest)
}

// Lookup returns the version of a subject that a schema is.
func (c *Catalog) Lookup(s Subject, p Proposal, f Filter) (*Version, error) {
	if c.latest(s, f) == nil {
		return nil, errNoSubject(s)
	}
	n, err := c.candidate(s, p)
	if err != nil {
		return nil, err
	}
	search := func() *Version {
		if v := c.match(n, p.wantedVersion(), f, false); v != nil {
			return v
		}
		return c.match(n, p.wantedVersion(), f, true)
	}
	v := search()
	if v == nil && (n.Metadata != nil || n.RuleSet != nil) {
		n.inherit(p, nil) // as Register would have stored it
		v = search()
	}
	if v == nil {
		return nil, Errorf(SchemaNotFound, "Schema not found")
	}
	return v, nil
}
