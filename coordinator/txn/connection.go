package txn

import (
	"context"
	"sync/atomic"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/klamm-io/klamm/protocol"
)

// Connection is a client's connection, of which only its age matters here.
//
// Under the older protocol an EndTxn looks the same in every transaction of a
// producer. One that lingers on a connection which the client gave up on, and has
// repeated on another, would end the next transaction in the middle. What gives it
// away is that it comes on an older connection than the producer was last heard on.
// A live client may do that too, so the request gets an error on which clients try
// again, and its connection then counts as new. Nobody tries again on a dead one.
type Connection struct{ serial int64 }

var errOldConnection = protocol.Errorf(kerr.ConcurrentTransactions,
	"the producer has since used a newer connection; send the request again")

// serials numbers connections, and the loads of shards among them, in order of age.
type serials struct{ last atomic.Int64 }

func (s *serials) next() int64 { return s.last.Add(1) }

// NewConnection is for a connection that has just been accepted.
func (s *Service) NewConnection() Connection { return Connection{s.serials.next()} }

type connectionKey struct{}

// WithConnection says which connection a producer's own request came on.
func WithConnection(ctx context.Context, connection *Connection) context.Context {
	return context.WithValue(ctx, connectionKey{}, connection)
}

// checkConnection refuses to end an open transaction from a connection that may be dead.
// Until the producer's first request here, that is any from before the shard loaded.
func (s *shard) checkConnection(connection *Connection, id string, next *transaction) error {
	if connection == nil || next == nil || !next.isCompleting() || next.protocol != Explicit {
		return nil
	}
	newest, isKnown := s.newestConnection[id]
	if !isKnown {
		newest = s.loadedAt
	}
	if connection.serial < newest {
		*connection = s.service.NewConnection()
		return errOldConnection
	}
	return nil
}

// noteConnection notes the connection of a request that was accepted.
func (s *shard) noteConnection(connection *Connection, id string) {
	if connection != nil && s.get(id).exists() {
		s.newestConnection[id] = max(s.newestConnection[id], connection.serial)
	}
}
