package history

import (
	"testing"

	"github.com/stretchr/testify/require"
)

func TestOnlyTenuresThatOverlapAreAnomalies(t *testing.T) {
	log, task := NewLog(), Partition{"topic", 0}
	log.AddTenure(Tenure{Client: "a", Task: task, From: 1, Until: 2})
	log.AddTenure(Tenure{Client: "b", Task: task, From: 3, Until: 5})
	log.AddTenure(Tenure{Client: "c", Task: Partition{"topic", 1}, From: 1, Until: 5})
	require.Empty(t, Check(log).Found)
	log.AddTenure(Tenure{Client: "a", Task: task, From: 1, Until: 4})
	require.Equal(t, map[Kind]int{TwoOwners: 1}, Check(log).Found)
}
