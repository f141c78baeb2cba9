package api

import (
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/broker/meter"
	"github.com/klamm-io/klamm/protocol"
)

// stopwatch times one request. It is a value, so a Finish may keep it.
type stopwatch struct {
	key        int16
	frameBytes int
	started    time.Duration // after the caller's opened
}

// startStopwatch reads only the monotonic clock, which costs half of time.Now.
func (c *caller) startStopwatch() stopwatch {
	return stopwatch{c.header.Key, c.frameBytes, time.Since(c.opened)}
}

// countRequest may be called from a Finish.
func (c *caller) countRequest(watch stopwatch, reply *protocol.Reply) {
	if !c.IsInside {
		c.Meter.Requests.Count(meter.Answer{
			Key: watch.key, Took: time.Since(c.opened) - watch.started,
			RequestBytes: protocol.SizePrefixBytes + watch.frameBytes, Bytes: reply.Size(), Response: reply.Response(),
		})
	}
}

func (c *caller) countProduced(topic protocol.UUID, records int32, bytes int) {
	counts := c.Meter.Traffic.Topic(topic)
	counts.ProducedRecords.Add(uint64(records))
	counts.ProducedBytes.Add(uint64(bytes))
}

// countFetched takes one region for each partition of the response.
func (c *caller) countFetched(response *kmsg.FetchResponse, records []protocol.Region, isFollower bool) {
	for i := range response.Topics {
		fetched, bytes := &response.Topics[i], 0
		for _, region := range records[:len(fetched.Partitions)] {
			bytes += region.Size
		}
		records = records[len(fetched.Partitions):]
		switch {
		case bytes == 0:
		case isFollower:
			c.Meter.Traffic.ReplicatedBytes.Add(uint64(bytes))
		case response.Version >= 13:
			c.countConsumed(fetched.TopicID, bytes)
		default:
			if topic := c.View().Image.Topic(fetched.Topic); topic != nil {
				c.countConsumed(topic.ID, bytes)
			}
		}
	}
}

func (c *caller) countConsumed(topic protocol.UUID, bytes int) {
	if bytes > 0 && !c.IsInside {
		c.Meter.Traffic.Topic(topic).FetchedBytes.Add(uint64(bytes))
	}
}
