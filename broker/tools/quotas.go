package tools

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// QuotaEntity says whom a quota binds. It maps user, client-id or ip to a name, or to nil
// for the default: each of that kind that has no quota of its own.
type QuotaEntity map[string]*string

// ParseQuotaEntity reads such as user=alice, user=alice,client-id=billing, or user for the default.
func ParseQuotaEntity(written string) (QuotaEntity, error) {
	kindOf := func(part string) string {
		kind, _, _ := strings.Cut(part, "=")
		if !slices.Contains([]string{"user", "client-id", "ip"}, kind) {
			return ""
		}
		return kind
	}
	entity, last := QuotaEntity{}, ""
	for part := range strings.SplitSeq(written, ",") {
		kind := kindOf(part)
		_, isRepeated := entity[kind]
		_, name, isNamed := strings.Cut(part, "=")
		switch {
		case kind == "" && entity[last] != nil: // A certificate's name has commas.
			*entity[last] += "," + part
		case kind == "" || isRepeated || isNamed && name == "":
			return nil, fmt.Errorf("%q names nobody; write user=NAME, client-id=NAME or ip=ADDRESS, "+
				"or the first two with a comma. Without =NAME, it is the default", written)
		case isNamed:
			entity[kind], last = &name, kind
		default:
			entity[kind], last = nil, kind
		}
	}
	return entity, nil
}

// String is as ParseQuotaEntity reads it.
func (e QuotaEntity) String() string {
	var parts []string
	for _, kind := range slices.Backward(slices.Sorted(maps.Keys(e))) {
		if name := e[kind]; name != nil {
			kind += "=" + *name
		}
		parts = append(parts, kind)
	}
	return strings.Join(parts, ",")
}

// Quota is the limits of one entity, such as producer_byte_rate. Each holds on each broker.
type Quota struct {
	Entity QuotaEntity        `json:"entity"`
	Limits map[string]float64 `json:"limits"`
}

// Quotas lists all quotas, in order of entity.
func Quotas(ctx context.Context, client *kgo.Client) ([]Quota, error) {
	return describeQuotas(ctx, client)
}

func describeQuotas(ctx context.Context, from kmsg.Requestor) ([]Quota, error) {
	reply, err := kmsg.NewPtrDescribeClientQuotasRequest().RequestWith(ctx, from)
	if err == nil {
		err = refusedCode(reply.ErrorCode, reply.ErrorMessage)
	}
	if err != nil {
		return nil, fmt.Errorf("list the quotas: %w", err)
	}
	quotas := []Quota{}
	for _, entry := range reply.Entries {
		quota := Quota{QuotaEntity{}, map[string]float64{}}
		for _, part := range entry.Entity {
			quota.Entity[part.Type] = part.Name
		}
		for _, limit := range entry.Values {
			quota.Limits[limit.Key] = limit.Value
		}
		quotas = append(quotas, quota)
	}
	slices.SortFunc(quotas, func(a, b Quota) int { return cmp.Compare(a.Entity.String(), b.Entity.String()) })
	return quotas, nil
}

// LimitsOf returns the entity's own limits, if it has any among the quotas.
func LimitsOf(quotas []Quota, entity QuotaEntity) map[string]float64 {
	for _, quota := range quotas {
		if quota.Entity.String() == entity.String() {
			return quota.Limits
		}
	}
	return nil
}

// QuotaRequest sets some of an entity's limits, and removes others.
type QuotaRequest struct {
	Entity QuotaEntity
	Set    map[string]float64
	Unset  []string
	// DryRun has the cluster check the request, and change nothing.
	DryRun bool
}

// AlterQuota leaves the entity's other limits alone.
func AlterQuota(ctx context.Context, client *kgo.Client, request QuotaRequest) error {
	var entry kadm.AlterClientQuotaEntry
	for kind, name := range request.Entity {
		entry.Entity = append(entry.Entity, kadm.ClientQuotaEntityComponent{Type: kind, Name: name})
	}
	for key, value := range request.Set {
		entry.Ops = append(entry.Ops, kadm.AlterClientQuotaOp{Key: key, Value: value})
	}
	for _, key := range request.Unset {
		entry.Ops = append(entry.Ops, kadm.AlterClientQuotaOp{Key: key, Remove: true})
	}
	alter := kadm.NewClient(client).AlterClientQuotas
	if request.DryRun {
		alter = kadm.NewClient(client).ValidateAlterClientQuotas
	}
	replies, err := alter(ctx, []kadm.AlterClientQuotaEntry{entry})
	for _, reply := range replies {
		err = cmp.Or(err, refused(reply.Err, reply.ErrMessage))
	}
	if err != nil {
		return fmt.Errorf("quota of %v: %w", request.Entity, err)
	}
	if !request.DryRun {
		awaitBrokers(ctx, client, request.isShownBy)
	}
	return nil
}

func (r QuotaRequest) isShownBy(ctx context.Context, broker kmsg.Requestor) bool {
	quotas, err := describeQuotas(ctx, broker)
	limits := LimitsOf(quotas, r.Entity)
	return err != nil || !slices.ContainsFunc(slices.AppendSeq(slices.Clone(r.Unset), maps.Keys(r.Set)),
		func(key string) bool { return limits[key] != r.Set[key] })
}
