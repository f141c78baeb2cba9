package controller

import (
	"math"
	"slices"
	"strings"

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
		if err == nil && !req.ValidateOnly && quota != d.image.Quota(quota.Entity) {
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
		case part.Type == metadata.IPEntityName:
			entity.IP = metadata.QuotaNamed(part.Name)
		default:
			return metadata.QuotaEntity{}, invalidQuota("quotas are for a user, a client-id or an ip, not for %q",
				part.Type)
		}
	}
	return entity, checkQuotaEntity(entity)
}

func checkQuotaEntity(entity metadata.QuotaEntity) error {
	if entity == (metadata.QuotaEntity{}) {
		return invalidQuota("a quota needs a user, a client-id or an ip")
	}
	if entity.IP != metadata.QuotaAbsent && entity != (metadata.QuotaEntity{IP: entity.IP}) {
		return invalidQuota("ip cannot be combined with user or client-id")
	}
	if name := entity.IP.Name(); name != nil {
		if _, ok := metadata.ParseQuotaAddress(*name); !ok {
			return invalidQuota("%.100q is neither an IP address nor localhost", *name)
		}
	}
	return nil
}

func (d *decision) alteredQuota(entry kmsg.AlterClientQuotasRequestEntry) (metadata.Quota, error) {
	entity, err := quotaEntity(entry.Entity)
	if err != nil {
		return metadata.Quota{}, err
	}
	quota := d.image.Quota(entity)
	isNew := !quota.IsSet()
	mentions := occurrences(entry.Ops, func(op kmsg.AlterClientQuotasRequestEntryOp) string { return op.Key })
	for _, op := range entry.Ops {
		kind := metadata.QuotaKind(slices.Index(metadata.QuotaKeys[:], op.Key))
		switch {
		case mentions[op.Key] > 1:
			return quota, invalidQuota("the request changes %q more than once", op.Key)
		case op.Remove && kind < 0:
		case op.Remove:
			quota.Rates[kind] = 0
		case kind < 0:
			return quota, invalidQuota("%.100q is not a quota; there are %s",
				op.Key, strings.Join(metadata.QuotaKeys[:], ", "))
		case isNew && d.image.QuotaCount() >= maxAccessEntries:
			return quota, tooMany("quotas")
		default:
			if err := d.checkRate(entity, kind, op.Value); err != nil {
				return quota, err
			}
			quota.Rates[kind] = op.Value
		}
	}
	return quota, nil
}

func (d *decision) checkRate(entity metadata.QuotaEntity, kind metadata.QuotaKind, rate float64) error {
	key, isWhole := metadata.QuotaKeys[kind], rate == math.Trunc(rate)
	switch {
	case (kind == metadata.Connections) != (entity.IP != metadata.QuotaAbsent):
		return invalidQuota("%s is for an ip, and the other quotas are for a user or a client-id",
			metadata.QuotaKeys[metadata.Connections])
	case !(rate > 0) || math.IsInf(rate, 0):
		return invalidQuota("%s must be a positive number", key)
	case kind == metadata.Connections && (!isWhole || rate > math.MaxInt32):
		return invalidQuota("%s must be a whole number of 32 bits", key)
	case kind <= metadata.FetchBytes && (!isWhole || rate > metadata.MaxByteRate):
		return invalidQuota("%s must be a whole number of 64 bits", key)
	case kind > metadata.FetchBytes && d.image.Level() < metadata.Level2:
		return invalidQuota("%s cannot be set until every node has been upgraded", key)
	}
	return nil
}
