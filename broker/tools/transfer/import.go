package transfer

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/klamm-io/klamm/protocol"
	"github.com/klamm-io/klamm/protocol/record"
	"github.com/klamm-io/klamm/protocol/wait"
)

// ImportOptions adjust an import.
type ImportOptions struct {
	Filter
	// Replicas, unless zero, replaces each topic's own count.
	Replicas int16
	// AllowsLive cuts over although the source is in use.
	AllowsLive bool
	Progress   func(Progress)
	// Note is told by Follow of what would be in a report, and of outages.
	Note func(string)
}

// ErrSourceInUse is wrapped by the error of an import that has copied all there is, but has not cut over.
var ErrSourceInUse = errors.New("the source is still in use")

const (
	// stillTime is how long the source's logs must stand still before a cut-over.
	stillTime        = time.Second
	followPause      = 200 * time.Millisecond
	discoverInterval = 5 * time.Second
)

// Import copies from any Kafka-compatible cluster into a Klamm, and cuts over: it sets the groups'
// offsets and opens the topics for writes. It goes on from where an earlier Import or Follow stopped.
func Import(ctx context.Context, source, into *kgo.Client, options ImportOptions) (Report, error) {
	c, t, err := beginImport(ctx, source, into, options)
	if err != nil {
		return Report{}, err
	}
	if report, err := t.completeClosing(ctx, c.selected()); report != nil || err != nil {
		return *cmp.Or(report, &Report{}), err
	}
	if err := resume(ctx, c, t); err != nil {
		return Report{}, err
	}
	if err := c.catchUp(ctx); err != nil {
		return Report{}, err
	}
	at, err := c.cutOver(ctx, options.AllowsLive)
	if err != nil {
		return Report{}, err
	}
	all, err := c.finishAt(ctx, at)
	if err != nil {
		return Report{}, err
	}
	err = t.finish(ctx, all)
	return all.report(c.bytes, t.notes), err
}

func beginImport(ctx context.Context, source, into *kgo.Client, options ImportOptions) (*copier, *target, error) {
	t := newTarget(into, "", options.Replicas)
	c := newCopier(source, options.Filter, t, options.Progress)
	if err := c.begin(ctx); err != nil {
		return nil, nil, err
	}
	t.origin = "cluster:" + c.layout.clusterID
	l, err := t.refresh(ctx)
	if err != nil {
		return nil, nil, err
	}
	// Two clusters may have been given one id, but never one topic's.
	for name, own := range l.topics {
		if other := c.layout.topics[name]; other != nil && other.TopicID == own.TopicID {
			return nil, nil, errors.New("the source and the target are the same cluster")
		}
	}
	return c, t, nil
}

// resume opens the topics, and checks that what the target has of them is still what the source has.
func resume(ctx context.Context, c *copier, t *target) error {
	if _, err := c.discover(ctx); err != nil {
		return err
	}
	return wait.InParallel(c.cursors, maxLanes, func(cur *cursor) error {
		if cur.next == 0 {
			return nil
		}
		theirs, err := c.source.batchAt(ctx, c.layout, cur.TopicPartition, cur.next-1)
		if err != nil || theirs == nil {
			return err
		}
		ours, err := t.batchAt(ctx, *t.known.Load(), cur.TopicPartition, cur.next-1)
		if ours != nil && !isSameBatch(ours, theirs) {
			return errTruncated(cur.TopicPartition)
		}
		cur.epoch = theirs.LeaderEpoch()
		return err
	})
}

// batchAt returns the batch that has an offset, or nil if there is none with records.
func (c cluster) batchAt(
	ctx context.Context, l layout, tp protocol.TopicPartition, offset int64,
) (found record.Batch, err error) {
	err = c.retry(ctx, func() (err error) {
		var chunks []chunk
		if leader, ok := l.leaders[tp]; ok {
			cur := &cursor{TopicPartition: tp, id: l.topics[tp.Topic].TopicID, next: offset, end: offset + 1, epoch: -1}
			chunks, err = c.fetch(ctx, leader, []*cursor{cur}, 1)
		} else {
			err = noLeader(tp)
		}
		if len(chunks) > 0 && len(chunks[0].batches) > 0 && record.Batch(chunks[0].batches).Count() > 0 {
			found = chunks[0].batches
		}
		if isPassing(err) {
			if now, failure := c.layout(ctx); failure == nil {
				l = now
			}
		}
		return err
	})
	if errors.Is(err, kerr.OffsetOutOfRange) {
		return nil, nil // trimmed, or beyond the end, which the first pass finds
	}
	return found, err
}

// isSameBatch compares what compaction leaves alone, and the records' time if it has removed none.
func isSameBatch(a, b record.Batch) bool {
	isWhole := func(b record.Batch) bool { return int64(b.Count()) == b.LastOffset()-b.BaseOffset()+1 }
	return a.BaseOffset() == b.BaseOffset() && a.LastOffset() == b.LastOffset() && a.BaseSequence() == b.BaseSequence() &&
		a.ProducerID()|record.ImportedProducerBit == b.ProducerID()|record.ImportedProducerBit &&
		(!isWhole(a) || !isWhole(b) || a.MaxTimestamp() == b.MaxTimestamp())
}

// cutOver finds the cut. What the source takes after it would be lost, or read twice,
// so unless that is allowed, its logs must stand still, with no open transaction, and its groups be empty.
func (c *copier) cutOver(ctx context.Context, allowsLive bool) (cut, error) {
	if !allowsLive {
		if err := cmp.Or(c.copyPass(ctx), wait.Sleep(ctx, stillTime)); err != nil {
			return cut{}, err
		}
	}
	k, err := c.newCutter(ctx)
	if err != nil {
		return cut{}, err
	}
	at, err := k.quietCut(ctx, quietPatience)
	if errors.Is(err, errNeverQuiet) {
		return at, fmt.Errorf("%w; stop its transactional producers, and run this again", err)
	}
	if err != nil || allowsLive {
		return at, err
	}
	return at, c.checkAtRest(ctx, at)
}

func (c *copier) checkAtRest(ctx context.Context, at cut) error {
	if written := c.topicsWhere(func(cur *cursor) bool { return at.ends[cur.TopicPartition] > cur.next }); written != "" {
		return fmt.Errorf("%w: records keep arriving in %s", ErrSourceInUse, written)
	}
	var active []string
	for _, g := range c.fitOffsets(at.groups) {
		if g.isActive {
			active = append(active, g.Name)
		}
	}
	if len(active) > 0 {
		return fmt.Errorf("%w: these groups have members: %s", ErrSourceInUse, some(active))
	}
	stable, err := c.sweep(ctx, lastStable)
	if err != nil {
		return err
	}
	// One that has ended since the cut is still open in the copy, and shows by its marker.
	if open := c.topicsWhere(func(cur *cursor) bool { return stable[cur.TopicPartition] != cur.next }); open != "" {
		return fmt.Errorf("%w: a transaction is open in %s", ErrSourceInUse, open)
	}
	return nil
}

// topicsWhere names some of the topics that have such a cursor.
func (c *copier) topicsWhere(holds func(*cursor) bool) string {
	names := map[string]bool{}
	for _, cur := range c.cursors {
		if holds(cur) {
			names[cur.Topic] = true
		}
	}
	return some(slices.Sorted(maps.Keys(names)))
}

// Follow copies as Import does, and then keeps up with the source, through outages of either cluster. It never
// cuts over. It returns ctx's error, or nil once an Import has cut over.
func Follow(ctx context.Context, source, into *kgo.Client, options ImportOptions) error {
	told := map[string]bool{}
	tell := func(all notes) {
		for _, note := range all {
			if !told[note] {
				told[note] = true
				options.Note(note)
			}
		}
	}
	var followed map[string]topic // nil until it has begun
	for {
		c, t, err := beginImport(ctx, source, into, options)
		if err == nil {
			err = t.checkMarks(ctx, followed) // or it would close an empty topic again after the cut-over
		}
		if err == nil {
			err = resume(ctx, c, t)
		}
		for err == nil {
			followed = c.topics
			tell(slices.Concat(c.notes, t.notes))
			err = keepUp(ctx, c, t)
		}
		switch {
		case ctx.Err() != nil:
			return ctx.Err()
		case followed != nil && errors.Is(err, ErrFinishedElsewhere):
			return nil
		case followed == nil || !isPassing(err):
			return err
		}
		options.Note(fmt.Sprintf("Trying again after a failure: %v.", err))
		if err := wait.Sleep(ctx, followPause); err != nil {
			return err
		}
	}
}

// keepUp makes passes for a while, and then looks for a cut-over, new topics and new settings.
func keepUp(ctx context.Context, c *copier, t *target) error {
	for began := time.Now(); time.Since(began) < discoverInterval; {
		if err := cmp.Or(c.copyPass(ctx), wait.Sleep(ctx, followPause)); err != nil {
			return err
		}
	}
	if err := t.checkMarks(ctx, c.topics); err != nil {
		return err
	}
	if _, err := c.discover(ctx); err != nil {
		return err
	}
	changed, err := c.changedTopics(ctx)
	if err != nil {
		return err
	}
	return t.setTopicSettings(ctx, changed)
}

// checkMarks fails for a topic that exists and is no longer being filled.
func (t *target) checkMarks(ctx context.Context, topics map[string]topic) error {
	marks, err := t.marks(ctx, slices.Collect(maps.Values(topics)))
	for name, mark := range marks {
		if mark != t.mark(topics[name].ID) {
			return fmt.Errorf("topic %s %w", name, ErrFinishedElsewhere)
		}
	}
	return err
}
