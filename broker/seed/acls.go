package seed

import (
	"maps"
	"net/netip"
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kmsg"
	"go.yaml.in/yaml/v3"

	"github.com/klamm-io/klamm/replica/metadata"
)

// maxACLs is what the controller takes in one request, which adds all of them or none.
const maxACLs = 100_000

// acls reads one rule, which stands for an ACL for each of its users, hosts,
// resources and operations.
func (r *reader) acls(n *yaml.Node, earlier int) (acls []metadata.ACL) {
	fields := r.fields(n, "an ACL", "user", "allow", "deny", "topic", "group", "transactional_id", "cluster", "host")
	users, hosts := r.names(fields["user"], "user"), r.hosts(fields["host"])
	resources := r.resources(fields)
	grants := append(r.grants(fields["allow"], kmsg.ACLPermissionTypeAllow),
		r.grants(fields["deny"], kmsg.ACLPermissionTypeDeny)...)
	count := float64(len(users)) * float64(len(hosts)) * float64(len(resources)) * float64(len(grants))
	switch {
	case len(users) == 0:
		r.fail(n, `an ACL needs a user, or "*" for everyone`)
	case len(grants) == 0:
		r.fail(n, "an ACL needs operations under allow or deny")
	case len(resources) == 0:
		r.fail(n, "an ACL needs a topic, a group, a transactional_id, or cluster: true")
	case count > float64(maxACLs-earlier):
		r.fail(n, "with this the file has more than %d ACLs", maxACLs)
	}
	if r.err != nil {
		return nil
	}
	for _, user := range users {
		for _, host := range hosts {
			for _, acl := range resources {
				for _, grant := range grants {
					acl.Principal, acl.Host = "User:"+strings.TrimPrefix(user, "User:"), host
					acl.Operation, acl.Permission = grant.Operation, grant.Permission
					acls = append(acls, acl)
				}
			}
		}
	}
	return acls
}

// names refuses a list without brackets, which would quietly match nothing. The
// subject of a certificate has commas too, and is known by its equals signs.
func (r *reader) names(n *yaml.Node, what string) []string {
	names := r.texts(n, what)
	if len(names) == 1 && n.Kind == yaml.ScalarNode && strings.Contains(n.Value, ",") &&
		!strings.Contains(n.Value, "=") {
		r.fail(n, `%.100q reads as one name; write several as [a, b], or one with a comma as ["a, b"]`, n.Value)
	}
	return names
}

func (r *reader) hosts(n *yaml.Node) []string {
	hosts := r.texts(n, "host")
	for _, host := range hosts {
		_, addressErr := netip.ParseAddr(host)
		if _, rangeErr := netip.ParsePrefix(host); addressErr != nil && rangeErr != nil && host != "*" {
			r.fail(n, `the host %.100q is not an IP address, a range such as 10.0.0.0/8, or "*"`, host)
		}
	}
	if n != nil && len(hosts) == 0 {
		r.fail(n, "host is empty; leave it out to mean any")
	}
	if n == nil {
		return []string{"*"}
	}
	return hosts
}

// resources returns ACLs with only the resource filled in.
func (r *reader) resources(fields map[string]*yaml.Node) (resources []metadata.ACL) {
	kinds := map[string]kmsg.ACLResourceType{
		"topic": kmsg.ACLResourceTypeTopic, "group": kmsg.ACLResourceTypeGroup,
		"transactional_id": kmsg.ACLResourceTypeTransactionalId,
	}
	for _, field := range slices.Sorted(maps.Keys(kinds)) {
		for _, name := range r.names(fields[field], field) {
			resource := metadata.ACL{
				ResourceType: kinds[field], ResourceName: name, Pattern: kmsg.ACLResourcePatternTypeLiteral,
			}
			prefix, isPrefix := strings.CutSuffix(name, "*")
			if isPrefix && prefix != "" {
				resource.ResourceName, resource.Pattern = prefix, kmsg.ACLResourcePatternTypePrefixed
			}
			if strings.Contains(prefix, "*") {
				r.fail(fields[field], "%.100q has a * that is not at its end", name)
			}
			resources = append(resources, resource)
		}
	}
	if cluster := fields["cluster"]; cluster != nil {
		if !strings.EqualFold(r.text(cluster, "cluster"), "true") {
			r.fail(cluster, "write cluster: true, or leave it out")
		}
		resources = append(resources, metadata.ACL{
			ResourceType: kmsg.ACLResourceTypeCluster, ResourceName: metadata.ClusterResourceName,
			Pattern: kmsg.ACLResourcePatternTypeLiteral,
		})
	}
	return resources
}

// grants returns ACLs with only the operation and the permission filled in.
func (r *reader) grants(n *yaml.Node, permission kmsg.ACLPermissionType) (grants []metadata.ACL) {
	for _, names := range r.texts(n, "the operations") {
		for name := range strings.SplitSeq(names, ",") {
			operation, err := kmsg.ParseACLOperation(strings.TrimSpace(name))
			if err != nil || operation < kmsg.ACLOperationAll || operation > kmsg.ACLOperationIdempotentWrite {
				r.fail(n, "%.100q is no operation; choose all, read, write, create, delete, alter, describe, "+
					"cluster_action, describe_configs, alter_configs or idempotent_write", name)
			}
			grants = append(grants, metadata.ACL{Operation: operation, Permission: permission})
		}
	}
	return grants
}
