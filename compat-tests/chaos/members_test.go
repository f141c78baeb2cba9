package chaos

import (
	"errors"
	"maps"
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kmsg"
)

func TestLosingAMajorityStopsTheRestAndDeletesNothing(t *testing.T) {
	c, load := startLoaded(t)
	finish(c, load)
	c.Kill(c.Nodes...)
	for _, n := range c.Nodes[:2] {
		require.NoError(t, os.Rename(n.Dir, n.Dir+".saved"))
	}
	for _, n := range c.Nodes {
		n.Launch()
	}
	for _, n := range c.Nodes {
		require.Equal(t, 1, n.AwaitExit())
		require.Contains(t, n.Log(), "a majority of the controllers have lost")
	}

	c.Node(1).Wipe()
	require.NoError(t, os.Rename(c.Node(1).Dir+".saved", c.Node(1).Dir))
	c.Start(c.Nodes...)
	c.AwaitISR(orders, 3)
	load.Finish()
	requireIdenticalReplicas(c, partitions)
}

func TestStrangersAreRefused(t *testing.T) {
	c := New(t, Options{Nodes: 3, Brokers: 1})
	c.Start(c.Nodes[:3]...)
	stranger := c.Node(4)

	stranger.Settings["cluster.id"] = "AAAAAAAAQACAAAAAAAAAAQ"
	stranger.Launch()
	require.Equal(t, 1, stranger.AwaitExit())
	require.Contains(t, stranger.Log(), "belongs to another cluster")

	stranger.Wipe()
	delete(stranger.Settings, "cluster.id")
	stranger.Settings["node.id"], stranger.Settings["process.roles"] = "2", "broker,controller"
	stranger.Settings["listeners"] += ",CONTROLLER://" + stranger.controllerAddr
	stranger.Launch()
	require.Equal(t, 1, stranger.AwaitExit())
	require.Contains(t, stranger.Log(), "node.id is in use")

	_, err := (&Node{cluster: c, Addr: c.Node(1).controllerAddr}).Ask(kmsg.NewPtrMetadataRequest())
	require.Error(t, err)
	c.Await("a word about the client", func() error {
		if !strings.Contains(c.Node(1).Log(), "a Kafka client") {
			return errors.New("it is not in the log")
		}
		return nil
	})
}

// These are the steps that docs/cluster.md gives.
func TestLoneNodeGrowsIntoAClusterAndIsRetired(t *testing.T) {
	c := New(t, Options{Nodes: 3, Brokers: 1})
	first := c.Node(1)
	clustered := maps.Clone(first.Settings)
	first.Settings = map[string]string{"node.id": "1", "log.dirs": first.Dir, "listeners": "PLAINTEXT://" + first.Addr}
	first.Start()
	c.CreateTopic(orders, 1, 1)
	load := c.StartLoad(orders, 1)

	first.Stop()
	first.Settings = clustered
	c.Start(c.Nodes...)
	var move kadm.AlterPartitionAssignmentsReq
	move.Assign(orders, 0, []int32{4, 2, 3})
	moved, err := kadm.NewClient(c.Client()).AlterPartitionAssignments(t.Context(), move)
	require.NoError(t, errors.Join(err, moved.Error()))
	c.Await("the move", func() error {
		if c.Leader(orders, 0) == first {
			return errors.New("node 1 still leads")
		}
		return nil
	})

	first.Stop()
	resp, err := c.Node(2).Ask(&kmsg.UnregisterBrokerRequest{BrokerID: first.ID})
	require.NoError(t, err)
	require.Zero(t, resp.(*kmsg.UnregisterBrokerResponse).ErrorCode)
	rest := c.Except(first)
	for _, n := range rest {
		n.Stop()
		_, n.Settings["controller.quorum.voters"], _ = strings.Cut(clustered["controller.quorum.voters"], ",")
		n.Start()
	}
	c.AwaitISR(orders, 3)
	load.AwaitProgress()
	load.Finish()
}
