package browser

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/chromedp/cdproto/browser"
	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/klamm-io/klamm/broker/node"
	"github.com/klamm-io/klamm/broker/tools"
)

func TestATopicFromCreationToDeletion(t *testing.T) {
	c, b := start(t, 1)
	b.liveATopicsLife(c.client)
}

// liveATopicsLife needs a cluster without the topic orders, and leaves it so.
func (b *tab) liveATopicsLife(client *kgo.Client) {
	t := b.t
	b.open("#/topics")
	b.click("button", "Create")
	b.enter("name", "no spaces"+kb.Enter)
	b.see("dialog [role=alert]", "no spaces")
	b.enter("name", "orders")
	b.enter("partitions", "2")
	b.confirm("Created orders, with 2 partitions")
	b.see(".empty", "This topic has no records")
	require.NoError(t, client.ProduceSync(t.Context(), numbered(100)...).FirstErr())
	b.see(".about", "100 offsets")

	b.click("button", "Add partitions")
	b.seeExactly("#confirm:enabled")
	b.click("button", "Preview")
	b.see(".plan", "Going from 2 to 4 partitions moves")
	b.see(".plan", "of 100 stored, under murmur2")
	b.confirm("orders now has 4 partitions")

	b.click("button", "Empty")
	b.click("button", "Preview")
	b.see(planCells, "deletes")
	require.NoError(t, client.ProduceSync(t.Context(), &kgo.Record{Topic: "orders", Value: []byte("since the preview")}).FirstErr())
	b.confirm("Deleted the records at 100 offsets")
	b.click("button", "Show")
	b.seeExactly(values, "since the preview")

	_, err := tools.Seek(t.Context(), client, tools.SeekRequest{Group: "billing", Topics: []string{"orders"}, To: tools.Start()})
	require.NoError(t, err)
	b.click("nav a", "Groups")
	b.click("tbody a", "billing")
	b.click("#reset", "")
	b.enter("to", "end"+kb.Enter)
	b.confirm("it skips 1 and")
	b.click("button", "Delete")
	b.confirm("Deleted the group billing")
	b.see(".empty", "No groups yet")

	b.open("#/topic?name=orders")
	b.click("button", "Delete")
	b.enter("confirmation", "order"+kb.Enter)
	b.seeExactly("#confirm:enabled")
	b.enter("confirmation", "orders")
	b.confirm("Deleted the topic orders")
	b.see(".empty", "No topics yet")
}

func TestSendADeadLetterAgain(t *testing.T) {
	c, b := start(t, 1, orders(1), node.Topic{Name: "dead", Partitions: 1})
	letter := &kgo.Record{Topic: "dead", Key: []byte{0xff}, Value: []byte(strings.Repeat("long ", 500)), Headers: []kgo.RecordHeader{
		{Key: "kafka_dlt-original-topic", Value: []byte("orders")}, {Key: "none"},
	}}
	c.produce(letter)
	b.open("#/topic?name=dead")
	b.click(values, "long")
	b.click("button", "Send again")
	b.confirm("Written to partition 0 of orders at offset 0")
	sent := c.stored("orders")[0]
	require.Equal(t, []any{letter.Key, letter.Value, letter.Headers}, []any{sent.Key, sent.Value, sent.Headers})
}

func TestExportASearch(t *testing.T) {
	c, b := start(t, 1, orders(3))
	c.produce(numbered(1000)...)
	dir := t.TempDir()
	_, err := chromedp.Call(b.ctx, browser.SetDownloadBehavior, browser.SetDownloadBehaviorParams{Behavior: "allow", DownloadPath: dir})
	require.NoError(t, err)
	b.open("#/topic?name=orders&filter=key-1")
	b.click("button", "Export")
	var data []byte
	b.await("the file", func() bool {
		data, err = os.ReadFile(filepath.Join(dir, "orders.jsonl"))
		return err == nil && len(data) > 0
	})
	var keys []string
	for line := range strings.Lines(string(data)) {
		var record tools.Record
		require.NoError(t, record.UnmarshalJSON([]byte(line)))
		keys = append(keys, string(record.Key))
	}
	require.Len(t, keys, 111, "more than a page")
	require.Contains(t, keys, "key-199")
}
