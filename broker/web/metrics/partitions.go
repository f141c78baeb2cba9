package metrics

import (
	"strings"

	"github.com/klamm-io/klamm/broker/health"
)

func (s *scrape) cluster() {
	image := s.View.Image
	brokers := map[string]int64{"active": 0, "stopping": 0, "fenced": 0}
	for _, broker := range image.Brokers() {
		switch {
		case broker.Fenced:
			brokers["fenced"]++
		case broker.ShuttingDown:
			brokers["stopping"]++
		default:
			brokers["active"]++
		}
	}
	if s.isCurrent() {
		for state, count := range brokers {
			s.gauge(clusterBrokers, count, state)
		}
	}
	s.gauge(clusterTopics, int64(image.TopicCount()))
	s.gauge(clusterPartitions, int64(image.PartitionCount()))
	s.trouble(clusterOfflinePartitions, int64(s.verdict.Count(health.Offline)))
	s.gauge(clusterLevel, int64(image.Level()))
}

func (s *scrape) replication() {
	image := s.View.Image
	var led, short, belowMinimum, offline int64
	for _, topic := range s.facts.Topics {
		for i := range topic.Partitions {
			if p := &topic.Partitions[i]; p.Leader == s.NodeID {
				led++
				short += oneIf(p.Has(health.UnderReplicated, len(s.facts.Brokers)))
				belowMinimum += oneIf(p.Has(health.UnderMinISR, len(s.facts.Brokers)))
			}
		}
	}
	if own := image.Broker(s.NodeID); own != nil {
		offline = int64(len(own.Offline))
	}
	s.gauge(replicas, int64(image.Load(s.NodeID).Replicas))
	s.gauge(offlineReplicas, offline)
	s.gauge(leaderPartitions, led)
	s.trouble(underReplicated, short)
	s.trouble(underMinISR, belowMinimum)
	s.counter(isrShrinks, s.Meter.ISRShrinks.Load())
	s.counter(isrExpands, s.Meter.ISRExpands.Load())
	s.counter(leaderChanges, s.Meter.LeadershipsGained.Load())
}

func (s *scrape) logs() {
	sizes := map[subject]int64{}
	for _, dir := range s.Replicas.DescribeDirs() {
		path := strings.ToValidUTF8(dir.Path, "\uFFFD")
		if dir.Err != nil {
			s.gauge(logDirOffline, 1, path)
			continue
		}
		s.gauge(logDirOffline, 0, path)
		if dir.TotalBytes >= 0 {
			s.gauge(logDirCapacity, dir.TotalBytes, path)
			s.gauge(logDirUsable, dir.UsableBytes, path)
		}
		for _, partition := range dir.Partitions {
			if !partition.IsFuture {
				sizes[subject{topic: partition.Topic}] += partition.Bytes
			}
		}
	}
	for of, bytes := range keepLargest(sizes) {
		s.gauge(logSize, bytes, of.topic)
	}
}
