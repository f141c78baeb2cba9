package metadata

import (
	"strings"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/protocol/codec"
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

// ACLFilter selects ACLs. A nil text, or the Any of an enumeration, matches all.
type ACLFilter kmsg.DeleteACLsRequestFilter

// IsValid is false if the filter has a value that Kafka does not define.
func (f *ACLFilter) IsValid() bool {
	return f.ResourceType >= kmsg.ACLResourceTypeAny && f.ResourceType <= kmsg.ACLResourceTypeUser &&
		f.ResourcePatternType >= kmsg.ACLResourcePatternTypeAny &&
		f.ResourcePatternType <= kmsg.ACLResourcePatternTypePrefixed &&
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

func (r *ACLRecord) fields(c *codec.Codec, _ int16) {
	ACLFields(c, &r.ACL)
	codec.Bool(c, &r.Remove)
}

// ACLFields passes each field of an ACL to c.
func ACLFields(c *codec.Codec, acl *ACL) {
	codec.Int8(c, &acl.ResourceType)
	codec.String(c, &acl.ResourceName)
	codec.Int8(c, &acl.Pattern)
	codec.String(c, &acl.Principal)
	codec.String(c, &acl.Host)
	codec.Int8(c, &acl.Operation)
	codec.Int8(c, &acl.Permission)
}

func (r *ACLRecord) apply(d *draft) error {
	d.acls.put(r.ACL, !r.Remove)
	d.aclsByPrincipal.put(r.ACL, !r.Remove)
	if r.Remove {
		d.seed.acls.put(r.ACL, false)
	}
	return nil
}
