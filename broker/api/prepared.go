package api

import (
	"context"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/broker/fault"
)

// awaitPrepared keeps a client that was waiting for the broker from creating a
// declared topic in its own way, or writing ahead of its first records. Nodes
// pass, since they do the preparing; this is a matter of order, not of security.
func (c *caller) awaitPrepared(ctx context.Context) error {
	if c.sawPrepared || c.Prepared == nil {
		return nil
	}
	key := kmsg.Key(c.header.Key)
	if key != kmsg.Metadata && key != kmsg.Produce && key != kmsg.CreateTopics || fault.IsNode(c.clientID) {
		return nil
	}
	select {
	case <-c.Prepared:
		c.sawPrepared, c.view = true, c.View()
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}
