package load

import (
	"context"
	"fmt"
	"time"
)

// Resume makes the writer's next write to a topic of one partition, whose leader has gone. It asks
// the bootstrap broker for the leader and tries it, again and again, until the write is acknowledged.
func (t *Topic) Resume(ctx context.Context, w *Writer) error {
	const attemptTimeout = 30 * time.Second
	return retry(ctx, func() (err error) {
		ctx, hangUp := context.WithTimeout(ctx, attemptTimeout)
		defer hangUp()
		if err = t.locate(ctx, 0); err == nil {
			w.conn, err = dial(ctx, t.soleLeader())
		}
		if err == nil {
			err = w.writeOnce()
		}
		if err != nil {
			return fmt.Errorf("%w: %w", errNotYet, err)
		}
		return nil
	})
}
