package chaos

import (
	"encoding/binary"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"
)

func TestAuditSeesEachAnomaly(t *testing.T) {
	stored := func(numbers ...uint64) (records []*kgo.Record) {
		for offset, number := range numbers {
			value := make([]byte, loadValueBytes)
			binary.BigEndian.PutUint64(value, number)
			records = append(records, &kgo.Record{Offset: int64(offset), Value: value})
		}
		return records
	}
	acknowledged := []int64{0, 1, 2}
	require.NoError(t, audit(acknowledged, stored(0, 1, 2)))
	require.ErrorContains(t, audit(acknowledged, stored(0, 1)), "lost")
	require.ErrorContains(t, audit(acknowledged, stored(0, 2)), "lost")
	require.ErrorContains(t, audit(acknowledged, stored(1, 0, 2)), "out of order")
	require.ErrorContains(t, audit(acknowledged, stored(0, 1, 1, 2)), "again")
	require.ErrorContains(t, audit(acknowledged, stored(0, 1, 2, 3)), "never sent")
	require.ErrorContains(t, audit([]int64{0, 1, 5}, stored(0, 1, 2)), "acknowledged at offset 5")
}
