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

	"github.com/klamm-io/klamm/broker/fault"
	"github.com/klamm-io/klamm/broker/node"
)

var screenshotDir = flag.String("screenshots", "", "picture every page into this directory")

// shoot pictures the tab in both themes.
func (b *tab) shoot(name string) {
	b.t.Helper()
	for _, theme := range []string{"light", "dark"} {
		_, err := chromedp.Call(b.ctx, emulation.SetEmulatedMedia, emulation.SetEmulatedMediaParams{Features: []*emulation.MediaFeature{
			{Name: "prefers-color-scheme", Value: theme}, {Name: "prefers-reduced-motion", Value: "reduce"},
		}})
		require.NoError(b.t, err)
		b.save(name + "-" + theme)
	}
}

func (b *tab) save(name string) {
	b.t.Helper()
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
	require.NoError(t, os.MkdirAll(*screenshotDir, 0o755))
	t.Run("empty", shootEmptyPages)
	c, _ := start(t, 3, node.Topic{Name: "orders", Partitions: 12, Replicas: 3}, node.Topic{Name: "clicks", Partitions: 6, Replicas: 2},
		node.Topic{Name: "audit-log", Partitions: 1, Replicas: 3, Settings: map[string]string{"retention.ms": "-1"}})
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
	b.click("button", "Remove")
	b.seeExactly("tbody button", "Remove")
	b.click("button", "Remove")
	b.see(".empty", "")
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
	b.do(chromedp.EmulateViewport(400, 800))
	b.shoot("narrow")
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
