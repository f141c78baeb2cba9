package metadata

import (
	"encoding/hex"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kmsg"
)

func everyAccessKind() []Record {
	return []Record{
		&ACLRecord{ACL: ACL{kmsg.ACLResourceTypeTopic, "t", kmsg.ACLResourcePatternTypePrefixed, "User:a", "*", kmsg.ACLOperationWrite, kmsg.ACLPermissionTypeDeny}},
		&CredentialRecord{Credential: Credential{User: "a", Mechanism: 2, Iterations: 4096, Salt: "\xff", StoredKey: "k", ServerKey: "s"}},
		&TokenRecord{Token: Token{ID: "i", Owner: "o", Requester: "q", Renewers: []string{"r"}, IssuedMs: 1, ExpiresMs: 2, MaxExpiresMs: 3}},
		&QuotaRecord{Quota: Quota{Entity: QuotaEntity{User: QuotaNamed(new("a")), ClientID: QuotaDefault}, Rates: QuotaRates{5, MaxByteRate}}},
	}
}

// storedAccessKinds is everyAccessKind as the first release stored it. It must decode forever.
const storedAccessKinds = "02081200040274080c557365723a61022a0804001400026104804002ff026b02730016000269026f0271020272020406001800043d61022a0afeffffffffffffffff01"

func TestAccessRecordsStayReadable(t *testing.T) {
	stored, err := hex.DecodeString(storedAccessKinds)
	require.NoError(t, err, "%x", Encode(everyAccessKind()))
	records, err := Decode(stored)
	require.NoError(t, err)
	require.Equal(t, everyAccessKind(), records)
}

func TestAccessSurvivesASnapshotAndRemovalsLeaveOldImagesAlone(t *testing.T) {
	records := everyAccessKind()
	full := apply(t, Empty(), slices.Concat(records, records)...)
	snapshot, err := Decode(Encode(full.Records()))
	require.NoError(t, err)
	restored := apply(t, Empty(), snapshot...)

	emptied := apply(t, restored,
		&ACLRecord{ACL: records[0].(*ACLRecord).ACL, Remove: true}, &CredentialRecord{Credential: Credential{User: "a", Mechanism: 2}, Remove: true},
		&TokenRecord{Token: Token{ID: "i"}, Remove: true}, &QuotaRecord{Quota: Quota{Entity: records[3].(*QuotaRecord).Quota.Entity}})
	require.Empty(t, emptied.appendAccessRecords(nil))
	require.Zero(t, emptied.ACLCount())
	require.Equal(t, records, restored.appendAccessRecords(nil))
	require.Equal(t, 1, restored.ACLCount())
}
