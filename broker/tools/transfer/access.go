package transfer

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/protocol"
)

// acl has Kafka's numbers for its kinds, as on the wire.
type acl struct {
	ResourceType int8   `json:"resource_type"`
	Resource     string `json:"resource"`
	PatternType  int8   `json:"pattern_type"`
	Principal    string `json:"principal"`
	Host         string `json:"host"`
	Operation    int8   `json:"operation"`
	Permission   int8   `json:"permission"`
}

type quota struct {
	// Entity maps "user", "client-id" or "ip" to a name, or to nil for the default.
	Entity map[string]*string `json:"entity"`
	Values map[string]float64 `json:"values"`
}

// readAccess adds the ACLs and quotas, and notes what the source will not tell.
func (c *copier) readAccess(ctx context.Context, all *contents) error {
	for _, part := range []struct {
		name string
		api  kmsg.Key
		read func() error
	}{
		{"ACLs", kmsg.DescribeACLs, func() (err error) { all.ACLs, err = c.source.acls(ctx); return err }},
		{"quotas", kmsg.DescribeClientQuotas, func() (err error) { all.Quotas, err = c.source.quotas(ctx); return err }},
		{"users", kmsg.DescribeUserSCRAMCredentials, func() error { return c.noteUsers(ctx) }},
	} {
		isServed, err := c.source.serves(ctx, part.api)
		if err == nil && isServed {
			err = c.source.retry(ctx, part.read)
		}
		switch {
		case isPassing(err), ctx.Err() != nil:
			return err
		case !isServed:
			c.notes.add("The source has no way to list its %s.", part.name)
		case err != nil && !errors.Is(err, kerr.SecurityDisabled):
			c.notes.add("Could not read the %s: %v.", part.name, err)
		}
	}
	return nil
}

func (c cluster) acls(ctx context.Context) (all []acl, err error) {
	reply, err := (&kmsg.DescribeACLsRequest{
		ResourceType: kmsg.ACLResourceTypeAny, ResourcePatternType: kmsg.ACLResourcePatternTypeAny,
		Operation: kmsg.ACLOperationAny, PermissionType: kmsg.ACLPermissionTypeAny,
	}).RequestWith(ctx, c.client)
	if err != nil {
		return nil, unanswered(err)
	}
	for _, r := range reply.Resources {
		for _, a := range r.ACLs {
			all = append(all, acl{
				int8(r.ResourceType), r.ResourceName, int8(r.ResourcePatternType),
				a.Principal, a.Host, int8(a.Operation), int8(a.PermissionType),
			})
		}
	}
	return all, refusal(reply.ErrorCode, reply.ErrorMessage)
}

func (c cluster) quotas(ctx context.Context) (all []quota, err error) {
	reply, err := kmsg.NewPtrDescribeClientQuotasRequest().RequestWith(ctx, c.client)
	if err != nil {
		return nil, unanswered(err)
	}
	for _, entry := range reply.Entries {
		q := quota{map[string]*string{}, map[string]float64{}}
		for _, part := range entry.Entity {
			q.Entity[part.Type] = part.Name
		}
		for _, value := range entry.Values {
			q.Values[value.Key] = value.Value
		}
		all = append(all, q)
	}
	return all, refusal(reply.ErrorCode, reply.ErrorMessage)
}

func (c *copier) noteUsers(ctx context.Context) error {
	reply, err := kmsg.NewPtrDescribeUserSCRAMCredentialsRequest().RequestWith(ctx, c.source.client)
	if err != nil {
		return unanswered(err)
	}
	var names []string
	for _, user := range reply.Results {
		names = append(names, user.User)
	}
	if slices.Sort(names); len(names) > 0 {
		c.notes.add("No cluster gives out passwords, so these SCRAM users must be created anew: %s.", some(names))
	}
	return refusal(reply.ErrorCode, reply.ErrorMessage)
}

// aclsPerRequest keeps below what any broker takes at once.
const aclsPerRequest = 1000

// createACLs returns those that the target has taken.
func (t *target) createACLs(ctx context.Context, all []acl) (taken []acl, err error) {
	for some := range slices.Chunk(all, aclsPerRequest) {
		request := kmsg.NewPtrCreateACLsRequest()
		for _, a := range some {
			request.Creations = append(request.Creations, kmsg.CreateACLsRequestCreation{
				ResourceType: kmsg.ACLResourceType(a.ResourceType), ResourceName: a.Resource,
				ResourcePatternType: kmsg.ACLResourcePatternType(a.PatternType), Principal: a.Principal, Host: a.Host,
				Operation: kmsg.ACLOperation(a.Operation), PermissionType: kmsg.ACLPermissionType(a.Permission),
			})
		}
		reply, err := request.RequestWith(ctx, t.client)
		if err != nil {
			return nil, unanswered(err)
		}
		for i, result := range reply.Results[:min(len(some), len(reply.Results))] {
			switch err := refusal(result.ErrorCode, result.ErrorMessage); {
			case err == nil:
				taken = append(taken, some[i])
			case errors.Is(err, kerr.SecurityDisabled):
				t.notes.add("Left out the source's ACLs, since the target has them off.")
			case errors.Is(err, kerr.InvalidRequest):
				t.notes.add("Left out an ACL of %s on %s: %s.", some[i].Principal, some[i].Resource, *protocol.Message(err))
			default:
				return nil, fmt.Errorf("creating ACLs: %w", err)
			}
		}
	}
	return taken, nil
}

// setQuotas sends each value by itself, so that one which Klamm lacks does not cost the others.
func (t *target) setQuotas(ctx context.Context, all []quota) (taken []quota, err error) {
	for _, q := range all {
		var entity []kmsg.AlterClientQuotasRequestEntryEntity
		for kind, name := range q.Entity {
			entity = append(entity, kmsg.AlterClientQuotasRequestEntryEntity{Type: kind, Name: name})
		}
		isTaken := false
		for _, key := range slices.Sorted(maps.Keys(q.Values)) {
			reply, err := (&kmsg.AlterClientQuotasRequest{Entries: []kmsg.AlterClientQuotasRequestEntry{
				{Entity: entity, Ops: []kmsg.AlterClientQuotasRequestEntryOp{{Key: key, Value: q.Values[key]}}},
			}}).RequestWith(ctx, t.client)
			if err = unanswered(err); err == nil && len(reply.Entries) > 0 {
				err = refusal(reply.Entries[0].ErrorCode, reply.Entries[0].ErrorMessage)
			}
			if errors.Is(err, kerr.InvalidRequest) {
				t.notes.add("Left out a quota of %s: %s.", key, *protocol.Message(err))
			} else if err != nil {
				return nil, fmt.Errorf("setting quotas: %w", err)
			}
			isTaken = isTaken || err == nil
		}
		if isTaken {
			taken = append(taken, q)
		}
	}
	return taken, nil
}
