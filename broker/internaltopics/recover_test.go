package internaltopics

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/klamm-io/klamm/coordinator"
)

func TestTheKeysTellThePartitionCount(t *testing.T) {
	for _, count := range []int{1, 7, 50, 64, 200} {
		homes, least := map[home]bool{}, 0
		for i := range 20 {
			key := fmt.Sprint("group-", i*i)
			partition := coordinator.PartitionFor(key, count)
			homes[home{key, partition}], least = true, max(least, int(partition)+1)
		}
		require.Equal(t, count, fitCount(homes, least, 50))
	}
	require.Zero(t, fitCount(map[home]bool{{"twice", 0}: true, {"twice", 1}: true}, 2, 50))
}
