package browser

import (
	"strings"
	"testing"
	"time"

	"github.com/chromedp/chromedp/kb"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/klamm-io/klamm/broker/node"
)

const (
	values     = "td.value"
	firstValue = "tbody tr:first-child td.value"
	status     = "#record-status"
)

func orders(partitions int32) node.Topic { return node.Topic{Name: "orders", Partitions: partitions} }

func TestBrowseSeekAndFilter(t *testing.T) {
	c, b := start(t, 1, orders(1))
	records, first := numbered(250), time.Now().Add(-250*time.Minute).Truncate(time.Minute)
	for i, r := range records {
		r.Timestamp = first.Add(time.Duration(i) * time.Minute)
	}
	c.produce(records...)

	b.setZone("Asia/Kathmandu")
	b.open("")
	b.click("nav a", "Topics")
	b.click("tbody a", "orders")
	b.seeExactly(firstValue, "record 249")
	require.Len(t, b.texts(values), 100)
	b.click(".status button", "Load older")
	b.see(status, "200 records, newest first")
	b.seeExactly("tbody tr:last-child td.value", "record 50")

	b.enter("from", "247"+kb.Enter)
	b.seeExactly(values, "record 247", "record 248", "record 249")
	b.enter("from", records[120].Timestamp.Format(time.RFC3339)+kb.Enter)
	b.seeExactly(firstValue, "record 120")

	shownTime := b.texts("td.time")[10] // in the browser's zone, which is not the broker's
	b.enter("from", shownTime+kb.Enter)
	b.seeExactly(firstValue, "record 130")

	b.enter("from", "yesterday"+kb.Enter)
	b.see("[role=alert]", `"yesterday" is not a position`)

	b.enter("from", "")
	b.enter("filter", "KEY-24"+kb.Enter)
	b.see(status, "11 found in 250 of 250 offsets")
	b.open(evaluate[string](b, "location.hash")) // the address holds the search
	b.seeExactly("tbody tr:last-child td.value", "record 24")
}

func TestViewsOfARecord(t *testing.T) {
	c, b := start(t, 1, orders(1))
	long := strings.Repeat("é", 1000) + "end"
	c.produce(
		&kgo.Record{Topic: "orders", Value: []byte(long)},
		&kgo.Record{Topic: "orders", Key: []byte("gone")},
		&kgo.Record{Topic: "orders", Value: []byte{0, 0xff, 'A'}},
		&kgo.Record{Topic: "orders", Value: []byte(`{"id":12345678901234567890,"a":[],"a":[1.50,"x,:\""]}`), Headers: []kgo.RecordHeader{{Key: "trace", Value: []byte("abc")}}},
	)
	b.open("#/topic?name=orders")
	b.click(values, "12345678901234567890")
	b.seeExactly("#record-value", "{\n  \"id\": 12345678901234567890,\n  \"a\": [],\n  \"a\": [\n    1.50,\n    \"x,:\\\"\"\n  ]\n}")
	b.seeExactly(".panel dt, .panel dd", "trace", "abc")
	b.click(".segments button", "Hex")
	b.see("#record-value", "0000  7b 22 69 64")

	b.click(values, "00 ff 41")
	b.see("#record-value", "..A")
	b.click(values, "tombstone")
	b.see(".panel", "this is a tombstone")
	b.click(values, "éé")
	b.seeExactly("#record-value", long)
}

func TestMarkupStaysText(t *testing.T) {
	const markup = `<script>window.hasRun = true</script><img src=x onerror="window.hasRun = true">`
	c, b := start(t, 1, orders(1))
	c.produce(&kgo.Record{Topic: "orders", Key: []byte(markup), Value: []byte(markup), Headers: []kgo.RecordHeader{{Key: markup, Value: []byte(markup)}}})
	c.commit(markup, "orders", 0)
	requireOnlyText := func() {
		t.Helper()
		require.Zero(t, evaluate[int](b, `document.querySelectorAll('main script, main img').length`))
		require.False(t, evaluate[bool](b, `'hasRun' in window`))
	}

	b.open("#/topic?name=orders")
	b.seeExactly("td.key, td.value", markup, markup)
	b.click(values, "")
	b.seeExactly("#record-key, #record-value, .panel dt, .panel dd", markup, markup, markup, markup)
	requireOnlyText()
	b.click("#tail", "")
	b.see(status, "Live: 1 record")
	requireOnlyText()
	b.click("nav a", "Groups")
	b.click("tbody a", markup)
	b.see("h1", markup)
	b.see("table[aria-label=Offsets]", "orders")
	requireOnlyText()

	// The policy would also stop a script of the console that made this mistake.
	require.Equal(t, "TypeError", evaluate[string](b, `try { document.body.innerHTML = '<b>'; 'allowed' } catch (error) { error.name }`))
	b.await("the browser's complaint", func() bool {
		b.mu.Lock()
		defer b.mu.Unlock()
		isThere := len(b.complaints) == 1 && strings.Contains(b.complaints[0], "TrustedHTML")
		if isThere {
			b.complaints = nil
		}
		return isThere
	})
}

func TestOpenTransactionIsExplained(t *testing.T) {
	c, b := start(t, 1, orders(1))
	writer := c.newClient(kgo.TransactionalID("writer"), kgo.TransactionTimeout(10*patience))
	require.NoError(t, writer.BeginTransaction())
	require.NoError(t, writer.ProduceSync(t.Context(), numbered(2)...).FirstErr())
	b.open("#/topic?name=orders&live=1")
	b.see(".banner", "An open transaction holds back 2 records")
	b.click("nav a", "Cluster")
	b.see("table[aria-label='Open transactions']", "writer")
	b.back()
	b.see(".empty", "Waiting for records")
	require.NoError(t, writer.EndTransaction(t.Context(), kgo.TryCommit))
	b.seeExactly(values, "record 1", "record 0")
}

func TestTail(t *testing.T) {
	c, b := start(t, 3, orders(6))
	b.open("#/topic?name=orders")
	b.see(".empty", "This topic has no records")
	b.click("#tail", "")
	b.see(".empty", "Waiting for records")
	c.produce(numbered(12)...)
	b.see(status, "Live: 12 records")
	require.Len(t, b.texts(values), 12)

	c.produce(numbered(20_000)...)
	b.see(status, "Live: 20,012 records, of which")
	require.LessOrEqual(t, len(b.texts(values)), 500)

	b.enter("filter", "needle"+kb.Enter)
	b.see(".empty", "Waiting for records")
	c.produce(&kgo.Record{Topic: "orders", Value: []byte("hay")}, &kgo.Record{Topic: "orders", Value: []byte("a needle")})
	b.seeExactly(values, "a needle")
	b.click("#tail", "")
	b.see(status, "The tail is stopped")
	b.seeExactly(values, "a needle")
}

func TestProduce(t *testing.T) {
	c, b := start(t, 1, orders(12))
	b.open("#/topic?name=orders")
	b.click(".tabs a", "Produce")
	b.enter("key", "customer-42"+kb.Enter) // which writes nothing
	b.enter("value", `{"total": 7}`)
	b.enter("headers", "no colon")
	b.click("button", "Produce")
	b.see("[role=alert]", "Line 1 of the headers")
	b.enter("headers", "source: console\rurl=http://x")
	b.doubleClick("button", "Produce", func() { b.see("[role=status]", "Written to partition 9 at offset 0") })

	b.choose("value-encoding", "Hex")
	b.enter("value", "00 ff")
	b.click("button", "Produce")
	b.see("[role=status]", "at offset 1")
	b.click("[name=tombstone]", "")
	b.click("button", "Produce")
	b.see("[role=status]", "at offset 2")
	b.click("a", "Show it")
	b.seeExactly(values, "tombstone")

	b.back()
	require.Equal(t, "customer-42", b.valueOf("key"))

	var stored [][]byte
	for _, r := range c.stored("orders") {
		require.Equal(t, "customer-42", string(r.Key))
		require.Equal(t, []kgo.RecordHeader{{Key: "source", Value: []byte("console")}, {Key: "url", Value: []byte("http://x")}}, r.Headers)
		stored = append(stored, r.Value)
	}
	require.Equal(t, [][]byte{[]byte(`{"total": 7}`), {0, 0xff}, nil}, stored)
}

func TestKeyboardAlone(t *testing.T) {
	c, b := start(t, 1, orders(1), node.Topic{Name: "audit", Partitions: 1})
	c.produce(numbered(3)...)
	b.open("")
	b.see("h1", "Overview")
	b.press("2")
	b.seeExactly("tbody a", "audit", "orders")
	b.press("/ord" + kb.Escape)
	b.seeExactly("tbody a", "orders")
	b.press("j")
	c.produce(numbered(1)...)
	b.seeExactly("tbody td:nth-child(5)", "4") // new figures leave the focus where it is
	b.press(kb.Enter)
	b.see(status, "4 records")
	b.press("jj" + kb.Enter)
	b.seeExactly("#record-value", "record 2")
	b.press(kb.ArrowDown)
	b.seeExactly("#record-value", "record 1")
	b.press(kb.Escape)
	b.seeExactly(".panel")
	b.press("t")
	b.see(status, "Live")
	b.press("?")
	b.see("dialog", "Next or previous row")
}
