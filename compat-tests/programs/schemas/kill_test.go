package schemas

import (
	"context"
	"fmt"
	"regexp"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/sr"

	"github.com/klamm-io/klamm/compat-tests/chaos"
	"github.com/klamm-io/klamm/compat-tests/programs"
	"github.com/klamm-io/klamm/protocol/wait"
)

func TestMain(m *testing.M) { chaos.Main(m) }

var registryURL = regexp.MustCompile(`registry is at (http://\S+)`)

// ledger is what the registry has acknowledged.
type ledger struct {
	texts  sync.Map // by id
	byNode [3]atomic.Int64
}

// register goes on until stop ends. It tries each schema until it is acknowledged.
func (l *ledger) register(t *testing.T, stop context.Context, writer int, node *atomic.Pointer[sr.Client]) {
	for i := 0; stop.Err() == nil; {
		text := fmt.Sprintf(`{"type":"record","name":"R%d_%d","fields":[]}`, writer, i)
		id, err := node.Load().RegisterSchema(t.Context(), fmt.Sprint("subject", i%4), sr.Schema{Schema: text}, -1, -1)
		if err == nil {
			other, isTaken := l.texts.LoadOrStore(id, text)
			assert.False(t, isTaken, "the id %d was given to both %s and %s", id, other, text)
			l.byNode[writer%3].Add(1)
			i++
		}
		_ = wait.Sleep(stop, 5*time.Millisecond)
	}
}

// awaitProgress returns once each of the nodes has taken some more writes.
func (l *ledger) awaitProgress(t *testing.T, nodes []*chaos.Node) {
	for _, n := range nodes {
		count := &l.byNode[n.ID-1]
		target := count.Load() + 20
		programs.Eventually(t, func() error {
			if count.Load() < target {
				return fmt.Errorf("node %d takes no writes", n.ID)
			}
			return nil
		})
	}
}

func TestKillingEachNodeLosesNoSchemaAndGivesNoIDTwice(t *testing.T) {
	programs.Begin(t)
	cluster := chaos.New(t, chaos.Options{Nodes: 3})
	for _, n := range cluster.Nodes {
		n.Args = []string{"--registry", "127.0.0.1:0"}
	}
	cluster.Start(cluster.Nodes...)
	var clients [3]atomic.Pointer[sr.Client]
	connect := func(n *chaos.Node) {
		programs.Eventually(t, func() error {
			urls := registryURL.FindAllStringSubmatch(n.Log(), -1)
			if len(urls) == 0 {
				return fmt.Errorf("node %d names no registry", n.ID)
			}
			client, err := sr.NewClient(sr.URLs(urls[len(urls)-1][1]))
			clients[n.ID-1].Store(client)
			return err
		})
	}
	for _, n := range cluster.Nodes {
		connect(n)
	}
	require.NoError(t, clients[0].Load().SetCompatibility(t.Context(), sr.SetCompatibility{Level: sr.CompatNone})[0].Err)

	var acknowledged ledger
	var writers sync.WaitGroup
	ctx, stop := context.WithCancel(t.Context())
	defer writers.Wait()
	defer stop()
	for writer := range 12 {
		writers.Go(func() { acknowledged.register(t, ctx, writer, &clients[writer%3]) })
	}
	for _, n := range cluster.Nodes {
		acknowledged.awaitProgress(t, cluster.Nodes)
		n.Kill()
		acknowledged.awaitProgress(t, cluster.Except(n))
		n.Start()
		connect(n)
	}
	acknowledged.awaitProgress(t, cluster.Nodes)
	stop()
	writers.Wait()

	for i := range clients {
		all, err := clients[i].Load().AllSchemas(t.Context())
		require.NoError(t, err)
		stored, texts := map[int]string{}, map[string]bool{}
		for _, version := range all {
			stored[version.ID], texts[version.Schema.Schema] = version.Schema.Schema, true
		}
		require.Len(t, stored, len(all), "each version has an id of its own")
		require.Len(t, texts, len(all), "no retry made a second version")
		for id, text := range acknowledged.texts.Range {
			require.Equal(t, text, stored[id.(int)])
		}
		t.Logf("node %d took %d writes, and holds %d schemas", i+1, acknowledged.byNode[i].Load(), len(all))
	}
}
