package tools

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// ACL is one rule, in Kafka's words written in lower case. As a filter, an empty field matches anything.
type ACL struct {
	// Principal is such as User:alice, and Host is an address or *.
	Principal string `json:"principal"`
	Host      string `json:"host"`
	// Permission is allow or deny, and Operation is such as read or describe-configs.
	Permission string `json:"permission"`
	Operation  string `json:"operation"`
	// Resource is topic, group, cluster, transactional-id, delegation-token or user.
	Resource string `json:"resource"`
	// Pattern says how Name is matched: literal or prefixed.
	Pattern string `json:"pattern"`
	Name    string `json:"name"`
}

// ClusterACLName is the name of the one resource of the kind cluster.
const ClusterACLName = "kafka-cluster"

func aclWord(enum fmt.Stringer) string {
	return strings.ReplaceAll(strings.ToLower(enum.String()), "_", "-")
}

// filter returns the rule in the protocol's terms.
func (a ACL) filter() (f kmsg.DeleteACLsRequestFilter, err error) {
	orAny := func(s string) *string {
		if s == "" {
			return nil
		}
		return &s
	}
	f.Principal, f.Host, f.ResourceName = orAny(a.Principal), orAny(a.Host), orAny(a.Name)
	if f.PermissionType, err = kmsg.ParseACLPermissionType(cmp.Or(a.Permission, "any")); err != nil {
		return f, fmt.Errorf("the permission is allow or deny, not %q", a.Permission)
	}
	if f.Operation, err = kmsg.ParseACLOperation(cmp.Or(a.Operation, "any")); err != nil {
		return f, fmt.Errorf("there is no operation %q; some are read, write, create, delete, alter, describe and all", a.Operation)
	}
	if f.ResourceType, err = kmsg.ParseACLResourceType(cmp.Or(a.Resource, "any")); err != nil {
		return f, fmt.Errorf("there is no kind of resource %q", a.Resource)
	}
	if f.ResourcePatternType, err = kmsg.ParseACLResourcePatternType(cmp.Or(a.Pattern, "any")); err != nil {
		return f, fmt.Errorf("the pattern is literal or prefixed, not %q", a.Pattern)
	}
	return f, nil
}

// ACLs lists the rules that match any of the filters, or all if there are none, by principal and then resource.
func ACLs(ctx context.Context, client *kgo.Client, filters ...ACL) ([]ACL, error) {
	if len(filters) == 0 {
		filters = []ACL{{}}
	}
	all := []ACL{}
	for _, filter := range filters {
		some, err := describeACLs(ctx, client, filter)
		if err != nil {
			return nil, err
		}
		all = append(all, some...)
	}
	key := func(a ACL) []string {
		return []string{a.Principal, a.Resource, a.Name, a.Pattern, a.Permission, a.Operation, a.Host}
	}
	slices.SortFunc(all, func(a, b ACL) int { return slices.Compare(key(a), key(b)) })
	return slices.Compact(all), nil
}

func describeACLs(ctx context.Context, from kmsg.Requestor, filter ACL) (found []ACL, err error) {
	f, err := filter.filter()
	if err != nil {
		return nil, err
	}
	request := kmsg.NewPtrDescribeACLsRequest()
	request.ResourceType, request.ResourceName, request.ResourcePatternType = f.ResourceType, f.ResourceName, f.ResourcePatternType
	request.Principal, request.Host, request.Operation, request.PermissionType = f.Principal, f.Host, f.Operation, f.PermissionType
	reply, err := request.RequestWith(ctx, from)
	if err != nil {
		return nil, err
	}
	for _, r := range reply.Resources {
		for _, a := range r.ACLs {
			found = append(found, ACL{
				Principal: a.Principal, Host: a.Host, Permission: aclWord(a.PermissionType), Operation: aclWord(a.Operation),
				Resource: aclWord(r.ResourceType), Pattern: aclWord(r.ResourcePatternType), Name: r.ResourceName,
			})
		}
	}
	return found, aclRefusal(reply.ErrorCode, reply.ErrorMessage)
}

func aclRefusal(code int16, message *string) error {
	if code == kerr.SecurityDisabled.Code {
		return refused(kerr.SecurityDisabled, "the cluster checks no ACLs, since its brokers have no authorizer.class.name")
	}
	return refusedCode(code, message)
}

// exact refuses a rule with an empty field, which would match other rules too.
func (a ACL) exact() (kmsg.DeleteACLsRequestFilter, error) {
	if slices.Contains([]string{a.Principal, a.Host, a.Permission, a.Operation, a.Resource, a.Pattern, a.Name}, "") {
		return kmsg.DeleteACLsRequestFilter{}, errors.New(
			"a rule needs a principal, a host, a permission, an operation, a resource, a pattern and a name")
	}
	return a.filter()
}

// CheckACLs reports a rule that lacks a field, or has a word that Kafka does not know.
func CheckACLs(rules []ACL) error {
	for _, rule := range rules {
		if _, err := rule.exact(); err != nil {
			return err
		}
	}
	return nil
}

// AddACLs adds rules. One that is there already is no error.
func AddACLs(ctx context.Context, client *kgo.Client, rules []ACL) error {
	request := kmsg.NewPtrCreateACLsRequest()
	for _, rule := range rules {
		f, err := rule.exact()
		if err != nil {
			return err
		}
		request.Creations = append(request.Creations, kmsg.CreateACLsRequestCreation{
			ResourceType: f.ResourceType, ResourceName: rule.Name, ResourcePatternType: f.ResourcePatternType,
			Principal: rule.Principal, Host: rule.Host, Operation: f.Operation, PermissionType: f.PermissionType,
		})
	}
	reply, err := request.RequestWith(ctx, client)
	if err != nil {
		return err
	}
	for _, result := range reply.Results {
		if err := aclRefusal(result.ErrorCode, result.ErrorMessage); err != nil {
			return err
		}
	}
	awaitACLs(ctx, client, rules, true)
	return nil
}

// RemoveACLs removes exactly the given rules.
func RemoveACLs(ctx context.Context, client *kgo.Client, rules []ACL) error {
	request := kmsg.NewPtrDeleteACLsRequest()
	for _, rule := range rules {
		f, err := rule.exact()
		if err != nil {
			return err
		}
		request.Filters = append(request.Filters, f)
	}
	reply, err := request.RequestWith(ctx, client)
	if err != nil {
		return err
	}
	for _, result := range reply.Results {
		err = cmp.Or(err, aclRefusal(result.ErrorCode, result.ErrorMessage))
		for _, match := range result.MatchingACLs {
			err = cmp.Or(err, aclRefusal(match.ErrorCode, match.ErrorMessage))
		}
	}
	if err == nil {
		awaitACLs(ctx, client, rules, false)
	}
	return err
}

// awaitACLs looks only at the last rule, since brokers apply changes in order.
func awaitACLs(ctx context.Context, client *kgo.Client, rules []ACL, exist bool) {
	if len(rules) == 0 {
		return
	}
	awaitBrokers(ctx, client, func(ctx context.Context, broker kmsg.Requestor) bool {
		found, err := describeACLs(ctx, broker, rules[len(rules)-1])
		return err != nil || len(found) > 0 == exist
	})
}
