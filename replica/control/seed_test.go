package control

import (
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/require"

	"github.com/klamm-io/klamm/replica/metadata"
)

func TestSeededTopicsAreRememberedThroughAnUpgrade(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := newCluster(t, three...)
		c.node(3).adjust = firstRelease
		c.startReady(three...)
		isSeeded := func(id int32, name string) bool {
			image := c.node(id).image.Load()
			return image.Seed().HasFirstRecords(image.Topic(name).ID)
		}
		seed := func(name string) {
			c.node(2).create(name, 1, 1)
			require.False(t, isSeeded(2, name))
			require.NoError(t, c.node(2).RecordFirstRecords(t.Context(), c.node(2).image.Load().Topic(name)))
			require.True(t, isSeeded(2, name))
		}
		seed("before")
		c.requireLevel(metadata.Level1)
		c.restartWith(3, nil)
		c.requireLevel(metadata.Level2)
		seed("after")
		for _, id := range three {
			c.restartWith(id, nil)
			require.True(t, isSeeded(id, "before") && isSeeded(id, "after"), "node %d", id)
		}
	})
}
