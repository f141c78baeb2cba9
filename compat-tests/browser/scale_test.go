package browser

import (
	"flag"
	"fmt"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
)

var rounds = flag.Int("rounds", 1, "how often to time each page")

// timeToShow is a script for the milliseconds from going to an address until its rows are laid out.
const timeToShow = `(async () => {
	location.hash = '#/nowhere';
	const tick = () => new Promise((resolve) => setTimeout(resolve, 1));
	while (document.querySelector('main table')) await tick();
	const began = performance.now();
	location.hash = %q;
	while (!document.querySelector('main tbody tr')?.offsetHeight && performance.now() < began + 60000) await tick();
	return performance.now() - began;
})()`

// The times are logged, not judged. What is judged is that the page's size does not follow the cluster's.
func TestTenThousandPartitions(t *testing.T) {
	const partitions, maxElements = 10_000, 2000
	c, b := start(t, 1)
	_, err := kadm.NewClient(c.client).CreateTopic(t.Context(), partitions, 1, nil, "orders")
	require.NoError(t, err)
	records := numbered(5000)
	for i, r := range records {
		r.Partition = int32(i%200) * 50
	}
	require.NoError(t, c.newClient(kgo.RecordPartitioner(kgo.ManualPartitioner())).ProduceSync(t.Context(), records...).FirstErr())
	c.commit("billing", "orders", make([]int64, partitions)...)

	b.open("#/topic?name=orders&tab=partitions")
	b.see(".pager", "1–50 of 10,000")
	b.click("th button", "Offsets")
	b.seeExactly("tbody tr:first-child td:nth-child(6)", "25")
	for _, address := range []string{"#/", "#/topics", "#/topic?name=orders", "#/topic?name=orders&tab=partitions", "#/groups", "#/group?name=billing"} {
		var times []float64
		for range *rounds {
			times = append(times, evaluate[float64](b, fmt.Sprintf(timeToShow, address)))
		}
		require.NotEmpty(t, b.texts("main tbody tr"), address)
		elements := evaluate[int](b, `document.querySelectorAll('*').length`)
		require.Less(t, elements, maxElements, address)
		slices.Sort(times)
		t.Logf("%-36s %4.0f ms (median of %d), %d elements", address, times[len(times)/2], len(times), elements)
	}
}
