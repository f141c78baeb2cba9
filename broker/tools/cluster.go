package tools

import (
	"context"
	"net"
	"strconv"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/broker/health"
)

// ClusterSummary is a cluster's brokers, totals and health. Internal topics are counted too.
type ClusterSummary struct {
	ID         string   `json:"id"`
	Brokers    []Broker `json:"brokers"`
	Topics     int      `json:"topics"`
	Partitions int      `json:"partitions"`
	// Without a controller nothing is marked as under-replicated or offline any more. These
	// two then give what was marked before, or Unknown if nothing was.
	UnderReplicated int `json:"under_replicated_partitions"`
	Offline         int `json:"offline_partitions"`
	// States counts the partitions in each state.
	States map[health.State]int `json:"partition_states"`
	Health Health               `json:"health"`
}

// Broker is one that is offered to clients, with how many partitions it leads and holds.
type Broker struct {
	ID       int32       `json:"id"`
	Address  string      `json:"address"`
	Rack     string      `json:"rack"`
	Leaders  int         `json:"leaders"`
	Replicas int         `json:"replicas"`
	Bytes    int64       `json:"bytes"`
	State    BrokerState `json:"state"`
}

// BrokerState is how a broker answers.
type BrokerState string

// The states of a broker that is offered to clients.
const (
	BrokerUp           BrokerState = "up"
	BrokerSilent       BrokerState = "no answer"
	BrokerOutOfContact BrokerState = "no controller"
	BrokerRefusing     BrokerState = "refuses writes"
)

// Cluster summarizes the cluster.
func Cluster(ctx context.Context, client *kgo.Client) (ClusterSummary, error) {
	l, err := lookClosely(ctx, client, nil)
	if err != nil {
		return ClusterSummary{}, err
	}
	summary := ClusterSummary{
		ID: text(l.reply.ClusterID), Brokers: l.describeBrokers(ctx), Topics: len(l.reply.Topics),
		States: map[health.State]int{}, Health: l.judge(),
	}
	for _, t := range l.facts.Topics {
		summary.Partitions += len(t.Partitions)
		for i := range t.Partitions {
			summary.States[t.Partitions[i].State()]++
			if len(t.Partitions[i].OutOfSync()) > 0 {
				summary.UnderReplicated++
			}
		}
	}
	summary.Offline = summary.Health.Verdict.Count(health.Offline)
	for _, count := range []*int{&summary.UnderReplicated, &summary.Offline} {
		if *count == 0 && l.quorum.Contact == health.OutOfContact {
			*count = Unknown
		}
	}
	return summary, context.Cause(ctx)
}

func (l *look) describeBrokers(ctx context.Context) []Broker {
	leaders, replicas := countLoads(l.reply.Topics)
	dirs := l.logDirs(ctx, l.reply.Brokers, nil)
	states := map[int32]BrokerState{}
	for _, b := range l.facts.Brokers {
		states[b.ID] = stateOf(b)
	}
	brokers := []Broker{}
	for _, b := range l.reply.Brokers {
		broker := Broker{
			ID: b.NodeID, Address: addressOf(b), Rack: text(b.Rack),
			Leaders: leaders[b.NodeID], Replicas: replicas[b.NodeID], Bytes: Unknown, State: states[b.NodeID],
		}
		// A directory that has failed does not tell what it holds.
		if own := dirs[b.NodeID]; len(own) > 0 && own.Error() == nil {
			broker.Bytes = own.Size()
		}
		brokers = append(brokers, broker)
	}
	return brokers
}

func addressOf(b kmsg.MetadataResponseBroker) string {
	return net.JoinHostPort(b.Host, strconv.Itoa(int(b.Port)))
}

func stateOf(b health.Broker) BrokerState {
	switch {
	case b.IsSilent:
		return BrokerSilent
	case b.Contact == health.OutOfContact:
		return BrokerOutOfContact
	case len(b.Refusals) > 0:
		return BrokerRefusing
	}
	return BrokerUp
}
