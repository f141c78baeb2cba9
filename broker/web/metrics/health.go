package metrics

import (
	"slices"

	"github.com/klamm-io/klamm/broker/health"
)

var (
	// judgedFromOutside are the conditions that take more than one node's view to tell.
	judgedFromOutside = []health.Condition{health.BrokerCutOff, health.BrokerUnreachable}
	// judgedAlone are those that a node can rule out without a controller.
	judgedAlone = []health.Condition{health.WritesRefused, health.WritesStalled, health.StorageRefusing}
)

func (s *scrape) health() {
	quorum := s.facts.Quorum
	s.gauge(quorumHasLeader, oneIf(s.isCurrent()))
	s.gauge(quorumIsLeader, oneIf(quorum.Leader == s.NodeID))
	s.gauge(quorumVoters, int64(len(quorum.Voters)))
	s.gauge(quorumVotersInReach, int64(len(quorum.InReach)))
	s.gauge(metadataIndex, int64(s.View.Image.Index()))
	for _, d := range health.Definitions() {
		count, labels := int64(s.verdict.Count(d.Condition)), []string{string(d.Condition), string(d.Severity)}
		if slices.Contains(judgedAlone, d.Condition) {
			s.gauge(healthConditions, count, labels...)
		} else if !slices.Contains(judgedFromOutside, d.Condition) {
			s.trouble(healthConditions, count, labels...)
		}
	}
}

// isCurrent reports whether a controller stands behind the node's metadata.
func (s *scrape) isCurrent() bool { return s.facts.Quorum.Contact == health.InContact }

// trouble gives a count of what the metadata shows to be wrong. Outdated metadata shows
// nothing new, so its zero is left out: that is how Prometheus is told "unknown".
func (s *scrape) trouble(m metric, count int64, labels ...string) {
	if count > 0 || s.isCurrent() {
		s.gauge(m, count, labels...)
	}
}

func oneIf(holds bool) int64 {
	if holds {
		return 1
	}
	return 0
}
