package txn

import (
	"context"
	"sync/atomic"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/klamm-io/klamm/protocol"
)

// Connection is a client's connection, as far as its age goes.
//
// Under the older protocol an EndTxn looks the same in every transaction of a
// producer. One that lingers on a connection which the client gave up on, and has
// repeated on another, would end the next transaction in the middle. What gives it
// away is that it comes on an older connection than the producer was last heard on.
// A live client may do that too, so the request gets an error on which clients try
// again, and its connection then counts as new. Nobody tries again on a dead one.
type Connection struct{ serial int64 }

var errOldLine = protocol.Errorf(kerr.ConcurrentTransactions,
	"the producer has since used a newer connection; send the request again")

// lines numbers connections, and the loads of shards among them.
type lines struct{ last atomic.Int64 }

func (l *lines) next() int64 { return l.last.Add(1) }

// NewConnection is for a connection that has just been accepted.
func (s *Service) NewConnection() Connection { return Connection{s.lines.next()} }

type lineKey struct{}

// WithConnection says which connection a producer's own request came on.
func WithConnection(ctx context.Context, line *Connection) context.Context {
	return context.WithValue(ctx, lineKey{}, line)
}

// checkLine refuses to end an open transaction from a connection that may be dead.
// Until the producer has been heard, that is any from before this shard's time.
func (s *shard) checkLine(line *Connection, id string, next *transaction) error {
	if line == nil || next == nil || !next.isCompleting() || next.protocol != Explicit {
		return nil
	}
	newest, isHeard := s.lastHeard[id]
	if !isHeard {
		newest = s.loadedAt
	}
	if line.serial < newest {
		*line = s.service.NewConnection()
		return errOldLine
	}
	return nil
}

// hear notes the connection of a request that was accepted.
func (s *shard) hear(line *Connection, id string) {
	if line != nil && s.get(id).exists() {
		s.lastHeard[id] = max(s.lastHeard[id], line.serial)
	}
}
