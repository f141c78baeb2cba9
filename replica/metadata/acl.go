package metadata

import (
	"iter"
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// ACL allows or denies one operation on the resources that a pattern names.
type ACL struct {
	ResourceType kmsg.ACLResourceType
	ResourceName string // "*" in a literal pattern means every resource
	Pattern      kmsg.ACLResourcePatternType
	Principal    string // "User:*" means everyone
	Host         string // "*" means anywhere
	Operation    kmsg.ACLOperation
	Permission   kmsg.ACLPermissionType
}

// ClusterResourceName is the one name that a cluster has in ACLs.
const ClusterResourceName = "kafka-cluster"

func aclKey(kind kmsg.ACLResourceType, pattern kmsg.ACLResourcePatternType, name string) string {
	return string([]byte{byte(kind), byte(pattern)}) + name
}

// ACLs yields every ACL. Those of one resource pattern come together.
func (m *Image) ACLs() iter.Seq[ACL] {
	return func(yield func(ACL) bool) {
		for _, acls := range m.acls.from("") {
			if !yieldEach(acls, yield) {
				return
			}
		}
	}
}

// ACLCount returns the number of ACLs.
func (m *Image) ACLCount() int { return m.aclCount }

// HasACL reports whether exactly this ACL exists.
func (m *Image) HasACL(acl ACL) bool {
	return slices.Contains(m.acls.get(aclKey(acl.ResourceType, acl.Pattern, acl.ResourceName)), acl)
}

// ACLsFor yields the ACLs that cover a resource. Its cost depends on the length
// of the name, not on the number of ACLs.
func (m *Image) ACLsFor(kind kmsg.ACLResourceType, name string) iter.Seq[ACL] {
	return func(yield func(ACL) bool) {
		if !yieldEach(m.acls.get(aclKey(kind, kmsg.ACLResourcePatternTypeLiteral, name)), yield) ||
			!yieldEach(m.acls.get(aclKey(kind, kmsg.ACLResourcePatternTypeLiteral, "*")), yield) {
			return
		}
		key := aclKey(kind, kmsg.ACLResourcePatternTypePrefixed, name)
		for end := len(key) - len(name) + 1; end <= len(key); end++ {
			if !yieldEach(m.acls.get(key[:end]), yield) {
				return
			}
		}
	}
}

func yieldEach(acls []ACL, yield func(ACL) bool) bool {
	for _, acl := range acls {
		if !yield(acl) {
			return false
		}
	}
	return true
}

// ACLFilter selects ACLs. A nil text, or the Any of an enumeration, matches all.
type ACLFilter kmsg.DeleteACLsRequestFilter

// IsValid is false if the filter has a value that Kafka does not define.
func (f *ACLFilter) IsValid() bool {
	return f.ResourceType >= kmsg.ACLResourceTypeAny && f.ResourceType <= kmsg.ACLResourceTypeUser &&
		f.ResourcePatternType >= kmsg.ACLResourcePatternTypeAny && f.ResourcePatternType <= kmsg.ACLResourcePatternTypePrefixed &&
		f.Operation >= kmsg.ACLOperationAny && f.Operation <= LastACLOperation &&
		f.PermissionType >= kmsg.ACLPermissionTypeAny && f.PermissionType <= kmsg.ACLPermissionTypeAllow
}

// LastACLOperation is two-phase commit, which kmsg does not name.
const LastACLOperation = kmsg.ACLOperationDescribeTokens + 1

// Matches reports whether the filter selects an ACL.
func (f *ACLFilter) Matches(acl ACL) bool {
	return f.matchesResource(acl) &&
		(f.Principal == nil || *f.Principal == acl.Principal) &&
		(f.Host == nil || *f.Host == acl.Host) &&
		(f.Operation == kmsg.ACLOperationAny || f.Operation == acl.Operation) &&
		(f.PermissionType == kmsg.ACLPermissionTypeAny || f.PermissionType == acl.Permission)
}

func (f *ACLFilter) matchesResource(acl ACL) bool {
	if f.ResourceType != kmsg.ACLResourceTypeAny && f.ResourceType != acl.ResourceType {
		return false
	}
	switch f.ResourcePatternType {
	case kmsg.ACLResourcePatternTypeMatch:
		return f.ResourceName == nil || acl.covers(*f.ResourceName)
	case kmsg.ACLResourcePatternTypeAny, acl.Pattern:
		return f.ResourceName == nil || *f.ResourceName == acl.ResourceName
	}
	return false
}

// covers reports whether the ACL's pattern takes in a resource of its type.
func (a ACL) covers(name string) bool {
	if a.Pattern == kmsg.ACLResourcePatternTypePrefixed {
		return strings.HasPrefix(name, a.ResourceName)
	}
	return a.ResourceName == name || a.ResourceName == "*"
}

// ACLRecord adds or removes an ACL. Doing either twice changes nothing.
type ACLRecord struct {
	ACL    ACL
	Remove bool
}

func (*ACLRecord) kind() kind { return kindACL }

func (r *ACLRecord) fields(c *codec) {
	integer(c, &r.ACL.ResourceType)
	text(c, &r.ACL.ResourceName)
	integer(c, &r.ACL.Pattern)
	text(c, &r.ACL.Principal)
	text(c, &r.ACL.Host)
	integer(c, &r.ACL.Operation)
	integer(c, &r.ACL.Permission)
	boolean(c, &r.Remove)
}

func (r *ACLRecord) apply(d *draft) error {
	key := aclKey(r.ACL.ResourceType, r.ACL.Pattern, r.ACL.ResourceName)
	before := d.acls.get(key)
	after := slices.DeleteFunc(slices.Clone(before), func(acl ACL) bool { return acl == r.ACL })
	if !r.Remove {
		after = append(after, r.ACL)
	}
	d.aclCount += len(after) - len(before)
	d.acls.put(key, after, len(after) > 0)
	return nil
}
