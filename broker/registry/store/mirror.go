package store

import (
	"context"
	"errors"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"go.uber.org/zap"

	"github.com/klamm-io/klamm/broker/node"
	"github.com/klamm-io/klamm/broker/registry/catalog"
	"github.com/klamm-io/klamm/protocol"
	"github.com/klamm-io/klamm/protocol/record"
)

// maxWarnings bounds the lines that one reading of a topic full of something else can log.
const maxWarnings = 10

// errStartOver says that a mirror cannot be continued, and has been replaced by an empty one.
var errStartOver = errors.New("the log has changed behind what was read of it")

// position is a place in the log. A topic that is deleted and made again has another id.
type position struct {
	topic protocol.UUID // zero while there is none
	next  int64
}

// mirror is what the log holds up to a position.
type mirror struct {
	position
	catalog *catalog.Catalog
	// endsWithOurs says that the last record is from a Klamm node.
	endsWithOurs bool
	// lastOwnMark is that of the last write of this very store.
	lastOwnMark string
	unreadable  int
}

func newMirror(topic protocol.UUID) *mirror {
	return &mirror{position: position{topic: topic}, catalog: catalog.New()}
}

func (s *Store) catchUpInTurn(ctx context.Context) error {
	n, p, err := s.findPartition(ctx)
	if err != nil {
		return err
	}
	if s.following.topic != p.topic {
		s.following = newMirror(p.topic)
	}
	if p.exists() {
		end, err := s.reader.offset(ctx, p, latest)
		if err != nil {
			return err
		}
		if end < s.following.next { // an unclean election, or a topic that this node does not know of yet
			return s.startOverInTurn()
		}
		for s.following.next < end {
			if err := s.readInTurn(ctx, n, p); err != nil {
				return err
			}
		}
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.shown = s.following
	return nil
}

// findPartition believes that there is no topic only once the controller agrees.
func (s *Store) findPartition(ctx context.Context) (*node.Node, partition, error) {
	n, err := s.cluster.Broker()
	if err != nil {
		return nil, partition{}, err
	}
	if !partitionIn(n.Image()).exists() {
		ctx, cancel := context.WithTimeout(ctx, attemptTimeout)
		defer cancel()
		err = n.Admin().CatchUp(ctx)
	}
	return n, partitionIn(n.Image()), err
}

func (s *Store) startOverInTurn() error {
	s.following = newMirror(s.following.topic)
	return errStartOver
}

// readInTurn takes in one fetch, which waits a little if nothing more is committed yet.
func (s *Store) readInTurn(ctx context.Context, n *node.Node, p partition) error {
	m := s.following
	data, err := s.reader.fetch(ctx, p, m.next)
	if errors.Is(err, kerr.OffsetOutOfRange) { // somebody has deleted records
		start, err := s.reader.offset(ctx, p, earliest)
		if err != nil {
			return err
		}
		s.following = newMirror(m.topic)
		s.following.next = start
		return errStartOver
	} else if err != nil {
		return err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	_, err = record.VisitBatches(data, func(batch record.Batch) error {
		// Compaction may have dropped a tombstone for something that this mirror still holds.
		if isWhole := int64(batch.Count()) == batch.LastOffset()+1-m.next; !isWhole && m == s.shown && m.next > 0 {
			return s.startOverInTurn()
		}
		return m.apply(batch, s.name, n.Logger)
	})
	return err
}

func (m *mirror) apply(batch record.Batch, storeName string, logger *zap.Logger) error {
	err := batch.Each(func(r *record.Record) error {
		if batch.IsControl() || r.Offset < m.next {
			return nil
		}
		mark := markOf(r)
		err := m.catalog.Apply(catalog.Record{Key: r.Key, Value: r.Value},
			catalog.Origin{TimestampMs: r.Timestamp, IsForeign: mark == ""})
		if errors.Is(err, catalog.ErrNewerFormat) {
			return catalog.Errorf(catalog.StoreFailed, "The record at offset %d of %s: %v", r.Offset, topicName, err)
		} else if err != nil && m.unreadable < maxWarnings {
			m.unreadable++
			logger.Warn("the schema registry skips a record that it cannot read",
				zap.String("topic", topicName), zap.Int64("offset", r.Offset), zap.Error(err))
		}
		if m.endsWithOurs = mark != ""; strings.HasPrefix(mark, storeName) {
			m.lastOwnMark = mark
		}
		return nil
	})
	if err == nil {
		m.next = batch.LastOffset() + 1
	}
	return err
}

func markOf(r *record.Record) string {
	for name, value := range r.Headers() {
		if string(name) == markHeader {
			return string(value)
		}
	}
	return ""
}

// fetchPatience is how long a fetch waits for a write that is not committed yet.
const fetchPatience = 100 * time.Millisecond

// readPast reads what has been committed at a position, if anything. It does not ask where the
// log ends, so a write that has lost a race gets into the next one as soon as the winner does.
func (s *Store) readPast(ctx context.Context, at position) error {
	if err := s.readTurn.TakeWithin(ctx); err != nil {
		return err
	}
	defer s.readTurn.Give()
	n, p, err := s.findPartition(ctx)
	switch {
	case err != nil:
		return err
	case s.following != s.shown || s.following.topic != p.topic || !p.exists():
		return s.catchUpInTurn(ctx)
	case s.following.position != at:
		return nil
	}
	return s.readInTurn(ctx, n, p)
}
