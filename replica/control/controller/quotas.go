package controller

import (
	"math"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/protocol"
	"github.com/klamm-io/klamm/replica/metadata"
)

func (d *decision) alterQuotas(req *kmsg.AlterClientQuotasRequest) *kmsg.AlterClientQuotasResponse {
	resp := kmsg.NewPtrAlterClientQuotasResponse()
	mentions := occurrences(req.Entries, func(entry kmsg.AlterClientQuotasRequestEntry) metadata.QuotaEntity {
		entity, _ := quotaEntity(entry.Entity)
		return entity
	})
	for _, entry := range req.Entries {
		quota, err := d.alteredQuota(entry)
		if err == nil && mentions[quota.Entity] > 1 {
			err = invalidQuota("the request names the entity more than once")
		}
		if err == nil && !req.ValidateOnly {
			d.apply(&metadata.QuotaRecord{Quota: quota})
		}
		result := kmsg.AlterClientQuotasResponseEntry{
			ErrorCode: protocol.Code(err), ErrorMessage: protocol.Message(err),
		}
		for _, part := range entry.Entity {
			result.Entity = append(result.Entity, kmsg.AlterClientQuotasResponseEntryEntity(part))
		}
		resp.Entries = append(resp.Entries, result)
	}
	return resp
}

func invalidQuota(format string, args ...any) error {
	return protocol.Errorf(kerr.InvalidRequest, format, args...)
}

func quotaEntity(parts []kmsg.AlterClientQuotasRequestEntryEntity) (entity metadata.QuotaEntity, err error) {
	for _, part := range parts {
		switch {
		case part.Name != nil && *part.Name == "":
			return metadata.QuotaEntity{}, invalidQuota("a quota cannot be for an empty name")
		case part.Type == metadata.UserEntityName:
			entity.User = metadata.QuotaNamed(part.Name)
		case part.Type == metadata.ClientIDName:
			entity.ClientID = metadata.QuotaNamed(part.Name)
		default:
			return metadata.QuotaEntity{}, invalidQuota("quotas are for a user, a client-id or both, not for %q",
				part.Type)
		}
	}
	if len(parts) == 0 {
		err = invalidQuota("a quota needs a user or a client-id")
	}
	return entity, err
}

func (d *decision) alteredQuota(entry kmsg.AlterClientQuotasRequestEntry) (metadata.Quota, error) {
	entity, err := quotaEntity(entry.Entity)
	if err != nil {
		return metadata.Quota{}, err
	}
	quota := d.image.Quota(entity)
	isNew := quota.ProduceRate == 0 && quota.FetchRate == 0
	rates := map[string]*int64{metadata.ProduceRateName: &quota.ProduceRate, metadata.FetchRateName: &quota.FetchRate}
	mentions := occurrences(entry.Ops, func(op kmsg.AlterClientQuotasRequestEntryOp) string { return op.Key })
	for _, op := range entry.Ops {
		rate := rates[op.Key]
		switch {
		case mentions[op.Key] > 1:
			return quota, invalidQuota("the request changes %q more than once", op.Key)
		case op.Remove && rate == nil:
		case op.Remove:
			*rate = 0
		case rate == nil:
			return quota, invalidQuota("%q is not enforced; the quotas are %s and %s",
				op.Key, metadata.ProduceRateName, metadata.FetchRateName)
		case !(op.Value >= 1 && op.Value <= metadata.MaxQuotaRate) || op.Value != math.Trunc(op.Value):
			return quota, invalidQuota("%s must be a positive whole number", op.Key)
		case isNew && d.image.QuotaCount() >= maxAccessEntries:
			return quota, tooMany("quotas")
		case op.Value == metadata.MaxQuotaRate: // as a float it has been rounded up, out of range
			*rate = metadata.MaxQuotaRate
		default:
			*rate = int64(op.Value)
		}
	}
	return quota, nil
}
