package group

import (
	"regexp"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/klamm-io/klamm/coordinator"
	"github.com/klamm-io/klamm/protocol"
)

// A new pattern is matched in two steps, as in Kafka. The heartbeat that brings it only
// records it, and counts it as matching nothing. An operation of its own then matches it
// and raises the group epoch, and a later heartbeat brings the partitions. That heartbeat
// is asked for soon, so the member does not sit out a whole interval. If the coordinator
// changes between the steps, the member's next heartbeat takes the second.

const (
	// minPatternInterval keeps a stream of new topics from making every heartbeat
	// scan all of them.
	minPatternInterval = time.Second
	// patternHeartbeatInterval is for a member that waits for a new pattern's partitions.
	patternHeartbeatInterval = 50 * time.Millisecond
)

// resolvedPattern is the topics that a regular expression matched.
type resolvedPattern struct {
	topics []string // sorted
	// The image index and the time of the last scan. One that finds the same
	// topics is not written to the log.
	imageIndex int64
	scannedMs  int64
}

// matches returns the topics of a pattern, which may be "".
func (g *consumerGroup) matches(pattern string) []string {
	if resolved := g.patterns[pattern]; resolved != nil {
		return resolved.topics
	}
	return nil
}

// compilePattern takes RE2's syntax, as Kafka does.
func compilePattern(pattern string) (*regexp.Regexp, error) {
	compiled, err := regexp.Compile(pattern)
	if err != nil {
		return nil, protocol.Errorf(kerr.InvalidRegularExpression,
			"the subscription's pattern cannot be used: %.500s", err.Error())
	}
	compiled.Longest() // so that a match of the whole name is found, if there is one
	return compiled, nil
}

// matchSoon schedules the second step for a member's new pattern.
func (g *consumerGroup) matchSoon(op *coordinator.Op, client Client, m *consumerMember) {
	pattern := m.pattern
	m.awaitsMatches = true
	g.shard.schedule(op, g.id, timerKey{g, patternTimer, pattern}, 0, func(op *coordinator.Op) error {
		if g.patternSubscribers[pattern] == 0 {
			return nil
		}
		records, changed, err := g.refreshPattern(op, client, pattern)
		if err != nil {
			return err
		}
		if changed {
			records = append(records, g.bump())
		}
		return op.Write(records...)
	})
}

// heartbeatInterval returns when a member that has just been reconciled is to come again.
func (g *consumerGroup) heartbeatInterval(op *coordinator.Op, m *consumerMember) time.Duration {
	isUnmatched := m.pattern != "" && g.patterns[m.pattern] == nil
	if m.awaitsMatches = m.awaitsMatches && (isUnmatched || !g.target.IsCurrent()); m.awaitsMatches {
		return min(patternHeartbeatInterval, g.timing(op).HeartbeatInterval)
	}
	return g.timing(op).HeartbeatInterval
}

// refreshPattern scans for a member's pattern if it is unmatched, if topics have come
// or gone, or if enough time has passed for permissions to have changed. Topics
// that the member may not describe do not match. It returns what must be written, and
// whether that calls for a new target.
func (g *consumerGroup) refreshPattern(
	op *coordinator.Op, client Client, pattern string,
) (records []coordinator.Record, changed bool, err error) {
	known := g.patterns[pattern]
	if pattern == "" || known != nil && !g.isStale(op, known) {
		return nil, false, nil
	}
	compiled, err := compilePattern(pattern)
	if err != nil {
		return nil, false, err
	}
	found := resolvedPattern{imageIndex: int64(op.Image().Index()), scannedMs: op.NowMs}
	for topic := range op.Image().Topics() {
		at := compiled.FindStringIndex(topic.Name)
		if at != nil && at[1]-at[0] == len(topic.Name) && client.mayDescribe(topic.Name) {
			found.topics = append(found.topics, topic.Name)
		}
	}
	if known != nil && slices.Equal(known.topics, found.topics) {
		*known = found
		return nil, false, nil
	}
	changed = known != nil || len(found.topics) > 0 || g.targetsOtherTopics(op, pattern)
	return []coordinator.Record{patternRecord(g.id, pattern, found)}, changed, nil
}

// targetsOtherTopics reports whether the target gives a subscriber of pattern a topic of
// its earlier pattern. Nobody would read that.
func (g *consumerGroup) targetsOtherTopics(op *coordinator.Op, pattern string) bool {
	for _, m := range g.members {
		if m.pattern == pattern && slices.ContainsFunc(g.target.Of(m.id), func(p protocol.PartitionID) bool {
			topic := op.Image().TopicByID(p.Topic)
			return topic != nil && !g.subscribes(m, topic.Name)
		}) {
			return true
		}
	}
	return false
}

func (g *consumerGroup) isStale(op *coordinator.Op, resolved *resolvedPattern) bool {
	age := time.UnixMilli(op.NowMs).Sub(time.UnixMilli(resolved.scannedMs)).Abs()
	return age >= g.options().RegexRefreshInterval ||
		age >= minPatternInterval && resolved.imageIndex < int64(g.shard.topicsChangedAt)
}
