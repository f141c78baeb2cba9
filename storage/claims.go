package storage

import (
	"sync"

	"github.com/klamm-io/klamm/protocol"
)

// claims is a turn for each partition, held while its log is opened, deleted or set aside.
// Those can wait for a disk, and one turn for all would make the other disks wait with them.
type claims struct {
	mu       sync.Mutex
	released sync.Cond
	held     map[protocol.TopicPartition]bool
	isClosed bool
}

func newClaims() *claims {
	c := &claims{held: map[protocol.TopicPartition]bool{}}
	c.released.L = &c.mu
	return c
}

// take waits for the partition's claim. It reports false, without it, if the store is closing.
func (c *claims) take(tp protocol.TopicPartition) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	for c.held[tp] {
		c.released.Wait()
	}
	if !c.isClosed {
		c.held[tp] = true
	}
	return !c.isClosed
}

func (c *claims) give(tp protocol.TopicPartition) {
	c.mu.Lock()
	defer c.mu.Unlock()
	delete(c.held, tp)
	c.released.Broadcast()
}

// close refuses new claims, and waits for those that are held. Only the first call reports true.
func (c *claims) close() (isFirst bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	isFirst, c.isClosed = !c.isClosed, true
	for len(c.held) > 0 {
		c.released.Wait()
	}
	return isFirst
}
