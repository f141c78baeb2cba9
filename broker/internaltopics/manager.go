// Package internaltopics joins the coordinators to the topics that hold their state:
// __consumer_offsets, __transaction_state and __share_group_state.
//
// As in Kafka, such a topic is created when it is first needed (Manager.Ensure), and the
// leader of each partition coordinates the keys that hash to it (Manager.Apply). Unlike in
// Kafka, the topics gain replicas when the cluster grows (replicaAdder).
//
// It is not offered to other programs.
package internaltopics

import (
	"context"
	"fmt"
	"slices"
	"sync/atomic"
	"time"

	"go.uber.org/zap"

	"github.com/klamm-io/klamm/broker/admin"
	"github.com/klamm-io/klamm/broker/api"
	"github.com/klamm-io/klamm/broker/config"
	"github.com/klamm-io/klamm/coordinator"
	"github.com/klamm-io/klamm/protocol"
	"github.com/klamm-io/klamm/replica"
	"github.com/klamm-io/klamm/replica/metadata"
)

// creationWarningInterval spaces the warnings about one topic, for which clients ask without pause.
const creationWarningInterval = 30 * time.Second

// Options describe one broker.
type Options struct {
	NodeID   int32
	Settings *config.Values
	View     func() *api.View
	Admin    admin.Client
	// FitReplicas asks the active controller.
	FitReplicas func(context.Context, metadata.ReplicaFitRecord) error
	Replicas    *replica.Manager
	Logger      *zap.Logger
}

// Manager looks after one broker's internal topics.
type Manager struct {
	options Options
	topics  []*topic // fixed before the first metadata arrives
	adder   replicaAdder
}

// topic is a coordinator and the topic in which it lives.
type topic struct {
	Definition
	shards   coordinator.Shards
	warnedAt atomic.Pointer[time.Time]
}

// New returns a Manager without topics. Call Add for each, and then Start.
func New(options Options) *Manager { return &Manager{options: options} }

// Add gives a topic its coordinator.
func (m *Manager) Add(definition Definition, shards coordinator.Shards) {
	m.topics = append(m.topics, &topic{Definition: definition, shards: shards})
}

// Start must come before the first metadata.
func (m *Manager) Start() { m.adder.start(m.options, m.topics) }

// Close undoes Start. The coordinators are not the Manager's to close.
func (m *Manager) Close() { m.adder.stop() }

// Published is called once View shows a change.
func (m *Manager) Published(metadata.Change) { m.adder.changed.Notify() }

// Ensure creates a topic unless it exists. It does not wait for brokers that are down.
// They get their replicas like any other, and the minimum ISR guards the writes meanwhile.
func (m *Manager) Ensure(ctx context.Context, name string) error {
	at := slices.IndexFunc(m.topics, func(t *topic) bool { return t.name == name })
	if at < 0 {
		return fmt.Errorf("no coordinator uses %s", name)
	}
	o, t := &m.options, m.topics[at]
	if o.View().Image.Topic(name) != nil {
		return nil
	}
	err := o.Admin.CatchUp(ctx) // so that brokers which are just joining count
	if err == nil {
		err = o.Admin.EnsureTopic(ctx, t.fitted(o.Settings, o.View().Image))
	}
	if err != nil && t.mayWarn() {
		o.Logger.Warn("cannot create an internal topic, so the groups or transactions that need it wait",
			zap.String("topic", name), zap.String("cause", creationFailure(ctx, err)))
	}
	return err
}

func (t *topic) mayWarn() bool {
	last := t.warnedAt.Load()
	isDue := last == nil || time.Since(*last) >= creationWarningInterval
	return isDue && t.warnedAt.CompareAndSwap(last, new(time.Now()))
}

func creationFailure(ctx context.Context, err error) string {
	if ctx.Err() != nil {
		return "no controller answered in time"
	}
	return *protocol.Message(err)
}
