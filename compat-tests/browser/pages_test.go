package browser

import (
	"fmt"
	"testing"

	"github.com/chromedp/cdproto/cdp"
	"github.com/chromedp/cdproto/network"
	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/klamm-io/klamm/broker/fault"
	"github.com/klamm-io/klamm/broker/node"
)

const (
	offsetCells = "table[aria-label=Offsets] td.number"
	planCells   = ".plan td"
)

func TestResetOffsets(t *testing.T) {
	c, b := start(t, 1, orders(1))
	c.produce(numbered(30)...)
	c.commit("billing", "orders", 25)
	b.open("#/groups")
	b.click("tbody a", "billing")
	b.seeExactly(offsetCells, "25", "30", "5")

	b.click("#reset", "")
	b.enter("to", "10"+kb.Enter)
	b.seeExactly(planCells, "orders", "0", "25", "10", "reads 15 again")
	require.EqualValues(t, 25, c.committed(), "a preview moves nothing")
	b.enter("to", "end")
	b.seeExactly("#confirm:enabled") // until the new position has been previewed
	b.enter("to", "12"+kb.Enter)
	b.confirm("Reset billing in 1 partition: it skips 0 and reads 13 again")
	b.seeExactly(offsetCells, "12", "30", "18")
	b.see(".readout b", "18")
	require.EqualValues(t, 12, c.committed())

	member := c.newClient(kgo.ConsumerGroup("billing"), kgo.ConsumeTopics("orders"), kgo.ClientID("biller"), kgo.DisableAutoCommit())
	b.see("table[aria-label=Members]", "biller")
	b.see("table[aria-label=Members]", "orders 0")
	b.click("#reset", "")
	b.see("dialog .banner", "The group has 1 member")
	b.enter("to", "end"+kb.Enter)
	b.see(planCells, "skips 18")
	b.seeExactly("#confirm:enabled")
	c.produce(numbered(5)...)
	member.Close()
	b.confirm("it skips 18")
	require.EqualValues(t, 30, c.committed())
}

func TestOffsetsKeepEveryDigit(t *testing.T) {
	const offset = 1<<62 + 1
	c, b := start(t, 1, orders(1))
	c.produce(numbered(2)...)
	c.commit("billing", "orders", offset)
	b.open("#/group?name=billing")
	b.seeExactly(offsetCells, fmt.Sprint(offset), "2", "0")
	b.click("#reset", "")
	b.click("button", "Preview")
	b.see(planCells, "reads 4,611,686,018,427,387,905 again")
}

func TestOverviewFollowsTheCluster(t *testing.T) {
	c, b := start(t, 3, node.Topic{Name: "orders", Partitions: 3, Replicas: 3})
	b.open("")
	b.see(".stats", "All up")
	b.await("a rate above zero", func() bool {
		c.produce(numbered(50)...)
		rate := b.texts(".readout b")[0]
		return rate != "–" && rate != "0/s"
	})

	require.NoError(t, c.Stop(t.Context(), 1))
	b.see(".stats", "1 not up")
	b.see(".stats", "3 under-replicated")
	b.open("#/topic?name=orders&tab=partitions")
	b.seeExactly(".chip.bad", "1 out of sync", "1 out of sync", "1 out of sync")
	b.click("nav a", "Doctor")
	b.see(".finding", "under_replicated")

	b.click("nav a", "Overview")
	b.see(".stats", "Brokers")
	require.NoError(t, c.server.Close())
	b.see("[role=alert]", "The broker does not answer")
	b.seeExactly("main .pill.good")
}

func TestFaultRules(t *testing.T) {
	c, b := start(t, 1, orders(1))
	_, err := c.AddRule(fault.Rule{API: "Metadata", Action: fault.Disconnect})
	require.NoError(t, err)
	b.open("#/topics")
	b.see("tbody", "orders") // the rule does not hit the console
	b.see("#fault-count", "1")
	b.click("nav a", "Faults")
	b.click("button", "Add a rule")
	b.enter("error", "NO_SUCH_ERROR"+kb.Enter)
	b.see("dialog [role=alert]", "NO_SUCH_ERROR")
	b.choose("action", "delay")
	b.enter("topic", "orders")
	b.confirm("Added rule 2")
	b.see("tbody", "1,000 ms")

	const rules = "table[aria-label='Fault rules'] button.link"
	b.doubleClick(rules, "Remove", func() { b.seeExactly(rules, "Remove") })
	b.seeExactly("[aria-busy]")
	require.Len(t, c.Faults().Rules(), 1)
	require.Equal(t, fault.Rule{API: "Produce", Topic: "orders", Action: fault.Delay, DelayMillis: 1000}, c.Faults().Rules()[0].Rule)
}

func TestStopAndStartABroker(t *testing.T) {
	c, b := start(t, 1)
	b.open("#/faults")
	b.click("button", "Stop")
	b.confirm("Broker 1 is stopped")
	require.False(t, c.Brokers()[0].Running)
	b.open("#/faults") // with no broker left to ask
	b.click("button", "Start")
	b.see("#notices", "Broker 1 is running")
	require.True(t, c.Brokers()[0].Running)
}

func TestTokenAndEmptyStates(t *testing.T) {
	c, b := startWithToken(t, "se+cret", 1)
	b.open("#/topics")
	b.see("h1", "Sign in to Klamm")
	b.enter("token", "guess"+kb.Enter)
	b.awaitLoad("That is not the token")
	b.shootIfAsked("sign-in")
	b.enter("token", "se+cret"+kb.Enter)
	b.awaitLoad("klamm topic create -b " + c.Addresses()[0]) // on the page that was asked for

	_, err := chromedp.Call(b.ctx, network.ClearBrowserCookies, cdp.Empty{})
	require.NoError(t, err)
	b.do(chromedp.Navigate("data:text/html,<a href='" + b.base + "/?token=se+cret'>from another site</a>"))
	b.click("a", "from another site")
	b.awaitLoad("The broker is ready")
	for _, page := range [][2]string{{"Topics", "No topics yet"}, {"Groups", "No groups yet"}, {"Doctor", "No problems found"}} {
		b.click("nav a", page[0])
		b.see(".empty", page[1])
	}
	b.open("#/topic?name=missing")
	b.see("[role=alert]", `There is no topic "missing"`)
}
