package catalog

import (
	"maps"
	"slices"
)

// Filter says which versions a query sees.
type Filter int8

// The filters.
const (
	Live Filter = iota
	WithDeleted
	OnlyDeleted
)

// Admits reports whether v passes.
func (f Filter) Admits(v *Version) bool { return f == WithDeleted || v.IsDeleted == (f == OnlyDeleted) }

func filter(versions []*Version, f Filter) []*Version {
	return slices.DeleteFunc(slices.Clone(versions), func(v *Version) bool { return !f.Admits(v) })
}

// Subjects returns those that begin with prefix, in order. One is deleted once all its versions are.
func (c *Catalog) Subjects(prefix Subject, f Filter) (subjects []Subject) {
	for s := range c.subjects {
		if prefix.Covers(s) && (f == WithDeleted || (c.latest(s, Live) == nil) == (f == OnlyDeleted)) {
			subjects = append(subjects, s)
		}
	}
	slices.SortFunc(subjects, Subject.compare)
	return subjects
}

// Versions returns a subject's, from the oldest.
func (c *Catalog) Versions(s Subject, f Filter) ([]*Version, error) {
	if versions := filter(c.subjects[s], f); len(versions) > 0 {
		return versions, nil
	}
	return nil, errNoSubject(s)
}

func (c *Catalog) latest(s Subject, f Filter) *Version {
	for _, v := range slices.Backward(c.subjects[s]) {
		if f.Admits(v) {
			return v
		}
	}
	return nil
}

// Version takes a number or Latest.
func (c *Catalog) Version(s Subject, number int32, f Filter) (*Version, error) {
	latest := c.latest(s, f)
	if latest == nil {
		return nil, errNoSubject(s)
	}
	if number == Latest {
		return latest, nil
	}
	if v := c.find(s, number); v != nil && f.Admits(v) {
		return v, nil
	}
	return nil, errNoVersion(number)
}

// LatestWith returns the newest version whose metadata has all the properties.
func (c *Catalog) LatestWith(s Subject, properties map[string]string, f Filter) (*Version, error) {
	versions, err := c.Versions(s, f)
	if err != nil {
		return nil, err
	}
	names := slices.Collect(maps.Keys(properties))
	for _, v := range slices.Backward(versions) {
		differs := func(name string) bool { return v.Metadata.property(name) != properties[name] }
		if v.Metadata != nil && !slices.ContainsFunc(names, differs) {
			return v, nil
		}
	}
	return nil, Errorf(SchemaNotFound, "Schema not found")
}

// WithID returns the versions that have an id in the hint's context, soft-deleted ones too. If the
// default context has none, it looks for the hint's name in the others, since a consumer knows
// its topic's subject but seldom the context. The caller must not change the slice.
func (c *Catalog) WithID(id int32, hint Subject) []*Version {
	if x := c.contexts[hint.Context]; x != nil && len(x.byID[id]) > 0 {
		return x.byID[id]
	}
	if hint.Context != AnyContext && (hint.Context != DefaultContext || hint.IsContext()) {
		return nil
	}
	for _, name := range slices.Sorted(maps.Keys(c.contexts)) {
		versions := c.contexts[name].byID[id]
		if slices.ContainsFunc(versions, func(v *Version) bool { return hint.IsContext() || v.Subject.Name == hint.Name }) {
			return versions
		}
	}
	return nil
}

// WithGUID returns the versions of all contexts. The caller must not change the slice.
func (c *Catalog) WithGUID(guid GUID) []*Version { return c.byGUID[guid] }

// HighestID returns the highest id that a context has ever given.
func (c *Catalog) HighestID(context string) int32 {
	if x := c.contexts[context]; x != nil {
		return x.highestID
	}
	return 0
}

// Referrers returns the versions that refer to v directly, in order.
func (c *Catalog) Referrers(v *Version, f Filter) []*Version {
	return filter(slices.SortedFunc(maps.Keys(c.referrers[place{v.Subject, v.Number}]), (*Version).Compare), f)
}

// IsUsedBy reports whether v, or any version that needs v however indirectly, is in a chosen subject.
func (c *Catalog) IsUsedBy(v *Version, isChosen func(Subject) bool) bool {
	if isChosen(v.Subject) {
		return true
	}
	seen := map[*Version]bool{v: true}
	for queue := []*Version{v}; len(queue) > 0; queue = queue[1:] {
		for referrer := range c.referrers[place{queue[0].Subject, queue[0].Number}] {
			if seen[referrer] {
				continue
			}
			if isChosen(referrer.Subject) {
				return true
			}
			seen[referrer], queue = true, append(queue, referrer)
		}
	}
	return false
}

// Contexts returns their names in order, from the default one.
func (c *Catalog) Contexts() []string {
	names := []string{DefaultContext}
	for name, x := range c.contexts {
		if x.isListed && name != DefaultContext {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return names
}
