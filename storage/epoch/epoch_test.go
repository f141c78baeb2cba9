package epoch

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestEndOffsetForTellsAFollowerWhereToTruncate(t *testing.T) {
	const logEnd = 30
	var history History
	history.Assign(2, 5)
	history.Assign(3, 10) // a leader that wrote nothing
	history.Assign(4, 10)
	history.Assign(7, 20)
	require.Equal(t, History{{2, 5}, {4, 10}, {7, 20}}, history)

	for asked, want := range map[int32][2]int64{
		None: {None, None}, 1: {1, 5}, 2: {2, 10}, 3: {2, 10}, 6: {4, 20}, 7: {7, logEnd}, 8: {None, None},
	} {
		found, end := history.EndOffsetFor(asked, logEnd)
		assert.Equal(t, want, [2]int64{int64(found), end}, "epoch %d", asked)
	}

	history.TruncateFromEnd(20)
	history.TruncateFromStart(12)
	assert.Equal(t, History{{4, 12}}, history)
}
