package api

import (
	"context"
	"iter"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/protocol"
	"github.com/klamm-io/klamm/replica/metadata"
)

// DescribeClientQuotas lists the quotas that match a filter (KIP-546).
//
//	v1  flexible
func init() {
	register(describeClientQuotas, spec{
		versions:     versions{0, 1},
		maxBytes:     smallRequestBytes,
		hasLongReply: always,
	})
}

func describeClientQuotas(
	_ context.Context, c *call, request *kmsg.DescribeClientQuotasRequest,
) *kmsg.DescribeClientQuotasResponse {
	var filter quotaFilter
	err := c.principal.checkCluster(opDescribeConfigs)
	if err == nil {
		filter, err = newQuotaFilter(request.Components)
	}
	response := &kmsg.DescribeClientQuotasResponse{ErrorCode: protocol.Code(err), ErrorMessage: protocol.Message(err)}
	if err != nil {
		return response
	}
	response.Entries = []kmsg.DescribeClientQuotasResponseEntry{}
	for quota := range filter.candidates(c.view.Image, request.Strict) {
		if filter.matches(metadata.UserEntityName, quota.Entity.User, request.Strict) &&
			filter.matches(metadata.ClientIDName, quota.Entity.ClientID, request.Strict) &&
			filter.matches(metadata.IPEntityName, quota.Entity.IP, request.Strict) {
			response.Entries = append(response.Entries, describeQuota(quota))
		}
	}
	return response
}

// quotaFilter holds a request's components by entity type.
type quotaFilter map[string]kmsg.DescribeClientQuotasRequestComponent

func newQuotaFilter(components []kmsg.DescribeClientQuotasRequestComponent) (quotaFilter, error) {
	filter := quotaFilter{}
	for _, component := range components {
		kind := component.EntityType
		_, isRepeated := filter[kind]
		switch {
		case kind == "" || isRepeated:
			return nil, protocol.Errorf(kerr.InvalidRequest, "each component needs an entity type of its own")
		case kind != metadata.UserEntityName && kind != metadata.ClientIDName && kind != metadata.IPEntityName:
			return nil, protocol.Errorf(kerr.UnsupportedVersion, "there is no entity type %.40q", kind)
		case component.MatchType < kmsg.QuotasMatchTypeExact || component.MatchType > kmsg.QuotasMatchTypeAny ||
			(component.MatchType == kmsg.QuotasMatchTypeExact) != (component.Match != nil):
			return nil, protocol.Errorf(kerr.InvalidRequest,
				"a component is an exact match with a name, or a default or any match without")
		}
		filter[kind] = component
	}
	if _, byIP := filter[metadata.IPEntityName]; byIP && len(filter) > 1 {
		return nil, protocol.Errorf(kerr.InvalidRequest, "ip cannot be combined with user or client-id")
	}
	return filter, nil
}

// candidates looks a quota up if the filter can mean only one.
func (f quotaFilter) candidates(image *metadata.Image, strict bool) iter.Seq[metadata.Quota] {
	if _, byIP := f[metadata.IPEntityName]; byIP {
		return image.Quotas()
	}
	var entity metadata.QuotaEntity
	names := map[string]*metadata.QuotaName{
		metadata.UserEntityName: &entity.User, metadata.ClientIDName: &entity.ClientID,
	}
	for kind, name := range names {
		switch component, isFiltered := f[kind]; {
		case isFiltered && component.MatchType != kmsg.QuotasMatchTypeAny:
			*name = metadata.QuotaNamed(component.Match)
		case isFiltered || !strict:
			return image.Quotas()
		}
	}
	return func(yield func(metadata.Quota) bool) {
		if quota := image.Quota(entity); quota.IsSet() {
			yield(quota)
		}
	}
}

func (f quotaFilter) matches(kind string, name metadata.QuotaName, strict bool) bool {
	component, isFiltered := f[kind]
	switch {
	case !isFiltered:
		return !strict || name == metadata.QuotaAbsent
	case component.MatchType == kmsg.QuotasMatchTypeAny:
		return name != metadata.QuotaAbsent
	}
	return name == metadata.QuotaNamed(component.Match)
}

func describeQuota(quota metadata.Quota) (entry kmsg.DescribeClientQuotasResponseEntry) {
	addPart := func(kind string, name metadata.QuotaName) {
		if name != metadata.QuotaAbsent {
			part := kmsg.DescribeClientQuotasResponseEntryEntity{Type: kind, Name: name.Name()}
			entry.Entity = append(entry.Entity, part)
		}
	}
	addPart(metadata.UserEntityName, quota.Entity.User)
	addPart(metadata.ClientIDName, quota.Entity.ClientID)
	addPart(metadata.IPEntityName, quota.Entity.IP)
	for kind, rate := range quota.Rates {
		if rate > 0 {
			value := kmsg.DescribeClientQuotasResponseEntryValue{Key: metadata.QuotaKeys[kind], Value: rate}
			entry.Values = append(entry.Values, value)
		}
	}
	return entry
}
