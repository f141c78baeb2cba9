package control

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/replica/metadata"
)

func firstRelease(o *Options) { o.level = metadata.Level1 }

func (c *testCluster) requireLevel(want metadata.Level) {
	c.t.Helper()
	time.Sleep(2 * sessionTimeout)
	for _, n := range c.running() {
		require.Equal(c.t, want, n.image.Load().Level(), "node %d", n.id)
	}
}

func (c *testCluster) restartWith(id int32, adjust func(*Options)) {
	c.node(id).stop()
	c.node(id).adjust = adjust
	c.startReady(id)
}

func TestNewClusterIsFoundedAtItsOldestFoundersLevel(t *testing.T) {
	inCluster(t, three, func(t *testing.T, c *testCluster) {
		c.requireLevel(metadata.TopLevel)
		require.Zero(t, c.logs.FilterMessageSnippet("metadata level").Len(), "no entry was needed")
	})
	for _, old := range three {
		synctest.Test(t, func(t *testing.T) {
			c := newCluster(t, three...)
			c.node(old).adjust = firstRelease
			c.startReady(three...)
			c.requireLevel(metadata.Level1)
			c.restartWith(old, nil)
			c.requireLevel(metadata.TopLevel)
		})
	}
}

func TestLevelWaitsForEveryKindOfNode(t *testing.T) {
	noBroker := func(o *Options) { o.IsBroker = false }
	upgraded := map[int32]func(*Options){3: noBroker}
	for name, last := range map[string]int32{"broker and controller": 2, "only controller": 3, "only broker": 4} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				c, all := newCluster(t, three...), []int32{1, 2, 3, 4}
				for _, id := range all {
					c.node(id).adjust = func(o *Options) { o.level, o.IsBroker = metadata.Level1, id != 3 }
				}
				c.startReady(all...)
				for _, id := range all {
					if id != last {
						c.restartWith(id, upgraded[id])
						c.requireLevel(metadata.Level1)
					}
				}
				c.node(last).kill()
				c.requireLevel(metadata.Level1)
				c.restartWith(last, upgraded[last])
				require.Equal(t, metadata.TopLevel, c.node(last).image.Load().Level(), "by the time it is ready")
				c.requireLevel(metadata.TopLevel)
			})
		})
	}
}

func TestUnregisteringTheLastOldBrokerRaisesTheLevelAndKeepsItOut(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := newCluster(t, 1)
		c.node(1).adjust, c.node(2).adjust = firstRelease, firstRelease
		c.startReady(1, 2)
		c.node(2).kill()
		c.restartWith(1, nil)
		c.requireLevel(metadata.Level1)
		_, err := c.node(1).Call(t.Context(), &kmsg.UnregisterBrokerRequest{BrokerID: 2})
		require.NoError(t, err)
		c.requireLevel(metadata.TopLevel)

		c.node(2).start()
		err = c.node(2).awaitFailure()
		require.ErrorIs(t, err, kerr.UnsupportedVersion)
		require.ErrorContains(t, err, "the release on node 2 supports up to 1")
		require.Nil(t, c.node(1).image.Load().Broker(2))
		require.Equal(t, metadata.TopLevel, c.node(1).image.Load().Level())
	})
}

func TestLoneNodeRaisesTheLevelAsItStarts(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := newCluster(t, 1)
		c.restartWith(1, func(o *Options) {
			alone(o)
			firstRelease(o)
		})
		c.requireLevel(metadata.Level1)
		c.restartWith(1, alone)
		require.Equal(t, metadata.TopLevel, c.node(1).image.Load().Level())
	})
}
