package metrics

import (
	"context"

	"github.com/klamm-io/klamm/protocol"
)

func (s *scrape) groups() {
	ctx, cancel := context.WithTimeout(context.Background(), lagTimeout)
	defer cancel()
	for groupType, count := range s.Groups.Rebalances() {
		s.counter(groupRebalances, count, groupType)
	}
	type kind struct{ groupType, state string }
	counts, lags, unknown := map[kind]int64{}, map[subject]int64{}, map[subject]int64{}
	for _, status := range s.Groups.Statuses(ctx) {
		counts[kind{status.Type, status.State}]++
		for topic, lag := range status.Lags {
			lags[subject{groupLabel(status.ID), topic}] += lag
		}
		for topic, partitions := range status.Unknown {
			unknown[subject{groupLabel(status.ID), topic}] += partitions
		}
	}
	for k, count := range counts {
		s.gauge(groupCount, count, k.groupType, k.state)
	}
	for of, lag := range keepLargest(lags) {
		s.gauge(groupLag, lag, of.group, of.topic)
	}
	for of, partitions := range keepLargest(unknown) {
		s.gauge(groupUnknownLag, partitions, of.group, of.topic)
	}
	s.deadLetters()
}

func (s *scrape) deadLetters() {
	waiting := map[subject]int64{}
	s.Shares.WaitingDeadLetters(func(group string, id protocol.PartitionID, records int64) {
		if topic := s.View.Image.TopicByID(id.Topic); topic != nil {
			waiting[subject{groupLabel(group), topic.Name}] += records
		}
	})
	for of, records := range keepLargest(waiting) {
		s.gauge(groupWaitingDeadLetters, records, of.group, of.topic)
	}
}
