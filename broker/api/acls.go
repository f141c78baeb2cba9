package api

import (
	"context"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/protocol"
	"github.com/klamm-io/klamm/replica/metadata"
)

// Version 0 has no pattern type; kmsg then supplies literal.
func init() {
	register(spec{0, 3, smallRequestBytes}, describeACLs)
	register(spec{0, 3, listRequestBytes}, createACLs)
	register(spec{0, 3, listRequestBytes}, deleteACLs)
}

func (c *caller) checkACLAccess(op kmsg.ACLOperation) error {
	if c.Authorizer == nil {
		return protocol.Errorf(kerr.SecurityDisabled, "ACLs are off; set authorizer.class.name")
	}
	return c.checkCluster(op)
}

func describeACLs(_ context.Context, c *caller, request *kmsg.DescribeACLsRequest) *kmsg.DescribeACLsResponse {
	filter := metadata.ACLFilter{
		ResourceType: request.ResourceType, ResourceName: request.ResourceName, ResourcePatternType: request.ResourcePatternType,
		Principal: request.Principal, Host: request.Host, Operation: request.Operation, PermissionType: request.PermissionType,
	}
	err := c.checkACLAccess(opDescribe)
	if err == nil && !filter.IsValid() {
		err = protocol.Errorf(kerr.InvalidRequest, "the filter has an unknown type, pattern, operation or permission")
	}
	response := &kmsg.DescribeACLsResponse{ErrorCode: protocol.Code(err), ErrorMessage: protocol.Message(err)}
	if err != nil {
		return response
	}
	var current *kmsg.DescribeACLsResponseResource
	for acl := range c.view.Image.ACLsMatching(&filter) {
		if current == nil || current.ResourceType != acl.ResourceType || current.ResourceName != acl.ResourceName || current.ResourcePatternType != acl.Pattern {
			response.Resources = append(response.Resources,
				kmsg.DescribeACLsResponseResource{ResourceType: acl.ResourceType, ResourceName: acl.ResourceName, ResourcePatternType: acl.Pattern})
			current = &response.Resources[len(response.Resources)-1]
		}
		current.ACLs = append(current.ACLs,
			kmsg.DescribeACLsResponseResourceACL{Principal: acl.Principal, Host: acl.Host, Operation: acl.Operation, PermissionType: acl.Permission})
	}
	return response
}

func createACLs(ctx context.Context, c *caller, request *kmsg.CreateACLsRequest) *kmsg.CreateACLsResponse {
	response, err := forwardUnless[*kmsg.CreateACLsResponse](ctx, c, request, c.checkACLAccess(opAlter))
	if err != nil {
		response = kmsg.NewPtrCreateACLsResponse()
		for range request.Creations {
			response.Results = append(response.Results, kmsg.CreateACLsResponseResult{ErrorCode: protocol.Code(err), ErrorMessage: protocol.Message(err)})
		}
	}
	return response
}

func deleteACLs(ctx context.Context, c *caller, request *kmsg.DeleteACLsRequest) *kmsg.DeleteACLsResponse {
	response, err := forwardUnless[*kmsg.DeleteACLsResponse](ctx, c, request, c.checkACLAccess(opAlter))
	if err != nil {
		response = kmsg.NewPtrDeleteACLsResponse()
		for range request.Filters {
			response.Results = append(response.Results, kmsg.DeleteACLsResponseResult{ErrorCode: protocol.Code(err), ErrorMessage: protocol.Message(err)})
		}
	}
	return response
}
