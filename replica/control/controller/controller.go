// Package controller makes the cluster's decisions: which brokers are alive,
// where partitions live, and who leads them. It has no goroutine, clock or
// socket. Each method takes the latest committed image and the time, and
// returns records to commit as one entry, with the reply to send afterwards.
// The caller runs one decision at a time: decide, commit, apply, reply.
//
// It is the logic of Kafka's QuorumController and its control managers. Start with
// registration.go for brokers and election.go for partitions. Handle lists the requests.
//
// It is not offered to other programs.
package controller

import (
	"cmp"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
	"go.uber.org/zap"

	"github.com/klamm-io/klamm/protocol"
	"github.com/klamm-io/klamm/protocol/rate"
	"github.com/klamm-io/klamm/replica/metadata"
)

// Policy answers the questions that depend on the meaning of settings.
type Policy interface {
	DefaultPartitions() int32
	// DefaultReplicas returns zero to leave it to the cluster's size.
	DefaultReplicas() int16

	// ValidateConfigs checks the whole set that a resource would have.
	ValidateConfigs(r metadata.Resource, configs map[string]string) error
	IsListConfig(r metadata.Resource, name string) bool
	// ListConfigDefault returns the list that appending to an unset setting starts from.
	ListConfigDefault(image *metadata.Image, r metadata.Resource, name string) string

	// MinISR returns a topic's min.insync.replicas, or metadata.DefaultMinISR. Where
	// the image has none, the one that a partition's leader registered with comes first.
	MinISR(image *metadata.Image, topic string) int
	UncleanElection(image *metadata.Image, topic string) bool
}

// Options configure a Controller. Only Policy is required.
type Options struct {
	Policy Policy
	Logger *zap.Logger // told of fencing, and of elections that may markLost records

	// SessionTimeout is how long a broker may be silent before it is fenced.
	// With zero, silence never fences.
	SessionTimeout time.Duration

	// LeaderRebalanceInterval is how often leadership returns to preferred
	// replicas. With zero it does so only on request.
	LeaderRebalanceInterval time.Duration

	Tokens TokenOptions

	// MutationBurst is how far a client may get ahead of its controller_mutation_rate. Zero means Kafka's default.
	MutationBurst time.Duration

	DisableTopicDeletion bool
	MaxPartitions        int    // of the whole cluster; zero means one million
	Seed                 uint64 // breaks ties in placement
}

const defaultMaxPartitions = 1_000_000

// Controller holds the soft state of one Raft leadership, all of which is
// rebuilt from heartbeats and the image. It is not safe for concurrent use.
type Controller struct {
	options Options

	started       bool
	sessions      map[int32]*session
	nextRebalance time.Time
	watchlist     watchlist
	tokenSecrets  tokenSecrets
	mutations     rate.Meters[metadata.QuotaEntity]
}

// New returns a controller that has heard from nobody yet.
func New(options Options) *Controller {
	options.Logger = cmp.Or(options.Logger, zap.NewNop())
	options.MaxPartitions = cmp.Or(options.MaxPartitions, defaultMaxPartitions)
	return &Controller{options: options, sessions: map[int32]*session{}, watchlist: newWatchlist()}
}

// Handle decides one of Kafka's requests to the controller. A refusal is part of
// the response; the error is only for a request of another kind.
func (c *Controller) Handle(
	image *metadata.Image, now time.Time, req kmsg.Request,
) ([]metadata.Record, kmsg.Response, error) {
	d := c.begin(image, now)
	var resp kmsg.Response
	switch req := req.(type) {
	case *kmsg.CreateTopicsRequest:
		resp = d.createTopics(req)
	case *kmsg.DeleteTopicsRequest:
		resp = d.deleteTopics(req)
	case *kmsg.CreatePartitionsRequest:
		resp = d.createPartitions(req)
	case *kmsg.AlterConfigsRequest:
		resp = d.alterConfigs(req)
	case *kmsg.IncrementalAlterConfigsRequest:
		resp = d.incrementalAlterConfigs(req)
	case *kmsg.AlterPartitionRequest:
		resp = d.alterPartitions(req)
	case *kmsg.AllocateProducerIDsRequest:
		resp = d.allocateProducerIDs(req)
	case *kmsg.ElectLeadersRequest:
		resp = d.electLeaders(req)
	case *kmsg.AlterPartitionAssignmentsRequest:
		resp = d.alterAssignments(req)
	case *kmsg.ListPartitionReassignmentsRequest:
		resp = d.listReassignments(req)
	case *kmsg.UnregisterBrokerRequest:
		resp = d.unregisterBroker(req)
	case *kmsg.CreateACLsRequest:
		resp = d.createACLs(req)
	case *kmsg.DeleteACLsRequest:
		resp = d.deleteACLs(req)
	case *kmsg.AlterUserSCRAMCredentialsRequest:
		resp = d.alterCredentials(req)
	case *kmsg.AlterClientQuotasRequest:
		resp = d.alterQuotas(req)
	case *kmsg.EnvelopeRequest:
		resp = d.handleEnvelope(req)
	default:
		return nil, nil, protocol.Errorf(kerr.InvalidRequest,
			"the controller does not handle %s", kmsg.NameForKey(req.Key()))
	}
	resp.SetVersion(req.GetVersion())
	return d.finish(), resp, nil
}

// Tick fences silent brokers and returns leadership to preferred replicas.
func (c *Controller) Tick(image *metadata.Image, now time.Time) []metadata.Record {
	d := c.begin(image, now)
	d.expireSessions()
	if c.wantsRebalance() && !now.Before(c.nextRebalance) {
		d.rebalanceLeaders()
	}
	return d.finish()
}

// NextTick returns when Tick is next due, which may be in the past, or the zero
// time if nothing is. Any decision may change the answer.
func (c *Controller) NextTick(image *metadata.Image) time.Time {
	if !c.started {
		return time.Unix(0, 0)
	}
	c.watchlist.follow(image)
	var next time.Time
	if c.wantsRebalance() {
		next = c.nextRebalance
	}
	for _, s := range c.sessions {
		if !s.deadline.IsZero() && (next.IsZero() || s.deadline.Before(next)) {
			next = s.deadline
		}
	}
	return next
}
