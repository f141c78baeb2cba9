package inspect

import (
	"context"
	"net"
	"strconv"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
)

// ClusterSummary is a cluster's brokers and totals. Internal topics are counted too.
type ClusterSummary struct {
	ID              string   `json:"id"`
	Brokers         []Broker `json:"brokers"`
	Topics          int      `json:"topics"`
	Partitions      int      `json:"partitions"`
	UnderReplicated int      `json:"under_replicated_partitions"`
	Offline         int      `json:"offline_partitions"`
}

// Broker is a live broker, with how many partitions it leads and holds.
type Broker struct {
	ID       int32  `json:"id"`
	Address  string `json:"address"`
	Rack     string `json:"rack"`
	Leaders  int    `json:"leaders"`
	Replicas int    `json:"replicas"`
	Bytes    int64  `json:"bytes"`
}

// Cluster summarizes the cluster.
func Cluster(ctx context.Context, client *kgo.Client) (ClusterSummary, error) {
	reply, err := allMetadata(ctx, client)
	if err != nil {
		return ClusterSummary{}, err
	}
	summary := ClusterSummary{ID: text(reply.ClusterID), Brokers: []Broker{}, Topics: len(reply.Topics)}
	leaders, replicas := map[int32]int{}, map[int32]int{}
	for _, t := range reply.Topics {
		summary.Partitions += len(t.Partitions)
		for _, p := range t.Partitions {
			leaders[p.Leader]++
			for _, id := range p.Replicas {
				replicas[id]++
			}
			if len(p.ISR) < len(p.Replicas) {
				summary.UnderReplicated++
			}
		}
	}
	summary.Offline = leaders[noLeader]
	dirs, _ := kadm.NewClient(client).DescribeAllLogDirs(ctx, nil) // Sizes need a right that many users lack.
	for _, b := range reply.Brokers {
		broker := Broker{
			ID: b.NodeID, Address: net.JoinHostPort(b.Host, strconv.Itoa(int(b.Port))), Rack: text(b.Rack),
			Leaders: leaders[b.NodeID], Replicas: replicas[b.NodeID], Bytes: Unknown,
		}
		if len(dirs[b.NodeID]) > 0 {
			broker.Bytes = dirs[b.NodeID].Size()
		}
		summary.Brokers = append(summary.Brokers, broker)
	}
	return summary, context.Cause(ctx)
}
