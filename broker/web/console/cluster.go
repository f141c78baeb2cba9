package console

import (
	"context"
	"errors"
	"net"
	"net/http"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/broker/health"
	"github.com/klamm-io/klamm/broker/meter"
	"github.com/klamm-io/klamm/broker/tools"
	"github.com/klamm-io/klamm/broker/tools/doctor"
	"github.com/klamm-io/klamm/replica/metadata"
)

type clusterView struct {
	tools.ClusterSummary
	Brokers []brokerView `json:"brokers"`
	// Quorum puts that of Health into words.
	Quorum string `json:"quorum"`
}

// brokerView adds what Kafka's protocol does not tell: the brokers that are away,
// and the addresses of every listener.
type brokerView struct {
	tools.Broker
	Listeners []string `json:"listeners"`
}

func (c *console) describeCluster(ctx context.Context, client *kgo.Client, _ *http.Request) (any, error) {
	summary, err := tools.Cluster(ctx, client)
	if err != nil {
		return nil, err
	}
	view := clusterView{ClusterSummary: summary, Quorum: summary.Health.Quorum.String()}
	if c.Cluster == nil {
		for _, offered := range summary.Brokers {
			view.Brokers = append(view.Brokers, brokerView{offered, []string{offered.Address}})
		}
		return view, nil
	}
	nodes := c.Cluster.Nodes()
	if len(nodes) == 0 {
		return nil, errors.New("no broker is running in this process")
	}
	image := nodes[0].Gauges().View.Image
	for _, registered := range image.Brokers() {
		broker := newBrokerView(registered, image.Load(registered.ID))
		for _, offered := range summary.Brokers {
			if offered.ID == registered.ID {
				broker.Broker = offered
			}
		}
		if broker.State == tools.BrokerUp && registered.ShuttingDown {
			broker.State = brokerStopping
		}
		view.Brokers = append(view.Brokers, broker)
	}
	return view, nil
}

const (
	brokerDown     tools.BrokerState = "down"
	brokerStopping tools.BrokerState = "stopping"
)

// newBrokerView describes a broker that is not offered to clients.
func newBrokerView(b *metadata.Broker, load metadata.Load) brokerView {
	view := brokerView{Broker: tools.Broker{ID: b.ID, Rack: b.Rack, Replicas: load.Replicas, Bytes: tools.Unknown, State: brokerDown}}
	for _, e := range b.Endpoints {
		view.Listeners = append(view.Listeners, e.Listener+"://"+net.JoinHostPort(e.Host, strconv.Itoa(int(e.Port))))
	}
	return view
}

type quorumView struct {
	health.Quorum
	Summary       string `json:"summary"`
	HasController bool   `json:"has_controller"`
}

func describeQuorum(ctx context.Context, client *kgo.Client, _ *http.Request) (any, error) {
	judged, err := tools.JudgeHealth(ctx, client)
	return quorumView{judged.Quorum, judged.Quorum.String(), judged.Quorum.Contact == health.InContact}, err
}

// trafficTimeout keeps a silent broker from stopping the chart of the others.
const trafficTimeout = time.Second

type brokerTraffic struct {
	Broker          int32  `json:"broker"`
	TimeMillis      int64  `json:"time_ms"`
	ProducedRecords uint64 `json:"produced_records"`
	ProducedBytes   uint64 `json:"produced_bytes"`
	FetchedBytes    uint64 `json:"fetched_bytes"`
}

// measureTraffic returns the totals of the brokers that answer. The page turns them into rates.
func measureTraffic(ctx context.Context, client *kgo.Client, _ *http.Request) (any, error) {
	cluster, err := (&kmsg.MetadataRequest{Topics: []kmsg.MetadataRequestTopic{}}).RequestWith(ctx, client)
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, trafficTimeout)
	defer cancel()
	answers := make([]*brokerTraffic, len(cluster.Brokers))
	var asking sync.WaitGroup
	for i, broker := range cluster.Brokers {
		asking.Go(func() { answers[i] = askTraffic(ctx, client, broker.NodeID) })
	}
	asking.Wait()
	return slices.DeleteFunc(answers, func(t *brokerTraffic) bool { return t == nil }), nil
}

func askTraffic(ctx context.Context, client *kgo.Client, broker int32) *brokerTraffic {
	response, err := meter.TotalsRequest().RequestWith(ctx, client.Broker(int(broker)))
	if err != nil {
		return nil
	}
	totals, found := meter.TotalsIn(response)
	if !found {
		return nil
	}
	return &brokerTraffic{broker, time.Now().UnixMilli(), totals.ProducedRecords, totals.ProducedBytes, totals.FetchedBytes}
}

func examine(ctx context.Context, client *kgo.Client, _ *http.Request) (any, error) {
	return doctor.Examine(ctx, client, doctor.Options{Watch: doctor.DefaultWatch})
}
