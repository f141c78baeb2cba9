package vfs

import (
	"testing"

	"github.com/stretchr/testify/require"
)

func TestDescriptorsAreKeptInReserve(t *testing.T) {
	require.Equal(t, DescriptorShares{CachedFiles: 256, Connections: 576, HTTPConnections: 64}, shareDescriptors(1024))
	for limit := 64; limit <= 1<<30; limit += limit / 3 {
		shares := shareDescriptors(limit)
		require.LessOrEqual(t, shares.CachedFiles+shares.Connections+shares.HTTPConnections, limit-32, limit)
	}
}
