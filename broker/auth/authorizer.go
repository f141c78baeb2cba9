package auth

import (
	"net/netip"
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/replica/metadata"
)

// Anonymous is the user of a connection that has not proved who it is.
const Anonymous = "ANONYMOUS"

const principalPrefix = "User:"

// Identity is who is asking, and from where.
type Identity struct {
	User string
	Host string // an IP address
	// ByToken says that the user logged in with a delegation token.
	ByToken bool
}

// Principal returns the user as ACLs name it.
func (id Identity) Principal() string { return principalPrefix + id.User }

func (id Identity) isPrincipal(principal string) bool {
	user, isUser := strings.CutPrefix(principal, principalPrefix)
	return isUser && user == id.User
}

// principals returns the names by which an ACL can mean this user.
func (id Identity) principals() [2]string { return [2]string{id.Principal(), principalPrefix + "*"} }

// isAt takes an address or a CIDR range. It compares addresses, not text, since Java spells IPv6 differently from Go.
func (id Identity) isAt(host string) bool {
	if host == "*" || host == id.Host {
		return true
	}
	actual, err := netip.ParseAddr(id.Host)
	if err != nil {
		return false
	}
	actual = actual.Unmap().WithZone("")
	if strings.Contains(host, "/") {
		network, err := netip.ParsePrefix(host)
		return err == nil && network.Contains(actual)
	}
	named, err := netip.ParseAddr(host)
	return err == nil && named.Unmap().WithZone("") == actual
}

// Authorizer judges operations by an image's ACLs. A nil one allows everything.
type Authorizer struct {
	SuperUsers []string // as principals
	// AllowIfNoACL opens the resources that no ACL covers.
	AllowIfNoACL bool
}

// isSuperUser reports whether ACLs do not apply to a user.
func (a *Authorizer) isSuperUser(id Identity) bool {
	return a == nil || slices.ContainsFunc(a.SuperUsers, id.isPrincipal)
}

// Allows reports whether id may do op to a resource. A denial beats any allowance.
func (a *Authorizer) Allows(
	image *metadata.Image, id Identity, op kmsg.ACLOperation, kind kmsg.ACLResourceType, name string,
) bool {
	if a.isSuperUser(id) {
		return true
	}
	isCovered, isAllowed := false, false
	isNoDenial := func(acl metadata.ACL) bool {
		switch {
		case !id.isAt(acl.Host):
		case acl.Permission == kmsg.ACLPermissionTypeDeny:
			return !names(acl, op)
		case acl.Permission == kmsg.ACLPermissionTypeAllow:
			isAllowed = isAllowed || names(acl, op) || implies(acl.Operation, op)
		}
		return true
	}
	principals := id.principals()
	for pattern := range image.PatternsCovering(kind, name) {
		isCovered = true
		for _, principal := range principals {
			if !image.VisitACLs(pattern, principal, isNoDenial) {
				return false
			}
		}
	}
	return isAllowed || !isCovered && a.AllowIfNoACL
}

func names(acl metadata.ACL, op kmsg.ACLOperation) bool {
	return acl.Operation == op || acl.Operation == kmsg.ACLOperationAll
}

// implies reports whether being allowed one operation brings another with it.
func implies(granted, wanted kmsg.ACLOperation) bool {
	switch granted {
	case kmsg.ACLOperationRead, kmsg.ACLOperationWrite, kmsg.ACLOperationDelete, kmsg.ACLOperationAlter:
		return wanted == kmsg.ACLOperationDescribe
	case kmsg.ACLOperationAlterConfigs:
		return wanted == kmsg.ACLOperationDescribeConfigs
	}
	return false
}

// AllowsSome reports whether there could be a resource of a kind to which id may do op.
func (a *Authorizer) AllowsSome(
	image *metadata.Image, id Identity, op kmsg.ACLOperation, kind kmsg.ACLResourceType,
) bool {
	// No resource has this character in its name, so a name that ends in it is
	// covered by just the ACLs that cover every name with the same beginning.
	const unnamed = "\x00"
	if a.Allows(image, id, op, kind, unnamed) {
		return true
	}
	for _, principal := range id.principals() {
		for acl := range image.ACLsOf(principal) {
			if acl.ResourceType != kind || acl.Permission != kmsg.ACLPermissionTypeAllow || !id.isAt(acl.Host) {
				continue
			}
			example := acl.ResourceName
			if acl.Pattern == kmsg.ACLResourcePatternTypePrefixed {
				example += unnamed
			}
			if a.Allows(image, id, op, kind, example) {
				return true
			}
		}
	}
	return false
}

var operationsByKind = map[kmsg.ACLResourceType][]kmsg.ACLOperation{
	kmsg.ACLResourceTypeTopic: {
		kmsg.ACLOperationRead, kmsg.ACLOperationWrite, kmsg.ACLOperationCreate, kmsg.ACLOperationDelete,
		kmsg.ACLOperationAlter,
		kmsg.ACLOperationDescribe, kmsg.ACLOperationDescribeConfigs, kmsg.ACLOperationAlterConfigs,
	},
	kmsg.ACLResourceTypeGroup: {
		kmsg.ACLOperationRead, kmsg.ACLOperationDelete, kmsg.ACLOperationDescribe,
		kmsg.ACLOperationDescribeConfigs, kmsg.ACLOperationAlterConfigs,
	},
	kmsg.ACLResourceTypeCluster: {
		kmsg.ACLOperationCreate, kmsg.ACLOperationAlter, kmsg.ACLOperationDescribe, kmsg.ACLOperationClusterAction,
		kmsg.ACLOperationDescribeConfigs, kmsg.ACLOperationAlterConfigs, kmsg.ACLOperationIdempotentWrite,
	},
}

// Operations returns the bit set of an authorized-operations field.
func (a *Authorizer) Operations(
	image *metadata.Image, id Identity, kind kmsg.ACLResourceType, name string,
) (bits int32) {
	for _, op := range operationsByKind[kind] {
		if a.Allows(image, id, op, kind, name) {
			bits |= 1 << op
		}
	}
	return bits
}
