package group

import (
	"regexp"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/klamm-io/klamm/coordinator"
	"github.com/klamm-io/klamm/protocol"
)

// minPatternInterval keeps a stream of new topics from making every heartbeat
// scan all of them.
const minPatternInterval = time.Second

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

// refreshPattern scans for a member's pattern if it is new, if topics have come
// or gone, or if enough time has passed for permissions to have changed. Topics
// that the member may not describe do not match. It returns what must be written.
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
	return []coordinator.Record{patternRecord(g.id, pattern, found)}, true, nil
}

func (g *consumerGroup) isStale(op *coordinator.Op, resolved *resolvedPattern) bool {
	age := time.UnixMilli(op.NowMs).Sub(time.UnixMilli(resolved.scannedMs)).Abs()
	return age >= g.options().RegexRefreshInterval ||
		age >= minPatternInterval && resolved.imageIndex < int64(g.shard.topicsChangedAt)
}
