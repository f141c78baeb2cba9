// Package probe examines a running node: whether it reaches a controller, whether its
// disks take writes, and whether the partitions that it leads commit. It only finds the
// facts. Package health judges them, and stays apart so that clients can import it alone.
//
// It is not offered to other programs.
package probe

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/klamm-io/klamm/broker/admin"
	"github.com/klamm-io/klamm/broker/api"
	"github.com/klamm-io/klamm/broker/health"
	"github.com/klamm-io/klamm/protocol"
	"github.com/klamm-io/klamm/protocol/wait"
	"github.com/klamm-io/klamm/replica"
	"github.com/klamm-io/klamm/replica/control"
)

const (
	// reportPatience is how long the controller may take to answer, and a waiting write
	// to be committed, before a report holds it against them. An election fits in it.
	reportPatience = 3 * time.Second
	// maxClientReports bounds the questions that clients can have a node put to the controller at once.
	maxClientReports = 32
)

// Probe is the parts of a node that it looks at. It keeps nothing between examinations.
type Probe struct {
	NodeID   int32
	View     func() *api.View
	Plane    func() *control.Plane
	Admin    admin.Client
	Replicas *replica.Manager // nil unless the node is a broker
}

func (p Probe) isBroker() bool { return p.Replicas != nil }

// Report examines the node. That takes a round trip if all is well, and otherwise
// reportPatience. If ctx ends first, the report is not to be believed.
func (p Probe) Report(ctx context.Context) *health.Report {
	ctx, cancel := context.WithTimeout(ctx, reportPatience)
	defer cancel()
	report := &health.Report{NodeID: p.NodeID}
	var asking sync.WaitGroup
	asking.Go(func() { report.Quorum = p.quorum(ctx) })
	if p.isBroker() {
		unwritable := p.reportStorage(report)
		report.Stalled = p.findStalls(ctx, unwritable)
	}
	asking.Wait()
	image := p.View().Image
	report.MetadataIndex, report.Replicas = image.Index(), image.Load(p.NodeID).Replicas
	return report
}

// ForClients returns Report for a broker's handlers. Its result is nil if ctx ends first.
func (p Probe) ForClients() func(context.Context) *health.Report {
	inFlight := make(chan struct{}, maxClientReports)
	return func(ctx context.Context) *health.Report {
		select {
		case inFlight <- struct{}{}:
			defer func() { <-inFlight }()
		case <-ctx.Done():
			return nil
		}
		if report := p.Report(ctx); ctx.Err() == nil {
			return report
		}
		return nil
	}
}

func (p Probe) quorum(ctx context.Context) health.Quorum {
	reach, isConfirmed := p.Plane().ConfirmController(ctx)
	quorum := health.Quorum{
		Contact: health.OutOfContact, Leader: health.NoNode, Voters: reach.Voters, InReach: reach.InReach,
	}
	if isConfirmed {
		quorum.Contact, quorum.Leader = health.InContact, reach.LeaderID
	}
	return quorum
}

// reportStorage notes what refuses writes, and returns those replicas.
func (p Probe) reportStorage(report *health.Report) []protocol.PartitionID {
	for _, refusal := range p.Replicas.DirRefusals() {
		if refusal != nil {
			report.Refusals = append(report.Refusals, *protocol.Message(refusal))
		}
	}
	image, unwritable := p.View().Image, p.Replicas.Unwritable()
	report.Unwritable = health.Partitions{}
	for _, id := range unwritable {
		if topic := image.TopicByID(id.Topic); topic != nil {
			report.Unwritable[topic.Name] = append(report.Unwritable[topic.Name], id.Partition)
		}
	}
	return unwritable
}

// Facts returns the cluster as this node's metadata and its own report show it.
func (p Probe) Facts(report *health.Report) *health.Cluster {
	view := p.View()
	facts := &health.Cluster{Quorum: report.Quorum}
	for _, b := range view.Image.Brokers() {
		facts.Brokers = append(facts.Brokers,
			health.Broker{ID: b.ID, IsOffered: !b.Fenced, Replicas: view.Image.Load(b.ID).Replicas})
	}
	for topic := range view.Image.Topics() {
		minISR := api.MinISRSetting(view.TopicSettings(topic.Name))
		partitions := make([]health.Partition, len(topic.Partitions))
		for i, state := range topic.Partitions {
			partitions[i] = health.Partition{
				Leader: state.Leader, Replicas: state.Replicas, ISR: state.ISR,
				Adding: state.Adding, Removing: state.Removing, MinISR: state.MinISR(minISR),
			}
		}
		facts.Topics = append(facts.Topics, health.Topic{Name: topic.Name, Partitions: partitions})
	}
	facts.Hear(report)
	return facts
}

// Ready fails unless the node serves, and also for the conditions that are its own. Those of
// partitions do not count: they would take the very brokers that still work out of service.
func (p Probe) Ready(ctx context.Context) error {
	id := p.NodeID
	if err := p.Plane().Err(); err != nil {
		return err
	}
	if quorum := p.quorum(ctx); quorum.Contact != health.InContact {
		return fmt.Errorf("%s: node %d cannot reach a controller: %s", health.NoQuorum, id, quorum)
	}
	if p.isBroker() {
		if refusals := p.Replicas.DirRefusals(); !slices.Contains(refusals, nil) {
			return fmt.Errorf("%s: broker %d can write nothing: %w",
				health.StorageRefusing, id, errors.Join(refusals...))
		}
	}
	return p.serving(ctx)
}

// AwaitServing returns once the node reaches its controller and, as a broker, is offered to clients.
func (p Probe) AwaitServing(ctx context.Context) error {
	return wait.Poll(ctx, func() (bool, error) {
		err := p.serving(ctx)
		if err != nil {
			p.Plane().Heartbeat() // only a heartbeat unfences it
		}
		return err == nil, err
	})
}

func (p Probe) serving(ctx context.Context) error {
	id := p.NodeID
	if err := p.Plane().Err(); err != nil {
		return err
	}
	if err := p.Admin.CatchUp(ctx); err != nil {
		return fmt.Errorf("node %d cannot reach a controller: %w", id, err)
	}
	if self := p.View().Image.Broker(id); p.isBroker() && (self == nil || !self.IsActive()) {
		return fmt.Errorf("broker %d is fenced or shutting down", id)
	}
	return nil
}
