package controller

import (
	"net/netip"
	"strings"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/protocol"
	"github.com/klamm-io/klamm/replica/metadata"
)

const (
	// maxAccessEntries bounds each of ACLs, credentials, tokens and quotas.
	maxAccessEntries = 100_000
	// maxACLChanges bounds the creations, and the filters, of one request.
	maxACLChanges = maxAccessEntries
)

func tooMany(what string) error {
	return protocol.Errorf(kerr.PolicyViolation, "the cluster has its limit of %d %s", maxAccessEntries, what)
}

func checkACLChanges(count int) error {
	if count > maxACLChanges {
		return protocol.Errorf(kerr.PolicyViolation, "one request may have at most %d ACLs or filters", maxACLChanges)
	}
	return nil
}

func (d *decision) createACLs(req *kmsg.CreateACLsRequest) *kmsg.CreateACLsResponse {
	resp := kmsg.NewPtrCreateACLsResponse()
	added := map[metadata.ACL]bool{}
	for _, c := range req.Creations {
		acl := metadata.ACL{
			ResourceType: c.ResourceType, ResourceName: c.ResourceName, Pattern: c.ResourcePatternType,
			Principal: c.Principal, Host: c.Host, Operation: c.Operation, Permission: c.PermissionType,
		}
		err := checkACLChanges(len(req.Creations))
		if err == nil {
			err = validateACL(acl, d.image.Level())
		}
		switch {
		case err != nil || added[acl] || d.image.HasACL(acl):
		case d.image.ACLCount()+len(added) >= maxAccessEntries:
			err = tooMany("ACLs")
		default:
			added[acl] = true
			d.emit(&metadata.ACLRecord{ACL: acl})
		}
		resp.Results = append(resp.Results, kmsg.CreateACLsResponseResult{
			ErrorCode: protocol.Code(err), ErrorMessage: protocol.Message(err),
		})
	}
	return resp
}

func validateACL(acl metadata.ACL, level metadata.Level) error {
	invalid := func(format string, args ...any) error { return protocol.Errorf(kerr.InvalidRequest, format, args...) }
	switch {
	case acl.ResourceType < kmsg.ACLResourceTypeTopic || acl.ResourceType > kmsg.ACLResourceTypeUser:
		return invalid("an ACL cannot have resource type %d", acl.ResourceType)
	case acl.Pattern != kmsg.ACLResourcePatternTypeLiteral && acl.Pattern != kmsg.ACLResourcePatternTypePrefixed:
		return invalid("an ACL's pattern must be literal or prefixed")
	case acl.Operation < kmsg.ACLOperationAll || acl.Operation > metadata.LastACLOperation:
		return invalid("an ACL cannot have operation %d", acl.Operation)
	case acl.Permission != kmsg.ACLPermissionTypeAllow && acl.Permission != kmsg.ACLPermissionTypeDeny:
		return invalid("an ACL must allow or deny")
	case acl.ResourceName == "":
		return invalid("an ACL needs a resource name")
	case acl.ResourceType == kmsg.ACLResourceTypeCluster && acl.ResourceName != metadata.ClusterResourceName:
		return invalid("the cluster resource is always named %s", metadata.ClusterResourceName)
	case !strings.Contains(acl.Principal, ":"):
		return invalid("the principal %q is not TYPE:NAME, such as User:alice", acl.Principal)
	case acl.Host == "":
		return invalid("an ACL needs a host, or * for any")
	case strings.Contains(acl.Host, "/"):
		return validateHostRange(acl.Host, level)
	}
	return nil
}

func validateHostRange(host string, level metadata.Level) error {
	if level < metadata.Level2 { // an older node would store a denial, and not apply it
		return protocol.Errorf(kerr.UnsupportedVersion, "an ACL's host can be a range once every node is upgraded")
	}
	// IPv4 clients are matched as such, so a range in IPv6's mapped form would match none.
	if network, err := netip.ParsePrefix(host); err != nil || network.Addr().Is4In6() {
		return protocol.Errorf(kerr.InvalidRequest, "the host %.100q is not a CIDR range, such as 10.0.0.0/8", host)
	}
	return nil
}

func (d *decision) deleteACLs(req *kmsg.DeleteACLsRequest) *kmsg.DeleteACLsResponse {
	resp := kmsg.NewPtrDeleteACLsResponse()
	removed := map[metadata.ACL]bool{}
	budget := maxAccessEntries // of matches, since every filter reports all of its own
	for i := range req.Filters {
		matches, err := d.matchACLs((*metadata.ACLFilter)(&req.Filters[i]), len(req.Filters), budget)
		result := kmsg.DeleteACLsResponseResult{ErrorCode: protocol.Code(err), ErrorMessage: protocol.Message(err)}
		budget -= len(matches)
		for _, acl := range matches {
			if !removed[acl] {
				removed[acl] = true
				d.emit(&metadata.ACLRecord{ACL: acl, Remove: true})
			}
			result.MatchingACLs = append(result.MatchingACLs, kmsg.DeleteACLsResponseResultMatchingACL{
				ResourceType: acl.ResourceType, ResourceName: acl.ResourceName, ResourcePatternType: acl.Pattern,
				Principal: acl.Principal, Host: acl.Host, Operation: acl.Operation, PermissionType: acl.Permission,
			})
		}
		resp.Results = append(resp.Results, result)
	}
	return resp
}

func (d *decision) matchACLs(filter *metadata.ACLFilter, filters, budget int) (matches []metadata.ACL, err error) {
	if err := checkACLChanges(filters); err != nil {
		return nil, err
	}
	if !filter.IsValid() {
		return nil, protocol.Errorf(kerr.InvalidRequest,
			"the filter has an unknown type, pattern, operation or permission")
	}
	for acl := range d.image.ACLsMatching(filter) {
		if matches = append(matches, acl); len(matches) > budget {
			return nil, protocol.Errorf(kerr.InvalidRequest,
				"the request's filters match more than %d ACLs together", maxAccessEntries)
		}
	}
	return matches, nil
}
