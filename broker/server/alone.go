package server

import "context"

type connectionKey struct{}

// IsAlone reports whether the request in hand has no reply waiting before it, and no request
// known to wait behind it. A short wait in Run then holds nothing up, and saves handing the
// reply to another goroutine. It is only for Handler.Run, with the context given to that.
func IsAlone(ctx context.Context) bool {
	c, ok := ctx.Value(connectionKey{}).(*connection)
	return ok && c.queue.isEmpty() && c.reader.Buffered() == 0
}
