package client

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/broker/tools"
	"github.com/klamm-io/klamm/protocol"
)

// aclsOptions are those of kafka-acls.
type aclsOptions struct {
	add, list, cluster, producer, consumer, idempotent bool
	pattern                                            string
	allowed, allowedHosts, denied, deniedHosts         []string
	topics, groups, transactions, operations           []string
}

func aclsScript() *cobra.Command {
	var o aclsOptions
	command := &cobra.Command{Use: "kafka-acls", Short: "--add and --list ACLs"}
	flags := command.Flags()
	for name, given := range map[string]*bool{
		"add": &o.add, "list": &o.list, "cluster": &o.cluster, "force": new(bool),
		"producer": &o.producer, "consumer": &o.consumer, "idempotent": &o.idempotent,
	} {
		flags.BoolVar(given, name, false, "as in Kafka's")
	}
	for name, given := range map[string]*[]string{
		"allow-principal": &o.allowed, "allow-host": &o.allowedHosts,
		"deny-principal": &o.denied, "deny-host": &o.deniedHosts,
		"topic": &o.topics, "group": &o.groups, "transactional-id": &o.transactions, "operation": &o.operations,
	} {
		flags.StringArrayVar(given, name, nil, "as in Kafka's")
	}
	flags.StringVar(&o.pattern, "resource-pattern-type", "literal", "literal or prefixed")
	flags.Func("authorizer-properties", "zookeeper.connect=HOST:PORT", func(text string) error {
		address, ok := strings.CutPrefix(text, "zookeeper.connect=")
		if !ok {
			return errors.New("it takes only zookeeper.connect")
		}
		return flags.Set("zookeeper", address)
	})
	flags.String("authorizer", "", "has no effect")
	return defineScript(command, func(s *session) error {
		if o.add == o.list {
			return s.unsupported("give one action")
		}
		if o.list {
			return o.show(s)
		}
		request, err := o.creations()
		if err != nil {
			return s.unsupported(err.Error())
		}
		if err := s.awaitBroker(); err != nil {
			return err
		}
		reply, err := request.RequestWith(s.ctx, s.kafka)
		if err != nil {
			return err
		}
		for _, result := range reply.Results {
			err = cmp.Or(err, protocol.ErrorOf(result.ErrorCode, result.ErrorMessage))
		}
		if err == nil {
			s.line("Added %s.", tools.Plural(len(reply.Results), "ACL"))
		}
		return err
	})
}

// aclResource is a resource with the operations that the options give it.
type aclResource struct {
	kind       kmsg.ACLResourceType
	names      []string
	operations []string
}

// resources spells out --producer and --consumer.
func (o *aclsOptions) resources() []aclResource {
	topic := aclResource{kmsg.ACLResourceTypeTopic, o.topics, nil}
	group := aclResource{kmsg.ACLResourceTypeGroup, o.groups, nil}
	transaction := aclResource{kmsg.ACLResourceTypeTransactionalId, o.transactions, nil}
	cluster := aclResource{kind: kmsg.ACLResourceTypeCluster}
	if o.cluster || o.producer && o.idempotent {
		cluster.names = []string{"kafka-cluster"}
	}
	if o.producer {
		topic.operations, transaction.operations = []string{"write", "describe", "create"}, []string{"write", "describe"}
		if o.idempotent {
			cluster.operations = []string{"idempotent_write"}
		}
	}
	if o.consumer {
		topic.operations, group.operations = append(topic.operations, "read", "describe"), []string{"read"}
	}
	all := []aclResource{topic, group, transaction, cluster}
	for i := range all {
		if !o.producer && !o.consumer {
			if all[i].operations = o.operations; len(o.operations) == 0 {
				all[i].operations = []string{"all"}
			}
		}
	}
	return all
}

// grantees returns ACLs with only the principal, the host and the permission filled in.
func (o *aclsOptions) grantees() (acls []kmsg.CreateACLsRequestCreation) {
	add := func(permission kmsg.ACLPermissionType, principals, hosts []string) {
		if len(hosts) == 0 {
			hosts = []string{"*"}
		}
		for _, principal := range principals {
			for _, host := range hosts {
				acls = append(acls, kmsg.CreateACLsRequestCreation{
					Principal: principal, Host: host, PermissionType: permission,
				})
			}
		}
	}
	add(kmsg.ACLPermissionTypeAllow, o.allowed, o.allowedHosts)
	add(kmsg.ACLPermissionTypeDeny, o.denied, o.deniedHosts)
	return acls
}

func (o *aclsOptions) creations() (*kmsg.CreateACLsRequest, error) {
	pattern, err := kmsg.ParseACLResourcePatternType(o.pattern)
	if err != nil || (o.producer || o.consumer) && len(o.operations)+len(o.denied) > 0 {
		return nil, errors.New("these options do not go together, or the pattern type is unknown")
	}
	request := kmsg.NewPtrCreateACLsRequest()
	for _, resource := range o.resources() {
		for _, text := range resource.operations {
			operation, err := kmsg.ParseACLOperation(text)
			if err != nil {
				return nil, fmt.Errorf("%q is no operation", text)
			}
			for _, name := range resource.names {
				for _, acl := range o.grantees() {
					acl.ResourceType, acl.ResourceName, acl.Operation = resource.kind, name, operation
					if acl.ResourcePatternType = pattern; resource.kind == kmsg.ACLResourceTypeCluster {
						acl.ResourcePatternType = kmsg.ACLResourcePatternTypeLiteral
					}
					request.Creations = append(request.Creations, acl)
				}
			}
		}
	}
	if len(request.Creations) == 0 {
		return nil, errors.New("--add needs a principal and a resource")
	}
	return request, nil
}

func (o *aclsOptions) show(s *session) error {
	if err := s.awaitBroker(); err != nil {
		return err
	}
	request := &kmsg.DescribeACLsRequest{
		ResourceType: kmsg.ACLResourceTypeAny, ResourcePatternType: kmsg.ACLResourcePatternTypeAny,
		Operation: kmsg.ACLOperationAny, PermissionType: kmsg.ACLPermissionTypeAny,
	}
	reply, err := request.RequestWith(s.ctx, s.kafka)
	if err != nil {
		return err
	}
	wanted := o.resources()
	listsAll := !slices.ContainsFunc(wanted, func(r aclResource) bool { return len(r.names) > 0 })
	for _, found := range reply.Resources {
		isWanted := func(r aclResource) bool {
			return r.kind == found.ResourceType && slices.Contains(r.names, found.ResourceName)
		}
		if !listsAll && !slices.ContainsFunc(wanted, isWanted) {
			continue
		}
		s.line("Current ACLs for resource `ResourcePattern(resourceType=%s, name=%s, patternType=%s)`:",
			found.ResourceType, found.ResourceName, found.ResourcePatternType)
		for _, acl := range found.ACLs {
			s.line("  (principal=%s, host=%s, operation=%s, permissionType=%s)",
				acl.Principal, acl.Host, acl.Operation, acl.PermissionType)
		}
	}
	return protocol.ErrorOf(reply.ErrorCode, reply.ErrorMessage)
}
