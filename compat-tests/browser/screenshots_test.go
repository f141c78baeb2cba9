package browser

import (
	"context"
	"flag"
	"fmt"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"sync"
	"testing"
	"time"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/chromedp"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/sr"

	"github.com/klamm-io/klamm/broker/config"
	"github.com/klamm-io/klamm/broker/fault"
	"github.com/klamm-io/klamm/broker/launch"
	"github.com/klamm-io/klamm/broker/node"
	"github.com/klamm-io/klamm/broker/tools"
)

var screenshotDir = flag.String("screenshots", "", "picture every page into this directory")

// shoot pictures the tab in both themes, and at the width of a phone.
func (b *tab) shoot(name string) {
	b.t.Helper()
	for _, theme := range []string{"light", "dark"} {
		_, err := chromedp.Call(b.ctx, emulation.SetEmulatedMedia, emulation.SetEmulatedMediaParams{Features: []*emulation.MediaFeature{
			{Name: "prefers-color-scheme", Value: theme}, {Name: "prefers-reduced-motion", Value: "reduce"},
		}})
		require.NoError(b.t, err)
		b.save(name + "-" + theme)
	}
	b.do(chromedp.EmulateViewport(390, 800))
	b.save(name + "-phone")
	b.do(chromedp.EmulateViewport(1280, 800))
}

func (b *tab) save(name string) {
	b.t.Helper()
	require.NoError(b.t, os.MkdirAll(*screenshotDir, 0o755))
	picture, err := chromedp.Run(b.ctx, chromedp.CaptureScreenshot())
	require.NoError(b.t, err)
	require.NoError(b.t, os.WriteFile(filepath.Join(*screenshotDir, name+".png"), picture, 0o644))
}

// awaitHistory waits until the first chart has so many points.
func (b *tab) awaitHistory(points int) {
	b.t.Helper()
	b.await("a chart to fill", func() bool {
		return evaluate[int](b, `document.querySelector('.line')?.getAttribute('d').split('L').length ?? 0`) >= points
	})
}

func sampleOrder(random *rand.Rand, ageMillis int) *kgo.Record {
	customer, states := 1+random.IntN(90), []string{"placed", "paid", "shipped"}
	return &kgo.Record{
		Topic: "orders", Key: fmt.Appendf(nil, "customer-%d", customer),
		Value: fmt.Appendf(nil, `{"order":%d,"state":%q,"items":[{"sku":"K-%d","count":%d}],"total":%.2f,"gift":%t}`,
			40_000+random.IntN(9000), states[random.IntN(3)], 100+random.IntN(900), 1+random.IntN(4), 5+200*random.Float64(), random.IntN(5) == 0),
		Timestamp: time.Now().Add(-time.Duration(ageMillis) * time.Millisecond),
		Headers:   []kgo.RecordHeader{{Key: "source", Value: []byte("checkout")}, {Key: "trace-id", Value: fmt.Appendf(nil, "%016x", random.Uint64())}},
	}
}

// runShop produces and consumes at a changing pace until the test ends.
func (c *cluster) runShop() {
	var running sync.WaitGroup
	ctx, random := c.t.Context(), rand.New(rand.NewPCG(1, 2))
	running.Go(func() {
		for tick := 0.0; ctx.Err() == nil; tick++ {
			var records []*kgo.Record
			for left := int(40 + 18*math.Sin(tick/9) + 10*random.Float64()); left > 0; left-- {
				click := &kgo.Record{Topic: "clicks", Key: fmt.Appendf(nil, "page-%d", int(random.ExpFloat64()/2)), Value: fmt.Appendf([]byte{0, 0, 0, 0, 7, 0xfe}, "%x", random.Uint64())}
				records = append(records, sampleOrder(random, 3*left), click)
			}
			c.client.ProduceSync(ctx, records...)
			time.Sleep(250 * time.Millisecond)
		}
	})
	for i := range 3 {
		member := c.newClient(kgo.ConsumerGroup("billing"), kgo.ConsumeTopics("orders"), kgo.ClientID(fmt.Sprint("billing-", i+1)), kgo.AutoCommitInterval(4*time.Second))
		running.Go(func() { consume(ctx, member) })
	}
	c.t.Cleanup(running.Wait)
}

func consume(ctx context.Context, member *kgo.Client) {
	for ctx.Err() == nil {
		member.PollFetches(ctx)
	}
}

func TestScreenshots(t *testing.T) {
	if *screenshotDir == "" {
		t.Skip("give -screenshots a directory")
	}
	t.Run("empty", shootEmptyPages)
	c, _ := startWith(t, "", launch.Options{
		Brokers: 3,
		Topics: []node.Topic{
			{Name: "orders", Partitions: 12, Replicas: 3}, {Name: "clicks", Partitions: 6, Replicas: 2},
			{Name: "audit-log", Partitions: 1, Replicas: 3, Settings: map[string]string{"retention.ms": "-1"}},
		},
		Settings: config.FromMap(map[string]string{
			"authorizer.class.name": "org.apache.kafka.metadata.authorizer.StandardAuthorizer", "super.users": "User:ANONYMOUS",
		}, "the test"),
	})
	c.runShop()
	c.commit("analytics", "clicks", 0, 0, 0, 0, 0, 0)
	section := func(name string, shoot func(*tab)) {
		t.Run(name, func(t *testing.T) { shoot(newTab(t, "http://"+c.server.Address())) })
	}
	section("faults", c.shootFaults)
	section("overview", shootOverview)
	section("groups", shootGroups)
	section("record", shootRecord)
	section("topics", shootTopics)
	section("cluster", shootCluster)
	section("changes", shootChanges)
	section("access", c.shootAccess)
	section("schemas", c.shootSchemas)
	section("trouble", c.shootTrouble)
}

func shootEmptyPages(t *testing.T) {
	_, b := start(t, 1)
	for name, address := range map[string]string{"overview": "", "topics": "#/topics", "groups": "#/groups", "faults": "#/faults"} {
		b.open(address)
		b.see(".empty", "")
		b.shoot("empty-" + name)
	}
}

func (c *cluster) shootFaults(b *tab) {
	for _, rule := range []fault.Rule{
		{API: "Produce", Topic: "audit-log", Action: fault.Error, Error: "NOT_ENOUGH_REPLICAS", Times: 3},
		{ClientID: "analytics", Action: fault.Delay, DelayMillis: 200, Probability: new(0.1)},
	} {
		_, err := c.AddRule(rule)
		require.NoError(b.t, err)
	}
	b.open("#/faults")
	b.see("tbody", "Delay")
	b.shoot("faults")
	b.click("button", "Add a rule")
	b.shoot("faults-add")
	c.Faults().Clear()
}

func shootOverview(b *tab) {
	b.open("")
	b.awaitHistory(20)
	b.shoot("overview")
}

func (c *cluster) shootTrouble(b *tab) {
	require.NoError(b.t, c.Stop(b.t.Context(), 3))
	b.open("#/topic?name=orders&tab=partitions")
	b.see(".chip.bad", "")
	b.shoot("partitions-degraded")
	b.open("#/doctor")
	b.see(".finding", "")
	b.shoot("doctor")
}

// The first of these, in the light theme, is the manual's picture.
func shootRecord(b *tab) {
	b.open("#/topic?name=orders")
	b.click("tbody tr:nth-child(3) td.value", "")
	b.see(".panel", "trace-id")
	b.see(".about", "partitions")
	b.shoot("record")
}

func shootTopics(b *tab) {
	b.open("#/topics")
	b.await("a rate", func() bool { rates := b.texts("td.steady"); return len(rates) > 0 && rates[0] != "–" })
	b.shoot("topics")
	b.click("tbody a", "orders")
	b.see(values, "order")
	b.shoot("records")
	b.press("t")
	b.see(status, "Live")
	b.click("tbody tr:nth-child(3) td.value", "")
	b.see(".panel", "trace-id")
	b.shoot("tail")
	for _, part := range [][2]string{{"Partitions", "tbody tr"}, {"Produce", "form"}, {"Settings", "tbody tr"}} {
		b.click(".tabs a", part[0])
		b.see(".tabs [aria-current]", part[0])
		b.see(part[1], "")
		b.see(".about", "partitions")
		b.shoot("tab-" + part[0])
	}
	b.open("#/topic?name=clicks")
	b.click(values, "")
	b.see("#record-value", "0000")
	b.shoot("record-hex")
}

func shootGroups(b *tab) {
	b.open("#/groups")
	b.see("tbody", "billing")
	b.shoot("groups")
	b.click("tbody a", "billing")
	b.awaitHistory(8)
	b.shoot("group")
	b.open("#/group?name=analytics")
	b.click("#reset", "")
	b.enter("to", "10s\r")
	b.see(planCells, "skips")
	b.shoot("reset")
	b.click("button", "Cancel")
	b.press("?")
	b.shoot("keys")
}

func shootCluster(b *tab) {
	b.open("#/cluster")
	b.see("#quorum", "leads")
	b.click("table[aria-label=Disks] a", "1")
	b.see("table[aria-label=Settings]", "Change")
	b.shoot("broker-settings")
}

func shootChanges(b *tab) {
	b.open("#/topics")
	b.click("button", "Create")
	b.shoot("topic-create")
	b.open("#/topic?name=orders&tab=settings")
	for _, button := range []string{"Add partitions", "Empty", "Change"} {
		b.click("button", button)
		b.click("button", "Preview")
		b.see(".plan > *", "")
		b.shoot("topic-" + button)
		b.click("button", "Cancel")
	}
}

func (c *cluster) shootAccess(b *tab) {
	ctx := b.t.Context()
	require.NoError(b.t, tools.SetUser(ctx, c.client, "billing", "secret"))
	require.NoError(b.t, tools.AddACLs(ctx, c.client, []tools.ACL{
		{Principal: "User:billing", Host: "*", Permission: "allow", Operation: "read", Resource: "topic", Pattern: "prefixed", Name: "orders"},
		{Principal: "User:billing", Host: "10.0.0.7", Permission: "deny", Operation: "write", Resource: "topic", Pattern: "literal", Name: "audit-log"},
	}))
	require.NoError(b.t, tools.AlterQuota(ctx, c.client, tools.QuotaRequest{
		Entity: tools.QuotaEntity{"user": new("billing")}, Set: map[string]float64{"consumer_byte_rate": 5e6},
	}))
	for _, part := range []string{"users", "acls", "quotas"} {
		b.open("#/access?tab=" + part)
		b.see("tbody", "billing")
		b.shoot("access-" + part)
		b.click(".heading button", "Add")
		b.shoot("access-" + part + "-add")
	}
}

func (c *cluster) shootSchemas(b *tab) {
	c.register("audit-log-value", sr.TypeAvro, drinkV1, drinkV2)
	b.open("#/topic?name=audit-log&tab=produce")
	b.see("[name=value-subject]", "")
	b.enter("value", `{"drink": "tea", "cups": 2}`)
	b.click("button", "Produce")
	b.see("[role=status]", "Written")
	b.shoot("produce-with-schema")
	b.click("a", "Show it")
	b.see(".schema", "schema")
	b.shoot("record-decoded")
	b.click(".schema a", "")
	b.see(".diff ins", "cups")
	b.shoot("subject")
	b.click("nav a", "Schemas")
	b.see("tbody", "audit-log-value")
	b.shoot("schemas")
}
