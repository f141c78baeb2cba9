package browser

import (
	"fmt"
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/stretchr/testify/require"

	"github.com/klamm-io/klamm/broker/node"
)

func TestAPhoneShowsTheColumnsThatMatter(t *testing.T) {
	const long = "com.example.billing.invoices.corrections.v2"
	c, b := start(t, 1, orders(2), node.Topic{Name: long, Partitions: 1})
	c.produce(numbered(5)...)
	c.commit(long, "orders", 1, 0)
	b.do(chromedp.EmulateViewport(390, 800))
	b.open("")
	for _, page := range [][2]string{
		{"#/topics", "Health"}, {"#/topic?name=orders", "Value"}, {"#/groups", "Lag"}, {"#/group?name=" + long, "Lag"},
		{"#/topic?name=orders&tab=partitions", "Health"}, {"#/cluster", "Free"}, {"#/topic?name=orders&tab=settings", "Value"},
		{"#/", "State"},
	} {
		evaluate[bool](b, fmt.Sprintf(`new Promise((shown) => {
			addEventListener('hashchange', () => shown(true));
			location.hash = %q;
		})`, page[0]))
		b.see("th", page[1])
		offScreen := visible("main th, main td") + ".filter((e) => e.getBoundingClientRect().right > innerWidth).map((e) => e.textContent)"
		require.Empty(t, evaluate[[]string](b, offScreen), page[0])
	}
}
