package replica

import "time"

// firstBackoff is short because most failures only mean that the other side is
// a moment behind in applying the same metadata.
const firstBackoff = 2 * time.Millisecond

// backoff returns the pause after the given number of failures in a row.
func backoff(failures int, limit time.Duration) time.Duration {
	return min(firstBackoff<<min(failures-1, 30), limit)
}
