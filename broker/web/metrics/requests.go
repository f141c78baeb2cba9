package metrics

import (
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/broker/meter"
)

func (s *scrape) requests() {
	s.gauge(connections, int64(s.Connections))
	s.counter(refusedConnections, s.RefusedConnections)
	for key, api := range s.Meter.Requests.All() {
		name := kmsg.NameForKey(key)
		s.counter(requestsTotal, s.latencies(name, api), name)
		s.counter(requestBytes, api.RequestBytes.Load(), name)
		s.counter(responseBytes, api.AnswerBytes.Load(), name)
		byName := map[string]uint64{} // codes that kerr does not know share a name
		for code, count := range api.Errors() {
			byName[kerr.TypedErrorForCode(code).Message] += count
		}
		for errorName, count := range byName {
			s.counter(requestErrors, count, name, errorName)
		}
	}
}

// latencies reads each bucket once, so that the count that it returns fits them.
func (s *scrape) latencies(name string, api *meter.API) (count uint64) {
	buckets := make(map[float64]uint64, len(meter.LatencyBounds))
	for i, bound := range meter.LatencyBounds {
		count += api.Latencies[i].Load()
		buckets[bound.Seconds()] = count
	}
	count += api.Latencies[len(meter.LatencyBounds)].Load()
	seconds := float64(api.Nanoseconds.Load()) / float64(time.Second)
	s.out <- prometheus.MustNewConstHistogram(s.descriptions[requestDuration], count, seconds, buckets, s.node, name)
	return count
}

func (s *scrape) traffic() {
	traffic := &s.Meter.Traffic
	s.counter(replicatedBytes, traffic.ReplicatedBytes.Load())
	s.topicTraffic(other, &traffic.Other)
	for id, counts := range traffic.Topics() {
		if topic := s.View.Image.TopicByID(id); topic != nil {
			s.topicTraffic(topic.Name, counts)
		}
	}
}

func (s *scrape) topicTraffic(topic string, counts *meter.Topic) {
	s.counter(producedRecords, counts.ProducedRecords.Load(), topic)
	s.counter(producedBytes, counts.ProducedBytes.Load(), topic)
	s.counter(fetchedBytes, counts.FetchedBytes.Load(), topic)
}
