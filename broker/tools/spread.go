package tools

import (
	"context"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/protocol/wait"
)

// spreadTime is how long a change of the metadata gets to reach every broker. Kafka answers
// before its brokers have it, and one that is busy making partitions takes seconds.
const spreadTime = 15 * time.Second

// awaitBrokers returns when every broker shows a change, or has had its time. The change
// is made by then, so a broker that stays behind is no failure.
func awaitBrokers(ctx context.Context, client *kgo.Client, shows func(context.Context, kmsg.Requestor) bool) {
	ctx, cancel := context.WithTimeout(ctx, min(spreadTime, patience(client)))
	defer cancel()
	brokers, _ := DiscoverBrokers(ctx, client)
	var asking sync.WaitGroup
	for _, b := range brokers {
		asking.Go(func() {
			for !shows(ctx, client.Broker(int(b.NodeID))) {
				if wait.Sleep(ctx, retryPause/4) != nil {
					return
				}
			}
		})
	}
	asking.Wait()
}
