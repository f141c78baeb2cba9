package metadata

import (
	"net/netip"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestTheMostSpecificQuotaApplies(t *testing.T) {
	alice, app := QuotaNamed(new("alice")), QuotaNamed(new("app"))
	const all, none = QuotaDefault, QuotaAbsent
	order := [][2]QuotaName{
		{alice, app}, {alice, all}, {alice, none}, {all, app}, {all, all}, {all, none}, {none, app}, {none, all},
	}
	image := Empty()
	for i := len(order) - 1; i >= 0; i-- {
		entity := QuotaEntity{User: order[i][0], ClientID: order[i][1]}
		image = apply(t, image, &QuotaRecord{Quota{entity, QuotaRates{ProduceBytes: float64(i + 1)}}})
		rate, sharers := image.ClientRate(ProduceBytes, "alice", "app")
		require.EqualValues(t, i+1, rate)
		require.Equal(t, entity.User != none, sharers.User == alice)
		require.Equal(t, entity.ClientID != none, sharers.ClientID == app)
		rate, _ = image.ClientRate(FetchBytes, "alice", "app")
		require.Zero(t, rate)
	}
}

func TestTheLaterKindsOfQuotaWaitForLevel2(t *testing.T) {
	loopback := QuotaEntity{IP: QuotaNamed(new("0:0:0:0:0:0:0:1"))}
	records := []Record{
		&QuotaRecord{Quota{QuotaEntity{User: QuotaDefault}, QuotaRates{FetchBytes: 7, RequestTime: 12.5, Mutations: 0.1}}},
		&QuotaRecord{Quota{QuotaEntity{IP: QuotaDefault}, QuotaRates{Connections: 3}}},
		&QuotaRecord{Quota{loopback, QuotaRates{Connections: 9}}},
	}
	for _, record := range records {
		_, err := Empty().Apply(1, []Record{record})
		require.ErrorContains(t, err, "level 2")
	}
	stored, err := Decode(Encode(apply(t, apply(t, Empty(), &LevelRecord{Level2}), records...).Records()))
	require.NoError(t, err)
	image := apply(t, Empty(), stored...)
	require.Equal(t, records, image.appendAccessRecords(nil))
	require.EqualValues(t, 9, image.ConnectionRate(netip.IPv6Loopback()))
	require.EqualValues(t, 3, image.ConnectionRate(netip.MustParseAddr("192.0.2.1")))

	image = apply(t, image, &QuotaRecord{Quota{Entity: loopback}})
	require.EqualValues(t, 3, image.ConnectionRate(netip.IPv6Loopback()))
	require.Equal(t, [quotaKinds]int{0, 1, 1, 1, 1}, image.quotaCounts)
}
