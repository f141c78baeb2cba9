package transfer

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/klamm-io/klamm/protocol"
)

// sink takes what a copier reads.
type sink interface {
	// open prepares for topics that are new or have grown, and says where their partitions go on.
	open(ctx context.Context, topics []topic) (offsets, error)
	// write may be called concurrently, but never for one partition.
	write(ctx context.Context, chunks []chunk) error
	// leases returns those that storeLeases was last given for some open topics, also by an earlier run.
	leases(ctx context.Context, topics []topic) (map[string]lease, error)
	storeLeases(ctx context.Context, leases map[string]lease) error
}

// copier reads a cluster's partitions into a sink, in passes. Each pass copies what
// the source had when it began. It sends the source nothing that changes it.
type copier struct {
	source   cluster
	filter   Filter
	sink     sink
	progress func(Progress) // may be nil

	layout  layout
	topics  map[string]topic
	cursors []*cursor
	// storedLeases are those that this run has given the sink, by topic.
	storedLeases map[string]lease
	// wasOvertaken says that the source deleted records that were about to be read.
	wasOvertaken bool
	notes        notes

	mu    sync.Mutex // guards the fields below, and calls of progress
	pass  Progress
	bytes int64
}

func newCopier(source *kgo.Client, filter Filter, to sink, progress func(Progress)) *copier {
	return &copier{
		source: newCluster(source), filter: filter, sink: to, progress: progress,
		topics: map[string]topic{}, storedLeases: map[string]lease{},
	}
}

// relocate learns the present leaders, and lets go of the topics that are gone.
func (c *copier) relocate(ctx context.Context) (err error) {
	if c.layout, err = c.source.layout(ctx); err != nil {
		return err
	}
	for name, t := range c.topics {
		if now := c.layout.topics[name]; now == nil || topicID(now.TopicID) != t.ID {
			c.notes.add("Topic %s was deleted on the source meanwhile, so its copy is not complete.", name)
			delete(c.topics, name)
			delete(c.storedLeases, name)
			c.cursors = slices.DeleteFunc(c.cursors, func(cur *cursor) bool { return cur.Topic == name })
		}
	}
	return nil
}

// selected returns the topics that the filter chooses, without their settings.
func (c *copier) selected() (topics []topic) {
	isWanted, isExcluded := matcher(c.filter.Topics, true), matcher(c.filter.Excluded, false)
	for _, name := range slices.Sorted(maps.Keys(c.layout.topics)) {
		t := c.layout.topics[name]
		isInternal := t.IsInternal || protocol.IsInternalTopic(name) || name == "__remote_log_metadata"
		if !isInternal && len(t.Partitions) > 0 && isWanted(name) && !isExcluded(name) {
			topics = append(topics, topic{
				Name: name, ID: topicID(t.TopicID), Partitions: int32(len(t.Partitions)),
				Replicas: int16(len(t.Partitions[0].Replicas)),
			})
		}
	}
	return topics
}

func (c *copier) begin(ctx context.Context) error {
	if err := c.relocate(ctx); err != nil {
		return err
	}
	return checkPatterns(c.filter.Topics, topicNames(c.selected()))
}

// checkPatterns refuses one that chooses nothing, which is more likely a mistake than a wish.
func checkPatterns(patterns, names []string) error {
	for _, pattern := range patterns {
		if !slices.ContainsFunc(names, matcher([]string{pattern}, false)) {
			return fmt.Errorf("%w %q", ErrNoTopic, pattern)
		}
	}
	return nil
}

// ErrNoTopic is wrapped by the error for a pattern that chooses nothing.
var ErrNoTopic = errors.New("the source has no topic to copy that matches")

// discover takes up the topics and partitions that are new, and reports whether there were any.
func (c *copier) discover(ctx context.Context) (bool, error) {
	if err := c.relocate(ctx); err != nil {
		return false, err
	}
	added := slices.DeleteFunc(c.selected(), func(t topic) bool { return t.Partitions <= c.topics[t.Name].Partitions })
	if len(added) > 0 {
		if err := c.takeUp(ctx, added); err != nil {
			return false, err
		}
	}
	return len(added) > 0, c.storeLeases(ctx)
}

func (c *copier) takeUp(ctx context.Context, added []topic) error {
	if err := c.source.fillSettings(ctx, added); err != nil {
		return err
	}
	positions, err := c.sink.open(ctx, added)
	if err != nil {
		return err
	}
	leases, err := c.sink.leases(ctx, added)
	if err != nil {
		return err
	}
	first := len(c.cursors)
	for _, t := range added {
		for _, tp := range partitionsOf(t.Name, t.Partitions)[c.topics[t.Name].Partitions:] {
			id, l := c.layout.topics[t.Name].TopicID, lease{nowMs(), t.tombstonesLastMs()}
			if stored := leases[t.Name]; positions[tp] > 0 {
				l = lease{stored.beganMs, min(stored.lastsMs, l.lastsMs)}
			}
			c.cursors = append(c.cursors, &cursor{TopicPartition: tp, id: id, next: positions[tp], epoch: -1, lease: l})
		}
		c.topics[t.Name] = t
	}
	return c.skipOldRecords(ctx, slices.Clone(c.cursors[first:]))
}

func (c *copier) skipOldRecords(ctx context.Context, cursors []*cursor) error {
	if c.filter.Since.IsZero() {
		return nil
	}
	// The ends come first, so that no record which arrives in between is taken for old.
	ends, err := c.sweep(ctx, latest)
	if err != nil {
		return err
	}
	firsts, err := c.sweep(ctx, max(c.filter.Since.UnixMilli(), 0))
	for _, cur := range cursors {
		if cur.start = firsts[cur.TopicPartition]; cur.start < 0 {
			cur.start = ends[cur.TopicPartition]
		}
	}
	return err
}

// sweep asks for an offset of every partition.
func (c *copier) sweep(ctx context.Context, timestamp int64) (found offsets, err error) {
	err = c.source.retry(ctx, func() error {
		wanted := make([]protocol.TopicPartition, len(c.cursors))
		for i, cur := range c.cursors {
			wanted[i] = cur.TopicPartition
		}
		if found, err = c.source.listOffsets(ctx, timestamp, wanted); isPassing(err) {
			return cmp.Or(c.relocate(ctx), err)
		}
		return err
	})
	return found, err
}

// raiseStarts moves the cursors past what the source has deleted, and reports whether one had yet to read that.
func (c *copier) raiseStarts(ctx context.Context, cursors []*cursor) (overtook bool, err error) {
	starts, err := c.sweep(ctx, earliest)
	for _, cur := range cursors {
		start := starts[cur.TopicPartition]
		overtook = overtook || start > cur.position() && cur.remaining() > 0
		cur.start = max(cur.start, start)
	}
	return overtook, err
}

// copyPass copies what the source has now.
func (c *copier) copyPass(ctx context.Context) error {
	if _, err := c.raiseStarts(ctx, slices.Clone(c.cursors)); err != nil {
		return err
	}
	beganMs := nowMs()
	ends, err := c.sweep(ctx, latest)
	if err == nil {
		err = c.copyTo(ctx, ends, nil)
	}
	if err == nil {
		c.renewLeases(beganMs)
	}
	return err
}

// catchUp makes passes until one is short, or they no longer shrink.
func (c *copier) catchUp(ctx context.Context) error {
	const shortPass = time.Second
	for previous := time.Duration(-1); ; {
		began := time.Now()
		if _, err := c.discover(ctx); err != nil {
			return err
		}
		err := c.copyPass(ctx)
		took := time.Since(began)
		if err != nil || took < shortPass || previous >= 0 && took > previous*3/4 {
			return err
		}
		previous = took
	}
}

// copyTo copies up to the given ends. If there is a revise, it may change each chunk on its way.
func (c *copier) copyTo(ctx context.Context, ends offsets, revise func(*chunk)) error {
	c.pass = Progress{}
	for _, cur := range c.cursors {
		if cur.end = ends[cur.TopicPartition]; cur.end < cur.next {
			return errTruncated(cur.TopicPartition)
		}
		c.pass.Total += cur.remaining()
	}
	c.count(nil)
	deliver := func(chunks []chunk) error {
		for i := 0; revise != nil && i < len(chunks); i++ {
			revise(&chunks[i])
		}
		err := c.sink.write(ctx, chunks)
		if err == nil {
			c.count(chunks)
		}
		return err
	}
	if err := c.read(ctx, slices.Clone(c.cursors), deliver); err != nil {
		return err
	}
	var starts []chunk // those that no batch has brought along
	for _, cur := range c.cursors {
		if cur.start > cur.sentStart {
			starts = append(starts, cur.advance(cur.position(), nil))
		}
	}
	return c.sink.write(ctx, starts)
}

func (c *copier) count(chunks []chunk) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, ch := range chunks {
		c.bytes += int64(len(ch.batches))
		c.pass.Done = min(c.pass.Done+ch.until-max(ch.from, ch.start), c.pass.Total)
	}
	if c.progress != nil {
		c.progress(c.pass)
	}
}
