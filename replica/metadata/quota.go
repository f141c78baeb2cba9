package metadata

import (
	"iter"
	"math"
	"net/netip"
	"strconv"

	"github.com/klamm-io/klamm/protocol/codec"
)

// QuotaName is one part of a QuotaEntity: absent, the default, or a name.
type QuotaName string

// The QuotaNames that name nobody.
const (
	QuotaAbsent  QuotaName = ""
	QuotaDefault QuotaName = "*"
)

// QuotaNamed returns the QuotaName of a user, client id or address, or the default for nil.
func QuotaNamed(name *string) QuotaName {
	if name == nil {
		return QuotaDefault
	}
	return QuotaName("=" + *name)
}

// Name undoes QuotaNamed.
func (n QuotaName) Name() *string {
	if n == QuotaAbsent || n == QuotaDefault {
		return nil
	}
	return new(string(n[1:]))
}

// The names of a QuotaEntity's parts on the wire.
const (
	UserEntityName = "user"
	ClientIDName   = "client-id"
	IPEntityName   = "ip"
)

// QuotaEntity says whom a quota is for: a user, a client id or both, or else an address.
type QuotaEntity struct{ User, ClientID, IP QuotaName }

// key is the same for all spellings of an address.
func (e QuotaEntity) key() string {
	if e.IP == QuotaAbsent {
		return strconv.Itoa(len(e.User)) + " " + string(e.User) + string(e.ClientID)
	}
	if address, ok := ParseQuotaAddress(string(e.IP[1:])); ok {
		return "ip " + address.String()
	}
	return "ip " + string(e.IP)
}

// ParseQuotaAddress takes an IP address or localhost.
func ParseQuotaAddress(name string) (address netip.Addr, ok bool) {
	if name == "localhost" {
		name = "127.0.0.1"
	}
	address, err := netip.ParseAddr(name)
	return address.Unmap().WithZone(""), err == nil
}

// QuotaKind is a thing that a quota can limit.
type QuotaKind int8

// The kinds. Those after FetchBytes need Level2.
const (
	ProduceBytes QuotaKind = iota // in a second, on each broker
	FetchBytes                    // in a second, on each broker
	RequestTime                   // in percent of one thread, on each broker (KIP-124)
	Mutations                     // partitions created or deleted in a second, in the cluster (KIP-599)
	Connections                   // made in a second from one address, to each broker (KIP-612)
	quotaKinds
)

// QuotaKeys are the names of the kinds on the wire.
var QuotaKeys = [quotaKinds]string{
	"producer_byte_rate", "consumer_byte_rate", "request_percentage", "controller_mutation_rate",
	"connection_creation_rate",
}

// MaxByteRate is the largest rate of bytes that can be stored.
const MaxByteRate = math.MaxInt64

// QuotaRates holds a rate for each QuotaKind. Zero means none.
type QuotaRates [quotaKinds]float64

// Quota is the rates of one entity.
type Quota struct {
	Entity QuotaEntity
	Rates  QuotaRates
}

// IsSet reports whether there is any rate.
func (q Quota) IsSet() bool { return q.Rates != QuotaRates{} }

// Quota returns the rates set for exactly this entity.
func (m *Image) Quota(entity QuotaEntity) Quota {
	quota := m.quotas.get(entity.key())
	quota.Entity = entity
	return quota
}

// Quotas yields every entity that has a rate.
func (m *Image) Quotas() iter.Seq[Quota] { return m.quotas.values() }

// QuotaCount returns the number of entities that have a rate.
func (m *Image) QuotaCount() int { return m.quotas.size() }

// ClientRate finds the most specific quota of a client, or returns zero. sharers stands for all the
// clients that it counts together: a default applies to each user or client id apart, and a part
// that the quota leaves out does not divide it. It costs nothing while nobody has a quota of the kind.
func (m *Image) ClientRate(kind QuotaKind, user, clientID string) (rate float64, sharers QuotaEntity) {
	if m.quotaCounts[kind] == 0 {
		return 0, sharers
	}
	client := QuotaEntity{User: QuotaName("=" + user), ClientID: QuotaName("=" + clientID)}
	for _, userPart := range []QuotaName{client.User, QuotaDefault, QuotaAbsent} {
		for _, clientPart := range []QuotaName{client.ClientID, QuotaDefault, QuotaAbsent} {
			if rate = m.Quota(QuotaEntity{User: userPart, ClientID: clientPart}).Rates[kind]; rate == 0 {
				continue
			}
			if userPart != QuotaAbsent {
				sharers.User = client.User
			}
			if clientPart != QuotaAbsent {
				sharers.ClientID = client.ClientID
			}
			return rate, sharers
		}
	}
	return 0, sharers
}

// ConnectionRate returns the quota of an address, or zero.
func (m *Image) ConnectionRate(address netip.Addr) float64 {
	if m.quotaCounts[Connections] == 0 {
		return 0
	}
	if own := m.Quota(QuotaEntity{IP: QuotaNamed(new(address.String()))}); own.IsSet() {
		return own.Rates[Connections]
	}
	return m.Quota(QuotaEntity{IP: QuotaDefault}).Rates[Connections]
}

// QuotaRecord replaces an entity's rates.
type QuotaRecord struct{ Quota Quota }

func (*QuotaRecord) kind() kind { return kindQuota }

func (r *QuotaRecord) fields(c *codec.Codec, version int16) {
	codec.String(c, (*string)(&r.Quota.Entity.User))
	codec.String(c, (*string)(&r.Quota.Entity.ClientID))
	byteRateField(c, &r.Quota.Rates[ProduceBytes])
	byteRateField(c, &r.Quota.Rates[FetchBytes])
	if version >= 1 {
		codec.String(c, (*string)(&r.Quota.Entity.IP))
		floatField(c, &r.Quota.Rates[RequestTime])
		floatField(c, &r.Quota.Rates[Mutations])
		floatField(c, &r.Quota.Rates[Connections])
	}
}

// byteRateField stores a whole number.
func byteRateField(c *codec.Codec, rate *float64) {
	whole := int64(MaxByteRate) // as a float it is rounded up, out of range
	if *rate < MaxByteRate {
		whole = int64(*rate)
	}
	if codec.Int64(c, &whole); c.IsReading() {
		*rate = float64(whole)
	}
}

func floatField(c *codec.Codec, number *float64) {
	bits := math.Float64bits(*number)
	if codec.Int64(c, &bits); c.IsReading() {
		*number = math.Float64frombits(bits)
	}
}

func (r *QuotaRecord) version() int16 {
	if q := r.Quota; q.Entity.IP != QuotaAbsent || q.Rates != (QuotaRates{q.Rates[ProduceBytes], q.Rates[FetchBytes]}) {
		return 1
	}
	return 0
}

func (r *QuotaRecord) apply(d *draft) error {
	key := r.Quota.Entity.key()
	d.countQuota(d.quotas.get(key), -1)
	d.countQuota(r.Quota, +1)
	d.quotas.put(key, r.Quota, r.Quota.IsSet())
	return nil
}

func (a *access) countQuota(quota Quota, delta int) {
	for kind, rate := range quota.Rates {
		if rate != 0 {
			a.quotaCounts[kind] += delta
		}
	}
}
