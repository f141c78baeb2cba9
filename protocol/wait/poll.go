package wait

import (
	"context"
	"fmt"
	"time"
)

// Poll calls check, at growing intervals, until it reports that it is done. If ctx ends
// first, the result wraps check's last error, which says what was missing.
//
// It is for rare waits that no one event ends. The request path never polls.
func Poll(ctx context.Context, check func() (done bool, err error)) error {
	const longestPause = 100 * time.Millisecond
	for pause := time.Millisecond; ; pause = min(2*pause, longestPause) {
		done, err := check()
		if done {
			return err
		}
		if Sleep(ctx, pause) != nil {
			return fmt.Errorf("%w: %w", err, ctx.Err())
		}
	}
}
