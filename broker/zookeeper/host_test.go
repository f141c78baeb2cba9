package zookeeper

import (
	"testing"

	"github.com/stretchr/testify/require"
)

func TestAMadeUpNameServesOnlyDataThatGoesWithIt(t *testing.T) {
	const madeUp, mounts = "3f2a9c01b7de", "overlay / overlay rw 0 0\n/dev/sda1 /kafka ext4 rw 0 0\n"
	require.True(t, wouldBeOutlasted(madeUp, "/kafka/data", mounts))
	require.False(t, wouldBeOutlasted("kafka-1", "/kafka/data", mounts))
	require.False(t, wouldBeOutlasted(madeUp, "/kafka-logs", mounts))
}
