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

// ipEntityName may be asked about, but has no quotas.
const ipEntityName = "ip"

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
			filter.matches(ipEntityName, metadata.QuotaAbsent, request.Strict) {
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
		case kind != metadata.UserEntityName && kind != metadata.ClientIDName && kind != ipEntityName:
			return nil, protocol.Errorf(kerr.UnsupportedVersion, "there is no entity type %.40q", kind)
		case component.MatchType < kmsg.QuotasMatchTypeExact || component.MatchType > kmsg.QuotasMatchTypeAny ||
			(component.MatchType == kmsg.QuotasMatchTypeExact) != (component.Match != nil):
			return nil, protocol.Errorf(kerr.InvalidRequest,
				"a component is an exact match with a name, or a default or any match without")
		}
		filter[kind] = component
	}
	if _, byIP := filter[ipEntityName]; byIP && len(filter) > 1 {
		return nil, protocol.Errorf(kerr.InvalidRequest, "ip cannot be combined with user or client-id")
	}
	return filter, nil
}

// candidates looks a quota up if the filter can mean only one.
func (f quotaFilter) candidates(image *metadata.Image, strict bool) iter.Seq[metadata.Quota] {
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
		if quota := image.Quota(entity); quota.ProduceRate > 0 || quota.FetchRate > 0 {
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
	if user := quota.Entity.User; user != metadata.QuotaAbsent {
		entry.Entity = append(entry.Entity, kmsg.DescribeClientQuotasResponseEntryEntity{
			Type: metadata.UserEntityName, Name: user.Name(),
		})
	}
	if client := quota.Entity.ClientID; client != metadata.QuotaAbsent {
		entry.Entity = append(entry.Entity, kmsg.DescribeClientQuotasResponseEntryEntity{
			Type: metadata.ClientIDName, Name: client.Name(),
		})
	}
	if quota.ProduceRate > 0 {
		entry.Values = append(entry.Values, kmsg.DescribeClientQuotasResponseEntryValue{
			Key: metadata.ProduceRateName, Value: float64(quota.ProduceRate),
		})
	}
	if quota.FetchRate > 0 {
		entry.Values = append(entry.Values, kmsg.DescribeClientQuotasResponseEntryValue{
			Key: metadata.FetchRateName, Value: float64(quota.FetchRate),
		})
	}
	return entry
}
