package node

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/klamm-io/klamm/broker/api"
	"github.com/klamm-io/klamm/broker/config"
	"github.com/klamm-io/klamm/broker/health"
	"github.com/klamm-io/klamm/protocol"
)

const (
	// reportPatience is how long the controller may take to answer, and a waiting write
	// to be committed, before a report holds it against them. An election fits in it.
	reportPatience = 3 * time.Second
	// maxClientReports bounds the questions that clients can have a node put to the controller at once.
	maxClientReports = 32
)

// Report examines the node. That takes a round trip if all is well, and otherwise
// reportPatience. If ctx ends first, the report is not to be believed.
func (n *Node) Report(ctx context.Context) *health.Report {
	ctx, cancel := context.WithTimeout(ctx, reportPatience)
	defer cancel()
	report := &health.Report{NodeID: n.id}
	var asking sync.WaitGroup
	asking.Go(func() { report.Quorum = n.quorum(ctx) })
	if n.isBroker {
		unwritable := n.reportStorage(report)
		report.Stalled = n.findStalls(ctx, unwritable)
	}
	asking.Wait()
	image := n.image()
	report.MetadataIndex, report.Replicas = image.Index(), image.Load(n.id).Replicas
	return report
}

// clientReports returns Report for the handlers. Its result is nil if ctx ends first.
func (n *Node) clientReports() func(context.Context) *health.Report {
	inFlight := make(chan struct{}, maxClientReports)
	return func(ctx context.Context) *health.Report {
		select {
		case inFlight <- struct{}{}:
			defer func() { <-inFlight }()
		case <-ctx.Done():
			return nil
		}
		if report := n.Report(ctx); ctx.Err() == nil {
			return report
		}
		return nil
	}
}

func (n *Node) quorum(ctx context.Context) health.Quorum {
	reach, isConfirmed := n.plane.ConfirmController(ctx)
	quorum := health.Quorum{Contact: health.OutOfContact, Leader: health.NoNode, Voters: reach.Voters, InReach: reach.InReach}
	if isConfirmed {
		quorum.Contact, quorum.Leader = health.InContact, reach.LeaderID
	}
	return quorum
}

// reportStorage notes what refuses writes, and returns those replicas.
func (n *Node) reportStorage(report *health.Report) []protocol.PartitionID {
	for _, refusal := range n.replicas.DirRefusals() {
		if refusal != nil {
			report.Refusals = append(report.Refusals, *protocol.Message(refusal))
		}
	}
	image, unwritable := n.image(), n.replicas.Unwritable()
	report.Unwritable = health.Partitions{}
	for _, id := range unwritable {
		if topic := image.TopicByID(id.Topic); topic != nil {
			report.Unwritable[topic.Name] = append(report.Unwritable[topic.Name], id.Partition)
		}
	}
	return unwritable
}

// Facts returns the cluster as this node's metadata and its own report show it.
func (n *Node) Facts(report *health.Report) *health.Cluster {
	view := n.view.Load()
	facts := &health.Cluster{Quorum: report.Quorum}
	for _, b := range view.Image.Brokers() {
		facts.Brokers = append(facts.Brokers, health.Broker{ID: b.ID, IsOffered: !b.Fenced, Replicas: view.Image.Load(b.ID).Replicas})
	}
	for topic := range view.Image.Topics() {
		minISR := api.MinISRSetting(view.TopicSettings(topic.Name))
		partitions := make([]health.Partition, len(topic.Partitions))
		for i, p := range topic.Partitions {
			partitions[i] = health.Partition{
				Leader: p.Leader, Replicas: p.Replicas, ISR: p.ISR, Adding: p.Adding, Removing: p.Removing, MinISR: p.MinISR(minISR),
			}
		}
		facts.Topics = append(facts.Topics, health.Topic{Name: topic.Name, Partitions: partitions})
	}
	facts.Hear(report)
	return facts
}

// Ready is Serving, and also fails for the conditions that are this node's own. Those of
// partitions do not count: they would take the very brokers that still work out of service.
func (n *Node) Ready(ctx context.Context) error {
	if err := n.Err(); err != nil {
		return err
	}
	if quorum := n.quorum(ctx); quorum.Contact != health.InContact {
		return fmt.Errorf("%s: node %d cannot reach a controller: %s", health.NoQuorum, n.id, quorum)
	}
	if n.isBroker {
		if refusals := n.replicas.DirRefusals(); !slices.Contains(refusals, nil) {
			return fmt.Errorf("%s: broker %d can write nothing: %w", health.StorageRefusing, n.id, errors.Join(refusals...))
		}
	}
	return n.Serving(ctx)
}

// Serving returns nil if the node reaches its controller and, as a broker, is
// offered to clients.
func (n *Node) Serving(ctx context.Context) error {
	if err := n.Err(); err != nil {
		return err
	}
	if err := n.CatchUp(ctx); err != nil {
		return fmt.Errorf("node %d cannot reach a controller: %w", n.id, err)
	}
	if self := n.image().Broker(n.id); n.isBroker && (self == nil || !self.IsActive()) {
		return fmt.Errorf("broker %d is fenced or shutting down", n.id)
	}
	return nil
}

// HasTopic reports whether a topic exists. A node that is only a controller knows too.
func (n *Node) HasTopic(name string) bool { return n.image().Topic(name) != nil }

// IsLoopbackOnly reports whether only this machine can reach the listeners that
// carry Kafka's protocol.
func IsLoopbackOnly(settings *config.Values, inProcess bool) bool {
	for _, l := range settings.Listeners() {
		isInMemory := inProcess && settings.IsControllerListener(l.Name)
		if !isInMemory && !isLoopback(l.Host) {
			return false
		}
	}
	return true
}
