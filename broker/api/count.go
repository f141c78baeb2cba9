package api

import (
	"time"

	"github.com/klamm-io/klamm/broker/meter"
	"github.com/klamm-io/klamm/protocol"
)

// counter adds what one connection does to the broker's metrics. It is safe for any goroutine.
type counter struct {
	meter *meter.Broker
	// isInside leaves out all but writes, so that watching a broker does not show as its load.
	isInside bool
	opened   time.Time
}

func (c *counter) produced(topic protocol.UUID, records int32, bytes int) {
	counts := c.meter.Traffic.Topic(topic)
	counts.ProducedRecords.Add(uint64(records))
	counts.ProducedBytes.Add(uint64(bytes))
}

func (c *counter) consumed(topic protocol.UUID, bytes int) {
	if bytes > 0 && !c.isInside {
		c.meter.Traffic.Topic(topic).FetchedBytes.Add(uint64(bytes))
	}
}

func (c *counter) replicated(bytes int) { c.meter.Traffic.ReplicatedBytes.Add(uint64(bytes)) }

// start reads only the monotonic clock, which costs half of time.Now.
func (c *counter) start(key int16, frameBytes int) stopwatch {
	return stopwatch{c, key, frameBytes, time.Since(c.opened)}
}

// stopwatch times one request. It is a value, so a Finish may keep it.
type stopwatch struct {
	counter    *counter
	key        int16
	frameBytes int
	started    time.Duration // after the connection was opened
}

// stop counts the request, its time and bytes, and the errors in its reply.
func (w stopwatch) stop(reply *protocol.Reply) {
	if c := w.counter; !c.isInside {
		c.meter.Requests.Count(meter.Answer{
			Key: w.key, Took: time.Since(c.opened) - w.started,
			RequestBytes: protocol.SizePrefixBytes + w.frameBytes, Bytes: reply.Size(), Response: reply.Response(),
		})
	}
}
