package browser

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/chromedp/kb"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/klamm-io/klamm/broker/node"
	"github.com/klamm-io/klamm/broker/tools"
)

// These tests hold the console to saying nothing that is untrue, or has stopped being true.

func TestATimeIsOneInstantInEveryZone(t *testing.T) {
	c, b := start(t, 1, node.Topic{Name: "orders", Partitions: 1, Settings: map[string]string{"retention.ms": "-1"}})
	for hour := range 12 {
		c.produceTo(0, fmt.Sprint(hour, " UTC"), time.Date(2025, 1, 29, hour, 0, 0, 0, time.UTC))
	}
	c.commit("billing", "orders", 0)
	b.setZone("Europe/Berlin")
	b.open("#/group?name=billing")
	b.click("#reset", "")
	for _, typed := range []string{"2025-01-29 9:00", "2025-01-29 09:00", "2025-01-29T3:00-05:00"} {
		b.enter("to", typed+kb.Enter)
		b.seeExactly(planCells, "orders", "0", "0", "8", "skips 8")
		require.Equal(t, "2025-01-29 09:00:00 +01:00", b.valueOf("to"))
	}
	b.enter("to", "2025-11-31"+kb.Enter)
	b.see("dialog [role=alert]", "There is no such time as 2025-11-31")
	b.enter("to", "2025-03-30 2:30"+kb.Enter)
	b.see("dialog [role=alert]", "The clocks skip")

	b.open("#/topic?name=orders")
	b.enter("from", "2025-01-29 9:00"+kb.Enter)
	b.seeExactly(firstValue, "8 UTC")
	b.setZone("America/New_York")
	b.open(b.address())
	b.seeExactly(firstValue, "8 UTC")
	b.see(status, "from 2025-01-29 03:00:00 -05:00")
	b.enter("from", "15m"+kb.Enter)
	b.see(".empty", "No records from there on")
	require.NotContains(t, b.address(), "15m")
}

func TestAResetDoesWhatItsPreviewShowed(t *testing.T) {
	c, b := start(t, 1, orders(1))
	c.produce(numbered(30)...)
	c.commit("billing", "orders", 6)
	b.open("#/group?name=billing")
	b.click("#reset", "")
	b.enter("to", "end"+kb.Enter)
	b.see(planCells, "skips 24")
	c.produce(numbered(242)...)
	b.confirm("it skips 24")
	require.EqualValues(t, 30, c.committed())

	b.click("#reset", "")
	b.enter("to", "end"+kb.Enter)
	b.see(planCells, "skips 242")
	c.commit("billing", "orders", 40)
	b.click("#confirm", "")
	b.see("dialog [role=alert]", "since the preview, so nothing was reset")
	b.see(planCells, "skips 232")
	require.EqualValues(t, 40, c.committed())

	// The answer is held back until the dialog has gone.
	require.NoError(t, tools.DeleteGroup(t.Context(), c.client, "billing"))
	evaluate[bool](b, `(() => {
		const send = fetch, closed = new Promise((resolve) => document.querySelector('dialog[open]').addEventListener('close', resolve));
		window.fetch = (...given) => send(...given).then((answer) => closed.then(() => answer));
		return true;
	})()`)
	b.click("#confirm", "")
	b.see("#confirm[aria-busy]", "")
	b.press(kb.Escape)
	b.see("main [role=alert]", `There is no group "billing"`)
	b.see("#notices [role=alert]", `Reset offsets: There is no group "billing"`) // which no poll wipes
	b.seeExactly("main .pill, #reset")
	groups, err := tools.GroupNames(t.Context(), c.client)
	require.NoError(t, err)
	require.Empty(t, groups)
}

func (b *tab) setHidden(isHidden bool) {
	evaluate[bool](b, fmt.Sprintf(`(Object.defineProperty(document, 'hidden', {value: %t, configurable: true}),
		document.dispatchEvent(new Event('visibilitychange')))`, isHidden))
}

func TestATailCarriesOnWhereItWas(t *testing.T) {
	c, b := start(t, 1, orders(3))
	c.produce(numbered(5)...)
	b.open("#/topic?name=orders&live=1&filter=record")
	b.see(status, "Live: 5 records")
	b.click("#tail", "")
	b.see(status, "The tail is stopped")
	c.produce(numbered(40)...)
	b.click("#tail", "")
	b.see(status, "Live: 45 records")
	b.setHidden(true)
	c.produce(numbered(40)...)
	b.setHidden(false)
	b.see(status, "Live: 85 records")
	require.Len(t, b.texts(values), 85)

	// This is farther behind than a tail without a filter catches up from.
	b.setHidden(true)
	c.produce(numbered(3)...)
	hay := make([]*kgo.Record, 60_000)
	for i := range hay {
		hay[i] = &kgo.Record{Topic: "orders"}
	}
	c.produce(hay...)
	b.setHidden(false)
	b.see(status, "Live: 88 records")
}

// A browser has six connections to a host.
func TestManyTailsHoldUpNoPage(t *testing.T) {
	c, b := start(t, 1, orders(1))
	c.produce(numbered(1)...)
	b.open("#/topics")
	b.see("tbody", "orders")
	require.True(t, evaluate[bool](b, `(async () => {
		const [{Tail}, {RecordList}] = await Promise.all(['feeds', 'list'].map((name) => import('/console/page/views/record-' + name + '.js')));
		for (let i = 0; i < 7; i++) {
			const signal = new AbortController().signal, list = new RecordList(signal);
			document.body.append(list.node);
			new Tail({topic: 'orders'}, list).run(signal);
		}
		return true;
	})()`))
	b.await("seven tails", func() bool { return strings.Count(fmt.Sprint(b.texts(status)), "Live: 1 record") == 7 })
	b.click("nav a", "Groups")
	b.see(".empty", "No groups yet")
}

func TestAStrayTimestampAndATrimmedOffset(t *testing.T) {
	c, b := start(t, 1, orders(2))
	c.produce(numbered(300)...)
	c.produceTo(1, "today", time.Now())
	c.produceTo(1, "yesterday", time.Now().Add(-24*time.Hour))
	b.open("#/topic?name=orders")
	b.see(values, "yesterday\ntoday")
	c.produceTo(1, "ahead", time.Now().Add(10*time.Minute))
	for range 120 {
		c.produceTo(1, "replayed", time.Now().Add(-24*time.Hour))
	}
	b.click(".banner button", "Read again")
	b.seeExactly(firstValue, "ahead")
	b.see(".banner.warn", "In partition 1, timestamps are out of order")
	for _, count := range []string{"200", "300", "400", "423"} {
		b.click(".status button", "Load older")
		b.see(status, count+" records")
	}

	require.NoError(t, tools.Trim(t.Context(), c.client, []tools.Move{{Topic: "orders", To: 50}}))
	b.open("#/topic?name=orders&partition=0&from=7")
	b.see(".banner.warn", "In partition 0, offset 7 has been deleted")
	b.seeExactly("tbody tr:first-child td.offset", "50")
}

func TestAnOfflinePartitionBlocksNoOther(t *testing.T) {
	c, b := start(t, 3, node.Topic{Name: "orders", Partitions: 3, Replicas: 1})
	for partition := range int32(3) {
		c.produceTo(partition, fmt.Sprint("in ", partition), time.Now().Add(time.Duration(partition-9)*time.Second))
	}
	topic, err := tools.DescribeTopic(t.Context(), c.client, "orders")
	require.NoError(t, err)
	leader := topic.Partitions[1].Leader
	require.NoError(t, c.Stop(t.Context(), leader))
	b.open("#/topic?name=orders")
	b.seeExactly(values, "in 2", "in 0")
	b.see(".banner.warn", "The records of partition 1 are left out")
	b.click("button", "Export")
	b.see("#notices", "No leader answers for partition 1")
	b.click("#tail", "")
	b.see(status, "Without partition 1, which has no leader: 2 records")
	require.NoError(t, c.Restart(t.Context(), leader))
	c.produceTo(1, "back", time.Now())
	b.see(status, "Live: 3 records")
	b.seeExactly(firstValue, "back")
}

func TestWordsChangeWithTheTopic(t *testing.T) {
	c, b := start(t, 1)
	b.open("#/topic?name=orders")
	b.see("[role=alert]", `There is no topic "orders"`)
	_, err := kadm.NewClient(c.client).CreateTopic(t.Context(), 1, 1, map[string]*string{"cleanup.policy": new("compact")}, "orders")
	require.NoError(t, err)
	b.see(".empty", "This topic has no records")
	b.see(".command", "klamm produce -b "+c.Addresses()[0]+" orders")
	b.seeExactly("[role=alert]")
	c.produce(numbered(2)...)
	b.seeExactly(values, "record 1", "record 0")
	b.see(".about", "2 offsets, compacted")

	b.click(".tabs a", "Produce")
	b.click("button", "Produce")
	b.see("[role=alert]", "a compacted topic takes only records that have a key")
	require.NoError(t, tools.DeleteTopic(t.Context(), c.client, "orders"))
	b.see("[role=alert]", `There is no topic "orders"`)
	b.seeExactly("main .pill, main form")
}

func TestHeadersAndRightToLeftText(t *testing.T) {
	c, b := start(t, 1, orders(1))
	long := strings.Repeat("at Billing.charge ", 200) + "end"
	c.produce(&kgo.Record{Topic: "orders", Value: []byte(`{"שם":"דוד"}`), Headers: []kgo.RecordHeader{
		{Key: "trace", Value: []byte(long)}, {Key: "attempt", Value: []byte{0, 0, 0, 'A'}},
	}})
	b.open("#/topic?name=orders&open=0-0")
	b.see(".panel dd", "00 00 00 41 Binary, 4 B")
	b.click(".panel dd button", "Show all")
	b.seeExactly("#record-header-0", long)
	b.see(values, "שם")
	for _, pieces := range []string{"td.value bdi", "#record-value span"} {
		require.True(t, evaluate[bool](b, fmt.Sprintf(`(([name, value]) => name.right <= value.left)(%s.map((e) => e.getBoundingClientRect()))`, visible(pieces))), pieces)
	}
}

func TestBackKeepsSearchesFiltersAndTheOpenRecord(t *testing.T) {
	c, b := start(t, 1, orders(1), node.Topic{Name: "audit", Partitions: 1})
	for n := range 3 {
		c.produceTo(0, fmt.Sprintf(`{"n":%d,"to":{"city":"town %d"}}`, 1233+n, n), time.Time{})
	}
	b.open("#/topics")
	b.enter("filter", "ord")
	b.click("tbody a", "orders")
	b.see(status, "3 records")
	b.enter("filter", `"n": 1234`+kb.Enter)
	b.see(status, "1 found")
	b.click(values, "town 1")
	b.see("#record-value", "town 1")
	b.enter("filter", "")
	b.enter("where", "n >= 1234"+kb.Enter)
	b.see(status, "2 found")
	b.back()
	b.see(status, "1 found")
	b.see("#record-value", "town 1")
	require.Equal(t, `"n": 1234`, b.valueOf("filter"))
	b.back()
	b.see(status, "3 records")
	b.back()
	b.seeExactly("tbody a", "orders")
}

func TestFocusOutlivesARefresh(t *testing.T) {
	c, b := start(t, 1, orders(1))
	c.produce(numbered(9)...)
	c.commit("billing", "orders", 1)
	b.open("#/group?name=billing")
	b.seeExactly(offsetCells, "1", "9", "8")
	b.press("j")
	c.commit("billing", "orders", 2)
	b.seeExactly("a:focus", "2")
}
