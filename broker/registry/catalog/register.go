package catalog

import (
	"cmp"
	"math"
	"strings"
)

// Bounds on what clients can make every node hold. A log that already has more still loads.
const (
	maxVersions  = 1_000_000
	maxTextBytes = 1 << 30
	maxContexts  = 1000
	// maxScopes bounds the subjects and contexts that have a config, and those that have a mode.
	maxScopes = 100_000
)

// Register returns the version that a schema has in a subject, and the records that add it
// unless it is there already.
func (c *Catalog) Register(s Subject, p Proposal) (*Version, []Record, error) {
	if err := s.checkForSchemas(); err != nil {
		return nil, nil, err
	}
	previous, isImport := c.latest(s, Live), c.EffectiveMode(s) == Import
	if p.Text == "" && previous != nil && (p.Metadata != nil || p.RuleSet != nil) { // only those change
		p.Format, p.Text, p.References = previous.Format, previous.Text, previous.References
	}
	n, err := c.candidate(s, p)
	if err != nil {
		return nil, nil, err
	}
	for _, parent := range []*Version{nil, previous} { // it may be stored with or without what it would inherit
		if !isImport {
			n.inherit(p, parent)
		}
		if v := c.match(n, p.wantedVersion(), Live, n.isNormalized); v != nil && (p.ID <= 0 || p.ID == v.ID) {
			return v, nil, nil
		}
	}
	if err := cmp.Or(c.checkWritable(s), c.checkRoom(n), c.checkReferencesLive(n, isImport)); err != nil {
		return nil, nil, err
	}
	place := c.placeNew
	if isImport {
		place = c.placeImported
	}
	v, err := place(n, p)
	if err != nil {
		return nil, nil, err
	}
	var records []Record
	if x := c.contexts[s.Context]; s.Context != DefaultContext && (x == nil || !x.isListed) {
		records = append(records, Record{encode(contextKey(s.Context)), encode(contextValue{tenant, s.Context})})
	}
	return v, append(records, schemaRecord(v, false)), nil
}

func (c *Catalog) checkRoom(n *candidate) error {
	switch {
	case c.versions >= maxVersions || c.textBytes+len(n.Text) > maxTextBytes:
		return Errorf(NotPermitted, "The registry has its limit of %d versions or %d MiB; delete some permanently",
			maxVersions, maxTextBytes>>20)
	case c.contexts[n.subject.Context] == nil && len(c.contexts) >= maxContexts:
		return Errorf(NotPermitted, "The registry has its limit of %d contexts", maxContexts)
	}
	return nil
}

func (c *Catalog) checkReferencesLive(n *candidate, isImport bool) error {
	for _, r := range n.References {
		if target := r.from(n.subject); !isImport && c.find(target.subject, target.number).IsDeleted {
			return Errorf(InvalidSchema, "Invalid schema: %v", errNoReference(r))
		}
	}
	return nil
}

// nextNumber counts soft-deleted versions, which keep their numbers.
func (c *Catalog) nextNumber(s Subject) (int32, error) {
	last := c.latest(s, WithDeleted)
	switch {
	case last == nil:
		return 1, nil
	case last.Number == math.MaxInt32:
		return 0, Errorf(NotPermitted, "Subject '%s' has no version number left", s)
	}
	return last.Number + 1, nil
}

func (c *Catalog) placeNew(n *candidate, p Proposal) (*Version, error) {
	s := n.subject
	number, err := c.nextNumber(s)
	switch wanted := p.wantedVersion(); {
	case err != nil:
		return nil, err
	case p.ID > 0:
		return nil, Errorf(NotPermitted, "Subject %s is not in import mode, so a schema cannot choose its id", s)
	case wanted != 0 && wanted != number:
		return nil, Errorf(InvalidSchema, "Invalid schema: the next version of '%s' is %d, not %d", s, number, wanted)
	}
	n.inherit(p, c.latest(s, Live))
	n.numberAs(number, p.Version != 0 && p.Metadata != nil)
	if reasons, err := c.incompatibilities(n, c.history(n)); err != nil {
		return nil, err
	} else if len(reasons) > 0 {
		return nil, Errorf(Incompatible,
			"This schema is incompatible with what '%s' has: [%s]",
			s, strings.Join(reasons, "; "))
	}
	v := &Version{Subject: s, Number: number, GUID: n.guid(), Content: n.Content}
	v.ID, err = c.idFor(v)
	return v, err
}

// idFor returns the id that the same content has in the context, or else a new one.
func (c *Catalog) idFor(v *Version) (int32, error) {
	for _, other := range c.byGUID[v.GUID] {
		if other.Subject.Context == v.Subject.Context && other.equal(&v.Content) {
			return other.ID, nil
		}
	}
	highest := c.HighestID(v.Subject.Context)
	if highest == math.MaxInt32 {
		return 0, Errorf(NotPermitted, "The context has no id left")
	}
	return highest + 1, nil
}

// placeImported checks no compatibility, and lets neither an id nor a version change its meaning.
func (c *Catalog) placeImported(n *candidate, p Proposal) (*Version, error) {
	if p.ID <= 0 {
		return nil, Errorf(NotPermitted, "Subject %s is in import mode, so a schema must come with its id", n.subject)
	}
	v := &Version{Subject: n.subject, Number: p.Version, ID: p.ID, Content: n.Content}
	if !n.isNormalized && strings.ContainsAny(p.Text, `{"`) { // and so is not Protobuf in base64
		v.Text, v.IsForeign = p.Text, true // its GUID is that of the text as it was
	}
	if v.Number <= 0 {
		var err error
		if v.Number, err = c.nextNumber(v.Subject); err != nil {
			return nil, err
		}
	}
	if holders := c.WithID(v.ID, Subject{Context: v.Subject.Context}); len(holders) > 0 {
		same := v.Content
		if same.Text = holders[0].Text; !same.equal(&holders[0].Content) || !c.hasSchema(holders[0], n, n.isNormalized) {
			return nil, Errorf(NotPermitted, "The id %d belongs to another schema", v.ID)
		}
		v.Content = same
	}
	if taken := c.find(v.Subject, v.Number); taken != nil && taken.ID != v.ID {
		return nil, Errorf(NotPermitted, "Version %d of '%s' has the id %d; delete it permanently first",
			v.Number, v.Subject, taken.ID)
	}
	v.GUID = v.guid()
	return v, nil
}
