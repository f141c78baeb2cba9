package api

import (
	"context"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
	"go.uber.org/zap"

	"github.com/klamm-io/klamm/broker/auth"
	"github.com/klamm-io/klamm/broker/config"
	"github.com/klamm-io/klamm/broker/fault"
	"github.com/klamm-io/klamm/broker/fetch"
	"github.com/klamm-io/klamm/broker/health"
	"github.com/klamm-io/klamm/broker/meter"
	"github.com/klamm-io/klamm/broker/server"
	"github.com/klamm-io/klamm/broker/telemetry"
	"github.com/klamm-io/klamm/coordinator/delivery"
	"github.com/klamm-io/klamm/coordinator/group"
	"github.com/klamm-io/klamm/coordinator/share"
	"github.com/klamm-io/klamm/coordinator/txn"
	"github.com/klamm-io/klamm/protocol"
	"github.com/klamm-io/klamm/protocol/clock"
	"github.com/klamm-io/klamm/replica"
	"github.com/klamm-io/klamm/replica/control/controller"
	"github.com/klamm-io/klamm/replica/metadata"
)

// View is the cluster as this broker sees it at one moment. It never changes.
type View struct {
	Image    *metadata.Image
	Settings *config.Values // with the image's dynamic broker settings applied
}

// TopicSettings returns the settings in force for a topic.
func (v *View) TopicSettings(topic string) *config.ResourceValues {
	return v.Settings.Topic(v.Image.Configs(metadata.TopicResource(topic)))
}

// GroupSettings returns the settings in force for a group, which need not exist.
func (v *View) GroupSettings(group string) *config.ResourceValues {
	return v.Settings.Group(v.Image.Configs(metadata.Resource{Type: kmsg.ConfigResourceTypeGroupConfig, Name: group}))
}

// Backend is all that a broker serves its connections with. Handlers see its Services. The rest
// reaches them only as it applies to their client: as a principal, a quota, an address book.
type Backend struct {
	Services

	// Security holds each listener's, by name. Authorizer is nil without ACLs.
	Security     map[string]*auth.Listener
	Authorizer   *auth.Authorizer
	Quotas       *auth.Quotas
	RequestTimes *RequestTimes
	Faults       *fault.Set // nil when they are off

	// SharesInterfaces reports whether a broker's listener is bound to every
	// address of this machine with none advertised. A client is then told the
	// address by which it reached us, since that one is known to work.
	SharesInterfaces func(brokerID int32, listener string) bool
	// AddressFor gives that address, or the published one of a container.
	AddressFor func(client server.Peer, brokerID, port int32) (string, int32)
	// Prepared is closed once the declared topics have their first records. Nil
	// means that none are declared.
	Prepared <-chan struct{}
	// IsInside marks the backend that serves this process's own console. No quota
	// holds its clients back, and of what they do only their writes are counted.
	IsInside bool
	// BypassesACLs marks an inside backend whose broker has an Authorizer, so that it can still manage ACLs.
	BypassesACLs bool
}

// Services are the parts of a broker that handlers call.
type Services struct {
	NodeID int32
	Logger *zap.Logger
	Clock  *clock.Wall
	// View returns the latest view. Replicas and coordinators have already
	// taken on the roles that it shows.
	View func() *View
	// Controller sends a request to the active controller, and returns once View
	// shows its effect.
	Controller func(context.Context, kmsg.Request) (kmsg.Response, error)
	// EnsureInternalTopic creates a coordinator's topic unless it exists.
	EnsureInternalTopic func(ctx context.Context, name string) error
	NextProducerID      func(context.Context) (int64, error)
	// Report examines this node's health. It returns nil if the context ends first.
	Report func(context.Context) *health.Report

	Tokens    controller.TokenOptions
	Limits    Limits
	Meter     *meter.Broker
	Telemetry *telemetry.Service

	Replicas     *replica.Manager
	Fetches      *fetch.Service
	Groups       *group.Service
	Transactions *txn.Service
	Shares       *delivery.Service
	ShareStates  *share.Service
}

// partition returns this broker's replica of a partition. topic may be nil.
func (s *Services) partition(topic *metadata.Topic, index int32) (*replica.Partition, error) {
	if topic.Partition(index) == nil {
		return nil, kerr.UnknownTopicOrPartition
	}
	return s.Replicas.Partition(protocol.PartitionID{Topic: topic.ID, Partition: index})
}
