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

// liveATopicsLife needs a cluster without the topic orders, and leaves it so.
func (b *tab) liveATopicsLife(client *kgo.Client) {
	t := b.t
	b.open("#/topics")
	b.click("button", "Create")
	b.enter("name", "no spaces"+kb.Enter)
	b.see("dialog [role=alert]", "no spaces")
	b.enter("name", "orders")
	b.enter("partitions", "2")
	b.enter("retention", "7d")
	b.confirm("Created orders, with 2 partitions")
	b.changeRetention(client)
	b.click(".tabs a", "Records")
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
	b.see(".plan", "In all 4 partitions, this deletes the records at 100 offsets")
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

func (b *tab) changeRetention(client *kgo.Client) {
	const retention = "table[aria-label=Settings] tbody tr:first-child td"
	b.click(".tabs a", "Settings")
	b.see(retention, "7d (604800000)")
	for _, step := range [][2]string{{"36h", "129600000"}, {"unlimited", "-1"}} {
		b.click(retention+" button", "Change")
		b.enter("value", "soon"+kb.Enter)
		b.see("dialog [role=alert]", "takes a number")
		b.enter("value", step[0]+kb.Enter)
		b.see(".plan", "may be deleted at once")
		b.confirm("to " + step[0])
		b.see(retention, step[0])
		settings, err := tools.TopicSettings(b.t.Context(), client, "orders")
		require.NoError(b.t, err)
		require.Equal(b.t, step[1], tools.SettingValue(settings["orders"], "retention.ms"))
	}
	b.click(retention+" button", "Change")
	b.click("[name=inherit]", "")
	b.click("button", "Preview")
	b.confirm("from unlimited to what it inherits")
}

// manageAccess needs a cluster with an authorizer, and no ACLs or quotas of its own.
// It calls check while carol has the password "second", and may read orders.
func (b *tab) manageAccess(client *kgo.Client, check func()) {
	t := b.t
	b.open("#/access?filter=carol")
	b.click("button", "Add a user")
	b.enter("user", "carol")
	b.enter("password", "first")
	b.confirm("Set the password of carol")
	b.click("button", "Add a user")
	b.enter("user", "carol")
	b.enter("password", "other"+kb.Enter)
	b.see("dialog [role=alert]", "exists already")
	b.click("button", "Cancel")
	b.click("button", "Password")
	b.enter("password", "second")
	b.confirm("Set the password of carol")

	b.click(".tabs a", "ACLs")
	b.click("button", "Add ACLs")
	b.enter("principal", "carol")
	b.enter("resource-name", "orders")
	b.click(".checks label", "read")
	b.confirm("Added 1 ACL for User:carol")
	b.see("tbody", "topic orders")
	acls, err := tools.ACLs(t.Context(), client)
	require.NoError(t, err)
	require.Equal(t, []tools.ACL{
		{Principal: "User:carol", Host: "*", Permission: "allow", Operation: "read", Resource: "topic", Pattern: "literal", Name: "orders"},
	}, acls)
	check()
	b.click("tbody button", "Remove")
	b.confirm("Removed an ACL")
	b.see(".empty", "No ACLs")

	b.click(".tabs a", "Quotas")
	b.click("button", "Add a quota")
	b.enter("user", "carol")
	b.enter("producer_byte_rate", "5MB")
	b.confirm("Saved the quota of user carol")
	b.click("tbody button", "Change")
	b.enter("consumer_byte_rate", "1MiB")
	b.confirm("Saved")
	b.see("tbody", "1MiB")
	quotas, err := tools.Quotas(t.Context(), client)
	require.NoError(t, err)
	require.Equal(t, map[string]float64{"producer_byte_rate": 5e6, "consumer_byte_rate": 1 << 20}, quotas[0].Limits)
	b.click("tbody button", "Remove")
	b.confirm("Removed the quota")
	b.see(".empty", "No quotas")

	b.open("#/access?filter=carol")
	b.see("tbody", "SCRAM")
	b.click("tbody button", "Delete")
	b.confirm("Deleted the user carol")
	b.see(".empty", "No users")
}

func TestSettingsOfBrokersAndGroups(t *testing.T) {
	c, b := start(t, 1, orders(1))
	b.open("#/cluster")
	b.click("a", "Settings of all brokers")
	b.click("button", "Set one")
	b.enter("setting", "message.max.bytes")
	b.enter("value", "2MiB"+kb.Enter)
	b.confirm("to 2MiB")
	b.open("#/settings?broker=1&filter=message.max.bytes")
	b.see("tbody", "2MiB (2097152)")

	c.commit("billing", "orders", 0)
	b.open("#/group?name=billing")
	b.click("main a", "Settings")
	b.enter("filter", "consumer.session.timeout")
	b.click("tbody button", "Change")
	b.enter("value", "50s"+kb.Enter)
	b.confirm("from 45s to 50s")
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
