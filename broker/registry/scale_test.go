//go:build unix

package registry

import (
	"fmt"
	"runtime"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/klamm-io/klamm/broker/launch"
	"github.com/klamm-io/klamm/broker/node"
)

// startWith returns a cluster with so many versions of ten fields, ten to a subject. As in a
// real log, each is a batch of its own.
func startWith(b *testing.B, versions int) *launch.Cluster {
	cluster := startCluster(b, launch.Options{Topics: []node.Topic{compacted}})
	fields := ""
	for i := range 9 {
		fields += fmt.Sprintf(`{"name":"field%d","type":["null","string"],"default":null},`, i)
	}
	for i := range versions {
		place := fmt.Sprintf(`"subject":"topic%d-value","version":%d`, i/10, i%10+1)
		text := fmt.Sprintf(`{"type":"record","name":"Order","fields":[%s{"name":"own%d","type":"int"}]}`, fields, i)
		appendForeign(b, cluster, `{"keytype":"SCHEMA",`+place+`,"magic":1}`, body(text, place, fmt.Sprint(`"id":`, i+1)))
	}
	return cluster
}

func BenchmarkRegistry(b *testing.B) {
	for _, versions := range []int{10, 100_000} {
		cluster := startWith(b, versions)
		b.Run(fmt.Sprint("load/", versions), func(b *testing.B) {
			defer reportCPU(b)()
			for b.Loop() {
				c := client{t: b, registry: New(cluster)}
				c.ok(fmt.Sprint("GET /schemas/ids/", versions), "")
				c.registry.Close()
			}
		})
		b.Run(fmt.Sprint("lookup/", versions), func(b *testing.B) {
			c, id := newClient(b, cluster), 0
			c.ok("GET /schemas/ids/1", "")
			defer reportCPU(b)()
			for b.Loop() {
				id = (id + 7919) % versions
				c.ok(fmt.Sprint("GET /schemas/ids/", id+1), "")
			}
		})
	}
}

// reportCPU counts the broker's share too, and holds on a machine that is busy.
func reportCPU(b *testing.B) (stop func()) {
	usedNs := func() int64 {
		var usage syscall.Rusage
		require.NoError(b, syscall.Getrusage(syscall.RUSAGE_SELF, &usage))
		return usage.Utime.Nano() + usage.Stime.Nano()
	}
	runtime.GC() // of what the set-up has left
	before := usedNs()
	return func() { b.ReportMetric(float64(usedNs()-before)/float64(b.N), "cpu-ns/op") }
}
