package metadata

import (
	"cmp"
	"iter"
	"strings"

	"github.com/tidwall/btree"
	"github.com/twmb/franz-go/pkg/kmsg"
)

const (
	literal  = kmsg.ACLResourcePatternTypeLiteral
	prefixed = kmsg.ACLResourcePatternTypePrefixed
)

// aclIndex is a set of ACLs in one order, whose forks share structure. The zero
// value is empty. Only an index fresh from fork may be written to.
type aclIndex struct{ tree *btree.BTreeG[ACL] }

func (x aclIndex) fork(less func(a, b ACL) bool) aclIndex {
	if x.tree == nil {
		const degree = 8 // ACLs are large, and a change copies the nodes on its path
		return aclIndex{btree.NewBTreeGOptions(less, btree.Options{NoLocks: true, Degree: degree})}
	}
	header := *x.tree // Copy writes to it, and readers of the original may be using it
	return aclIndex{header.Copy()}
}

func (x aclIndex) put(acl ACL, present bool) {
	if present {
		x.tree.Set(acl)
	} else {
		x.tree.Delete(acl)
	}
}

// scan visits the ACLs from first on that are within, and reports whether visit wants more.
func (x aclIndex) scan(first ACL, within, visit func(ACL) bool) (more bool) {
	more = true
	if x.tree != nil {
		x.tree.Ascend(first, func(acl ACL) bool {
			if !within(acl) {
				return false
			}
			more = visit(acl)
			return more
		})
	}
	return more
}

// last returns the greatest ACL that is not above limit, or the zero ACL.
func (x aclIndex) last(limit ACL) (found ACL) {
	if x.tree != nil {
		x.tree.Descend(limit, func(acl ACL) bool {
			found = acl
			return false
		})
	}
	return found
}

func lessByResource(a, b ACL) bool {
	if order := cmp.Or(cmp.Compare(a.ResourceType, b.ResourceType), cmp.Compare(a.Pattern, b.Pattern)); order != 0 {
		return order < 0
	}
	if order := strings.Compare(a.ResourceName, b.ResourceName); order != 0 {
		return order < 0
	}
	return cmp.Or(strings.Compare(a.Principal, b.Principal), strings.Compare(a.Host, b.Host),
		cmp.Compare(a.Operation, b.Operation), cmp.Compare(a.Permission, b.Permission)) < 0
}

func lessByPrincipal(a, b ACL) bool {
	if order := strings.Compare(a.Principal, b.Principal); order != 0 {
		return order < 0
	}
	return lessByResource(a, b)
}

// ResourcePattern is the resources that an ACL is about.
type ResourcePattern struct {
	Type    kmsg.ACLResourceType
	Pattern kmsg.ACLResourcePatternType
	Name    string
}

func (a ACL) resourcePattern() ResourcePattern {
	return ResourcePattern{a.ResourceType, a.Pattern, a.ResourceName}
}

// first sorts before all of a principal's ACLs on p.
func (p ResourcePattern) first(principal string) ACL {
	return ACL{ResourceType: p.Type, Pattern: p.Pattern, ResourceName: p.Name, Principal: principal}
}

// ACLs yields every ACL. Those of one resource pattern come together.
func (m *Image) ACLs() iter.Seq[ACL] {
	return func(yield func(ACL) bool) { m.acls.scan(ACL{}, func(ACL) bool { return true }, yield) }
}

// ACLCount returns the number of ACLs.
func (m *Image) ACLCount() int {
	if m.acls.tree == nil {
		return 0
	}
	return m.acls.tree.Len()
}

// HasACL reports whether exactly this ACL exists.
func (m *Image) HasACL(acl ACL) bool { return acl != ACL{} && m.acls.last(acl) == acl }

// ACLsOf yields the ACLs that name a principal. Those of one resource pattern come together.
func (m *Image) ACLsOf(principal string) iter.Seq[ACL] {
	return func(yield func(ACL) bool) {
		m.aclsByPrincipal.scan(ACL{Principal: principal}, func(acl ACL) bool {
			return acl.Principal == principal
		}, yield)
	}
}

// VisitACLs visits a principal's ACLs on one pattern, and reports whether visit wants more.
func (m *Image) VisitACLs(p ResourcePattern, principal string, visit func(ACL) bool) bool {
	within := func(acl ACL) bool { return acl.Principal == principal && acl.resourcePattern() == p }
	return m.acls.scan(p.first(principal), within, visit)
}

func (m *Image) visitAllACLs(p ResourcePattern, visit func(ACL) bool) bool {
	return m.acls.scan(p.first(""), func(acl ACL) bool { return acl.resourcePattern() == p }, visit)
}

func (m *Image) hasACLsOn(p ResourcePattern) bool {
	return !m.visitAllACLs(p, func(ACL) bool { return false })
}

// PatternsCovering yields the patterns that have ACLs and take in a resource.
func (m *Image) PatternsCovering(kind kmsg.ACLResourceType, name string) iter.Seq[ResourcePattern] {
	return func(yield func(ResourcePattern) bool) { m.visitCovering(kind, name, yield) }
}

func (m *Image) visitCovering(kind kmsg.ACLResourceType, name string, visit func(ResourcePattern) bool) {
	offer := func(p ResourcePattern) bool { return !m.hasACLsOn(p) || visit(p) }
	if name != "*" && !offer(ResourcePattern{kind, literal, "*"}) ||
		!offer(ResourcePattern{kind, literal, name}) || !offer(ResourcePattern{kind, prefixed, name}) {
		return
	}
	// Every shorter prefix of the name is also a prefix of the pattern that sorts just before it.
	for name != "" {
		before := m.acls.last(ResourcePattern{kind, prefixed, name}.first("")).resourcePattern()
		if before.Type != kind || before.Pattern != prefixed {
			return
		}
		shared := 0
		for shared < min(len(name)-1, len(before.Name)) && name[shared] == before.Name[shared] {
			shared++
		}
		if name = name[:shared]; name != "" && !offer(ResourcePattern{kind, prefixed, name}) {
			return
		}
	}
}

// ACLsMatching yields the ACLs that a filter selects. Those of one resource pattern
// come together. It looks at all only if the filter names no resource and no principal.
func (m *Image) ACLsMatching(f *ACLFilter) iter.Seq[ACL] {
	return func(yield func(ACL) bool) {
		visit := func(acl ACL) bool { return !f.Matches(acl) || yield(acl) }
		switch {
		case f.ResourceName != nil:
			m.visitNamed(*f.ResourceName, f.Principal, visit)
		case f.Principal != nil:
			m.ACLsOf(*f.Principal)(visit)
		default:
			m.ACLs()(visit)
		}
	}
}

// visitNamed visits the ACLs that cover a name in a resource of any type.
func (m *Image) visitNamed(name string, principal *string, visit func(ACL) bool) {
	for kind := kmsg.ACLResourceTypeTopic; kind <= kmsg.ACLResourceTypeUser; kind++ {
		for p := range m.PatternsCovering(kind, name) {
			if principal == nil && !m.visitAllACLs(p, visit) || principal != nil && !m.VisitACLs(p, *principal, visit) {
				return
			}
		}
	}
}
