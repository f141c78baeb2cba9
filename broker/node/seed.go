package node

import (
	"context"
	"slices"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/broker/config"
	"github.com/klamm-io/klamm/replica/metadata"
)

// AddACLs adds those of the ACLs that the cluster lacks.
func (n *Node) AddACLs(ctx context.Context, acls []metadata.ACL) error {
	request := kmsg.NewPtrCreateACLsRequest()
	for _, acl := range slices.DeleteFunc(slices.Clone(acls), n.image().HasACL) {
		request.Creations = append(request.Creations, kmsg.CreateACLsRequestCreation{
			ResourceType: acl.ResourceType, ResourceName: acl.ResourceName, ResourcePatternType: acl.Pattern,
			Principal: acl.Principal, Host: acl.Host, Operation: acl.Operation, PermissionType: acl.Permission,
		})
	}
	if len(request.Creations) == 0 {
		return nil
	}
	response, err := n.callWhileStarting(ctx, request)
	if err != nil {
		return err
	}
	for _, result := range response.(*kmsg.CreateACLsResponse).Results {
		if err := refusalOf(result.ErrorCode, result.ErrorMessage); err != nil {
			return err
		}
	}
	return nil
}

// ConfigureTopic gives an existing topic the settings that it is declared with,
// and leaves its others alone.
func (n *Node) ConfigureTopic(ctx context.Context, topic Topic) error {
	return n.ensureConfigs(ctx, metadata.TopicResource(topic.Name), topic.Settings)
}

func (n *Node) ensureConfigs(ctx context.Context, resource metadata.Resource, wanted map[string]string) error {
	change := kmsg.IncrementalAlterConfigsRequestResource{ResourceType: resource.Type, ResourceName: resource.Name}
	stored := n.image().Configs(resource)
	for name, value := range wanted {
		if current, ok := stored[name]; !ok || current != value {
			change.Configs = append(change.Configs, kmsg.IncrementalAlterConfigsRequestResourceConfig{Name: name, Op: kmsg.IncrementalAlterConfigOpSet, Value: &value})
		}
	}
	if len(change.Configs) == 0 {
		return nil
	}
	request := kmsg.NewPtrIncrementalAlterConfigsRequest()
	request.Resources = append(request.Resources, change)
	response, err := n.callWhileStarting(ctx, request)
	if err != nil {
		return err
	}
	result := response.(*kmsg.IncrementalAlterConfigsResponse).Resources[0]
	return refusalOf(result.ErrorCode, result.ErrorMessage)
}

// callWhileStarting waits for a controller as long as a starting node does.
func (n *Node) callWhileStarting(ctx context.Context, request kmsg.Request) (kmsg.Response, error) {
	ctx, cancel := context.WithTimeout(ctx, config.InitialRegistrationTimeout.Get(n.Settings))
	defer cancel()
	request.SetVersion(request.MaxVersion())
	return n.callController(ctx, request)
}
