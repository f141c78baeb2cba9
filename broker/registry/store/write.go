package store

import (
	"context"
	"errors"
	"slices"
	"strconv"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/klamm-io/klamm/broker/admin"
	"github.com/klamm-io/klamm/broker/config"
	"github.com/klamm-io/klamm/broker/node"
	"github.com/klamm-io/klamm/broker/registry/catalog"
	"github.com/klamm-io/klamm/protocol"
	"github.com/klamm-io/klamm/protocol/record"
	"github.com/klamm-io/klamm/replica"
	"github.com/klamm-io/klamm/replica/metadata"
)

// markHeader is on every record that Klamm writes, and names the write. By it a node tells
// its records from another registry's, and learns whether a write that got no answer is in the log.
const markHeader = "klamm"

var errUpgrading = errors.New("schemas cannot be written until every node runs this release")

// Decide returns the records that make a change, or none if nothing needs to change.
type Decide func(*catalog.Catalog) ([]catalog.Record, error)

// Write returns once what decide last returned is committed. It calls decide again whenever
// another write has come first. After a timeout the change may still be made.
func (s *Store) Write(ctx context.Context, decide Decide) error {
	if err := s.Sync(ctx); err != nil {
		return err
	}
	w := write{store: s, decide: decide}
	if isDone, err := w.review(); isDone { // most are a producer's, whose schema is there already
		return err
	}
	if err := s.writeTurn.TakeWithin(ctx); err != nil {
		return catalog.Errorf(catalog.TimedOut, "Too many writes are waiting for the topic %s", topicName)
	}
	defer s.writeTurn.Give()
	return retry(ctx, func() error { return w.runInTurn(ctx) })
}

// write is one change on its way into the log.
type write struct {
	store  *Store
	decide Decide

	// records were decided on the log up to at, and can only be appended there.
	records      []catalog.Record
	at           position
	endsWithOurs bool
	mark         string // empty until they have been sent
	// sawNoTopic shows that no other registry was using it, since each makes it as it starts.
	sawNoTopic bool
}

// review decides again if the log has grown, unless it has grown by this write.
func (w *write) review() (isDone bool, err error) {
	w.store.mu.RLock()
	defer w.store.mu.RUnlock()
	m := w.store.shown
	switch {
	case w.mark != "" && w.mark == m.lastOwnMark:
		return true, nil
	case w.records != nil && w.at == m.position:
		return false, nil
	}
	w.at, w.endsWithOurs, w.mark = m.position, m.endsWithOurs, ""
	w.records, err = w.decide(m.catalog)
	return err != nil || len(w.records) == 0, err
}

// runInTurn goes on for as long as it only loses races. It may be run again after any error.
func (w *write) runInTurn(ctx context.Context) error {
	for {
		if isDone, err := w.review(); isDone {
			return err
		}
		err := w.sendInTurn(ctx)
		if err != nil && !errors.Is(err, replica.ErrUnexpectedEnd) {
			return err
		}
		// After a success this only spares the next write a lost race.
		if readErr := w.store.readPast(ctx, w.at); err == nil {
			return nil
		} else if readErr != nil {
			return readErr
		}
	}
}

func (w *write) sendInTurn(ctx context.Context) error {
	s := w.store
	n, err := s.cluster.Broker()
	if err != nil {
		return err
	}
	p := partitionIn(n.Image())
	switch {
	case n.Image().Level() < metadata.Level2:
		return errUpgrading
	case !p.exists():
		w.sawNoTopic = true
		if err := n.EnsureSchemasTopic(ctx); err != nil {
			return asRefusal(err)
		}
		return replica.ErrUnexpectedEnd
	case p.topic != w.at.topic:
		return replica.ErrUnexpectedEnd
	}
	if isFirst := w.sawNoTopic && w.at.next == 0; !w.endsWithOurs && !isFirst {
		if err := checkNoOwner(ctx, s.cluster, n.Image()); err != nil {
			return err
		}
	}
	if err := keepCompacted(ctx, n, w.at); err != nil {
		return err
	}
	return asRefusal(s.writer.append(ctx, p.leader, w.at, w.batchInTurn(n.Clock.NowMs())))
}

func (w *write) batchInTurn(nowMs int64) record.Batch {
	if w.mark == "" {
		w.store.attempts++
		w.mark = w.store.name + strconv.FormatUint(w.store.attempts, 10)
	}
	builder := record.NewBuilder(record.NoProducer)
	for _, r := range w.records {
		builder.Add(nowMs, r.Key, r.Value, record.Field{Key: []byte(markHeader), Value: []byte(w.mark)})
	}
	return builder.Finish()
}

// keepCompacted keeps retention away from the schemas. A client that merely asks about the
// topic can have it created with the defaults, so one that is still empty is put right.
func keepCompacted(ctx context.Context, n *node.Node, at position) error {
	const compact = "compact"
	policy := config.TopicCleanupPolicy
	switch {
	case slices.Equal(policy.Get(n.View().TopicSettings(topicName)), []string{compact}):
		return nil
	case at.next > 0:
		return catalog.Errorf(catalog.StoreFailed,
			"Retention would delete schemas from the topic %s; set its %s to %s", topicName, policy.Name(), compact)
	}
	return n.Admin().AlterConfigs(ctx, admin.ConfigChange{
		Resource: metadata.TopicResource(topicName), Values: map[string]*string{policy.Name(): new(compact)},
	})
}

// asRefusal puts an error that will not pass in the API's terms.
func asRefusal(err error) error {
	switch {
	case err == nil || mayPass(err):
		return err
	case errors.Is(err, kerr.MessageTooLarge) || errors.Is(err, kerr.RecordListTooLarge):
		return catalog.Errorf(catalog.TooLarge, "The change is too large for the topic %s; raise its %s",
			topicName, config.TopicMaxMessageBytes.Name())
	}
	return catalog.Errorf(catalog.StoreFailed, "Cannot write to the topic %s: %s", topicName, *protocol.Message(err))
}
