package control

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/klamm-io/klamm/replica/metadata"
)

type unsetPolicy struct{ policy }

func (unsetPolicy) DefaultReplicas() int16 { return 0 }

func TestTopicOfAClusterThatIsStillAssemblingWaitsForItsBrokers(t *testing.T) {
	for delay, wantReplicas := range map[time.Duration]int{time.Second: 3, 2 * joinPatience: 1} {
		synctest.Test(t, func(t *testing.T) {
			c := newCluster(t, three...)
			for _, id := range three {
				c.node(id).adjust = func(o *Options) {
					if o.Controller.Policy = (unsetPolicy{}); id != 1 {
						o.OnClusterID = func(string) error {
							time.Sleep(delay) // a slow disk
							return nil
						}
					}
				}
				c.node(id).start()
			}
			require.NoError(t, c.node(1).awaitReady())
			began := time.Now()
			c.node(1).create("orders", 1, -1)
			require.Equal(t, min(delay, joinPatience), time.Since(began))
			require.Len(t, c.node(1).image.Load().Topic("orders").Partitions[0].ISR, wantReplicas)
		})
	}
}

func TestUnsetMinISRIsRegisteredAsOneUntilTheLevelHasRisen(t *testing.T) {
	unset := func(o *Options) { o.Registration.MinISR = metadata.DefaultMinISR }
	registered := func(c *testCluster) (minimums []int32) {
		for _, broker := range c.node(1).image.Load().Brokers() {
			minimums = append(minimums, broker.MinISR)
		}
		return minimums
	}
	synctest.Test(t, func(t *testing.T) {
		c := newCluster(t, three...)
		c.node(1).adjust = unset
		c.node(2).adjust = func(o *Options) { o.Registration.MinISR = 1 }
		c.node(3).adjust = func(o *Options) { o.level, o.Registration.MinISR = metadata.Level1, 1 }
		c.startReady(three...)
		c.requireLevel(metadata.Level1)
		require.Equal(t, []int32{1, 1, 1}, registered(c))

		c.restartWith(3, unset)
		c.requireLevel(metadata.Level2)
		require.Equal(t, []int32{metadata.DefaultMinISR, 1, metadata.DefaultMinISR}, registered(c))
	})
}
