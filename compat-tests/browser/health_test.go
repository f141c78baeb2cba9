package browser

import (
	"testing"

	"github.com/chromedp/chromedp/kb"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/klamm-io/klamm/broker/node"
)

// shootIfAsked leaves a picture for make screenshots.
func (b *tab) shootIfAsked(name string) {
	if *screenshotDir != "" {
		b.shoot(name)
	}
}

func TestNothingIsGreenWithoutAMajority(t *testing.T) {
	c, b := start(t, 3, node.Topic{Name: "orders", Partitions: 3, Replicas: 3})
	b.open("")
	b.see(".stats", "In sync")
	require.NoError(t, c.Isolate(t.Context(), 1, 2, 3))
	b.see(".banner.bad", "the majority is lost")
	b.see("table[aria-label=Brokers]", "No controller")
	b.seeExactly("main .pill.good")
	b.shootIfAsked("overview-without-quorum")
	b.click("nav a", "Topics")
	b.see("tbody", "orders")
	b.seeExactly("main .pill.good")
	b.click("nav a", "Doctor")
	b.see(".finding.bad", "no_quorum")
	b.shootIfAsked("doctor-without-quorum")

	b.click("nav a", "Cluster")
	b.see("#quorum", "out of reach")
	b.seeExactly("main .pill.good")
	b.click("nav a", "Topics")
	b.click("button", "Create")
	b.enter("name", "audit"+kb.Enter)
	b.see("#confirm[aria-busy]", "Create")
	b.click("button", "Cancel")

	require.NoError(t, c.Heal(t.Context()))
	b.click("nav a", "Overview")
	b.see(".stats", "All up")
}

func TestAMoveAndAnUnknownLagAreShown(t *testing.T) {
	c, b := start(t, 3, node.Topic{Name: "orders", Partitions: 1, Replicas: 2})
	move := func(replicas ...int32) {
		var request kadm.AlterPartitionAssignmentsReq
		request.Assign("orders", 0, replicas)
		reply, err := kadm.NewClient(c.client).AlterPartitionAssignments(t.Context(), request)
		require.NoError(t, err)
		require.NoError(t, reply.Error())
	}
	move(1, 2)
	b.open("#/topic?name=orders&tab=partitions")
	b.seeExactly(".chip", "1", "2")
	c.produce(numbered(5)...)
	c.newClient(kgo.ConsumerGroup("billing"), kgo.ConsumeTopics("orders"), kgo.DisableAutoCommit())
	require.NoError(t, c.Stop(t.Context(), 3)) // The move cannot end while its target is away.
	move(1, 3)
	b.see(".about", "1 moving")
	b.see("tbody", "3 being added")
	b.seeExactly(".chip.bad")
	b.shootIfAsked("partitions-moving")
	b.click("nav a", "Cluster")
	b.see("table[aria-label='Moves under way']", "orders 0")
	b.see("table[aria-label=Disks]", "The broker is not up")
	b.shootIfAsked("cluster-moving")

	b.open("#/group?name=billing")
	b.see("table[aria-label=Members]", "orders 0")
	b.see(".about", "lag unknown")
	b.seeExactly(".readout b", "–")
	b.click("nav a", "Groups")
	b.see("tbody", "unknown")
}
