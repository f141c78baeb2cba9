package replica

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"
	"go.uber.org/zap"

	"github.com/klamm-io/klamm/protocol/wire"
	"github.com/klamm-io/klamm/replica/metadata"
	"github.com/klamm-io/klamm/storage"
)

// Options configures a Manager. A zero duration or size means Kafka's default.
type Options struct {
	NodeID int32
	Store  *storage.Store
	Logger *zap.Logger

	ReplicaLagMax         time.Duration // replica.lag.time.max.ms
	FetchMaxWait          time.Duration // replica.fetch.wait.max.ms
	FetchBackoff          time.Duration // replica.fetch.backoff.ms: the longest pause between retries
	SocketTimeout         time.Duration // replica.socket.timeout.ms
	FetchMinBytes         int32         // replica.fetch.min.bytes
	FetchMaxBytes         int32         // replica.fetch.max.bytes, per partition
	FetchResponseMaxBytes int32         // replica.fetch.response.max.bytes

	// RackAwareFetch sends consumers to an in-sync follower in their own rack.
	RackAwareFetch bool

	// TopicSettings resolves a topic's settings against an image.
	TopicSettings func(image *metadata.Image, topic string) TopicSettings
	// ThrottleRates returns this broker's replication limits in bytes per second.
	ThrottleRates func(*metadata.Image) (leader, follower int64)

	// Controller sends a request to the active controller.
	Controller  func(context.Context, kmsg.Request) (kmsg.Response, error)
	BrokerEpoch func() int64
	// CatchUp returns once Apply has seen all that was committed before the call.
	CatchUp func(context.Context) error
	// AskBroker makes one request of a peer.
	AskBroker func(ctx context.Context, brokerID int32, request kmsg.Request) (kmsg.Response, error)
	// OnOffline is called when Manager.Offline or Manager.Unwritable has changed. It must not block.
	OnOffline func()
	// DialBroker connects to a peer's inter-broker listener.
	DialBroker func(ctx context.Context, peer *metadata.Broker) (*wire.Conn, error)
}

// TopicSettings is what replication needs of a topic's settings.
type TopicSettings struct {
	Log    *storage.Config
	MinISR int // or metadata.DefaultMinISR

	// The entries of leader.replication.throttled.replicas and
	// follower.replication.throttled.replicas: "partition:broker", or "*".
	LeaderThrottled   []string
	FollowerThrottled []string

	ImportSource string // empty unless the topic is being imported
}

func withDefaults(o Options) Options {
	o.Logger = cmp.Or(o.Logger, zap.NewNop())
	o.ReplicaLagMax = cmp.Or(o.ReplicaLagMax, 30*time.Second)
	o.FetchMaxWait = cmp.Or(o.FetchMaxWait, 500*time.Millisecond)
	o.FetchBackoff = cmp.Or(o.FetchBackoff, time.Second)
	o.SocketTimeout = cmp.Or(o.SocketTimeout, 30*time.Second)
	o.FetchMinBytes = cmp.Or(o.FetchMinBytes, 1)
	o.FetchMaxBytes = cmp.Or(o.FetchMaxBytes, 1<<20)
	o.FetchResponseMaxBytes = cmp.Or(o.FetchResponseMaxBytes, 10<<20)
	return o
}

// isAssigned reports whether a partition, which may be nil, has a replica on this broker.
func (o *Options) isAssigned(state *metadata.Partition) bool {
	return state != nil && slices.Contains(state.Replicas, o.NodeID)
}
