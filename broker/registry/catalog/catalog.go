// Package catalog is the schema registry's state, and the rules by which it changes. It does no I/O.
//
// A Catalog changes only by Apply, which takes the records of the topic _schemas in order. Each
// request for a change, such as Register, reads the catalog and returns the records that would
// make it. Its caller has them appended, if the log has not grown meanwhile.
//
// It is not offered to other programs.
package catalog

import (
	"cmp"
	"slices"
)

// Latest stands for a subject's highest version.
const Latest int32 = -1

// Version is a schema's place in a subject. Only IsDeleted ever changes.
type Version struct {
	Subject Subject
	Number  int32
	ID      int32
	GUID    GUID
	Content
	// IsDeleted marks a soft delete, after which the id still resolves.
	IsDeleted bool
	Origin
}

// Compare orders by subject, and then by number.
func (v *Version) Compare(other *Version) int {
	return cmp.Or(v.Subject.compare(other.Subject), cmp.Compare(v.Number, other.Number))
}

// Catalog may be read by many goroutines at once, while none is in Apply.
type Catalog struct {
	subjects map[Subject][]*Version // by number, and never empty
	contexts map[string]*context
	configs  map[Subject]Config
	modes    map[Subject]Mode

	byGUID         map[GUID][]*Version
	referrers      map[place]map[*Version]struct{}
	otherSpellings map[key]map[string]struct{}
	versions       int
	textBytes      int

	parsed parsedCache
}

type context struct {
	byID      map[int32][]*Version
	highestID int32 // never falls
	isListed  bool
}

func (x *context) noteID(id int32) { x.highestID = max(x.highestID, id) }

// place is where a reference points.
type place struct {
	subject Subject
	number  int32
}

func (r Reference) from(parent Subject) place {
	return place{ParseSubject(r.Subject, parent.Context), r.Version}
}

// New returns an empty catalog.
func New() *Catalog {
	return &Catalog{
		subjects: map[Subject][]*Version{}, contexts: map[string]*context{},
		configs: map[Subject]Config{}, modes: map[Subject]Mode{},
		byGUID: map[GUID][]*Version{}, referrers: map[place]map[*Version]struct{}{},
		otherSpellings: map[key]map[string]struct{}{},
	}
}

// context makes the context if need be, so only Apply may use it.
func (c *Catalog) context(name string) *context {
	if c.contexts[name] == nil {
		c.contexts[name] = &context{byID: map[int32][]*Version{}}
	}
	return c.contexts[name]
}

func search(versions []*Version, number int32) (at int, isFound bool) {
	return slices.BinarySearchFunc(versions, number, func(v *Version, n int32) int { return cmp.Compare(v.Number, n) })
}

func (c *Catalog) find(s Subject, number int32) *Version {
	if at, isFound := search(c.subjects[s], number); isFound {
		return c.subjects[s][at]
	}
	return nil
}

func (c *Catalog) put(v *Version) {
	c.remove(v.Subject, v.Number)
	at, _ := search(c.subjects[v.Subject], v.Number)
	c.subjects[v.Subject] = slices.Insert(c.subjects[v.Subject], at, v)
	x := c.context(v.Subject.Context)
	x.byID[v.ID], x.isListed = append(x.byID[v.ID], v), true
	x.noteID(v.ID)
	c.byGUID[v.GUID] = append(c.byGUID[v.GUID], v)
	for _, r := range v.References {
		addTo(c.referrers, r.from(v.Subject), v)
	}
	c.versions, c.textBytes = c.versions+1, c.textBytes+len(v.Text)
}

func (c *Catalog) remove(s Subject, number int32) {
	v := c.find(s, number)
	if v == nil {
		return
	}
	removeFrom(c.subjects, s, v)
	removeFrom(c.contexts[s.Context].byID, v.ID, v)
	removeFrom(c.byGUID, v.GUID, v)
	for _, r := range v.References {
		target := r.from(s)
		if delete(c.referrers[target], v); len(c.referrers[target]) == 0 {
			delete(c.referrers, target)
		}
	}
	c.versions, c.textBytes = c.versions-1, c.textBytes-len(v.Text)
	c.parsed.clear() // a schema that refers to this place was parsed with v
}

func (c *Catalog) softDeleteUpTo(s Subject, number int32) {
	for _, v := range c.subjects[s] {
		v.IsDeleted = v.IsDeleted || v.Number <= number
	}
}

// dropSoftDeleted does so in one subject, or in all of a context.
func (c *Catalog) dropSoftDeleted(scope Subject) {
	for _, s := range c.within(scope) {
		for _, v := range filter(c.subjects[s], OnlyDeleted) {
			c.remove(s, v.Number)
		}
	}
}

// within returns the subject itself, or all those of a context.
func (c *Catalog) within(scope Subject) []Subject {
	if scope.IsContext() {
		return c.Subjects(scope, WithDeleted)
	}
	return []Subject{scope}
}

func addTo[K, V comparable](sets map[K]map[V]struct{}, k K, member V) {
	if sets[k] == nil {
		sets[k] = map[V]struct{}{}
	}
	sets[k][member] = struct{}{}
}

func removeFrom[K comparable](lists map[K][]*Version, k K, v *Version) {
	at := slices.Index(lists[k], v)
	if lists[k] = slices.Delete(lists[k], at, at+1); len(lists[k]) == 0 {
		delete(lists, k)
	}
}
