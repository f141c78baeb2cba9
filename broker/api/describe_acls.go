package api

import (
	"context"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/protocol"
	"github.com/klamm-io/klamm/replica/metadata"
)

// DescribeAcls lists the ACLs that match a filter (KIP-140).
//
//	v0  no pattern type; kmsg supplies literal
//	v1  prefixed patterns (KIP-290); answers before throttling
//	v2  flexible
//	v3  users as resources (KIP-373)
func init() {
	register(describeACLs, spec{
		versions:     versions{0, 3},
		maxBytes:     smallRequestBytes,
		hasLongReply: always,
	})
}

func describeACLs(_ context.Context, c *call, request *kmsg.DescribeACLsRequest) *kmsg.DescribeACLsResponse {
	filter := metadata.ACLFilter{
		ResourceType: request.ResourceType, ResourceName: request.ResourceName,
		ResourcePatternType: request.ResourcePatternType,
		Principal:           request.Principal, Host: request.Host, Operation: request.Operation,
		PermissionType: request.PermissionType,
	}
	err := c.principal.checkACLAccess(opDescribe)
	if err == nil && !filter.IsValid() {
		err = protocol.Errorf(kerr.InvalidRequest, "the filter has an unknown type, pattern, operation or permission")
	}
	response := &kmsg.DescribeACLsResponse{ErrorCode: protocol.Code(err), ErrorMessage: protocol.Message(err)}
	if err != nil {
		return response
	}
	var current *kmsg.DescribeACLsResponseResource
	for acl := range c.view.Image.ACLsMatching(&filter) {
		if current == nil || current.ResourceType != acl.ResourceType || current.ResourceName != acl.ResourceName ||
			current.ResourcePatternType != acl.Pattern {
			response.Resources = append(response.Resources,
				kmsg.DescribeACLsResponseResource{
					ResourceType: acl.ResourceType, ResourceName: acl.ResourceName, ResourcePatternType: acl.Pattern,
				})
			current = &response.Resources[len(response.Resources)-1]
		}
		current.ACLs = append(current.ACLs,
			kmsg.DescribeACLsResponseResourceACL{
				Principal: acl.Principal, Host: acl.Host, Operation: acl.Operation, PermissionType: acl.Permission,
			})
	}
	return response
}
