package controller

import (
	"time"

	"go.uber.org/zap"

	"github.com/klamm-io/klamm/protocol"
	"github.com/klamm-io/klamm/replica/metadata"
)

// session stands for a broker process that is believed to be running.
type session struct {
	epoch      int64
	deadline   time.Time // zero for never
	isExtended bool      // the deadline was put off since the last heartbeat

	controlledShutdownIndex uint64 // of the entry that moved its leaderships away
	logEndQueries           map[protocol.PartitionID]logEndQuery
	unwritable              map[protocol.PartitionID]bool
}

// matchSessions makes the sessions match the image. An unfenced broker that
// this controller has not heard from gets a whole timeout to find it.
func (d *decision) matchSessions() {
	for id, s := range d.sessions {
		if broker := d.image.Broker(id); broker == nil || broker.Epoch != s.epoch {
			delete(d.sessions, id)
		}
	}
	for _, broker := range d.image.Brokers() {
		if !broker.Fenced && d.sessions[broker.ID] == nil {
			d.renewSession(broker)
		}
	}
}

func (d *decision) renewSession(broker *metadata.Broker) *session {
	s := d.sessions[broker.ID]
	if s == nil || s.epoch != broker.Epoch {
		s = &session{epoch: broker.Epoch}
		d.sessions[broker.ID] = s
	}
	if timeout := d.options.SessionTimeout; timeout > 0 {
		s.deadline, s.isExtended = d.now.Add(timeout), false
	}
	return s
}

func (s *session) isLive(now time.Time) bool {
	return s != nil && (s.deadline.IsZero() || now.Before(s.deadline))
}

func (d *decision) expireSessions() {
	var silent []*metadata.Broker
	timeout := d.options.SessionTimeout
	for _, broker := range d.image.Brokers() {
		s := d.sessions[broker.ID]
		switch {
		case s == nil || s.isLive(d.now):
		case !s.isExtended && d.now.Sub(s.deadline) > timeout/4:
			// The tick is late, so the controller itself was stalled, and the
			// broker's heartbeat may be waiting in a queue.
			s.deadline, s.isExtended = d.now.Add(timeout/2), true
		default:
			silent = append(silent, broker)
			if !broker.Fenced {
				d.options.Logger.Warn("fencing a broker that stopped sending heartbeats",
					zap.Int32("broker", broker.ID))
			}
		}
	}
	d.fence(silent...)
}

// SuspectDead fences a broker ahead of its timeout, on a strong hint that its
// process is gone. If the hint is wrong, its next heartbeat unfences it.
func (c *Controller) SuspectDead(image *metadata.Image, now time.Time, nodeID int32, epoch int64) []metadata.Record {
	d := c.begin(image, now)
	if broker := image.Broker(nodeID); broker != nil && broker.Epoch == epoch {
		if !broker.Fenced {
			c.options.Logger.Warn("fencing a broker whose process is gone", zap.Int32("broker", nodeID))
		}
		d.fence(broker)
	}
	return d.finish()
}

// fence ends the brokers' sessions together, so that none is elected in another's place.
func (d *decision) fence(brokers ...*metadata.Broker) {
	for _, broker := range brokers {
		delete(d.sessions, broker.ID)
		if !broker.Fenced {
			d.changeBroker(broker.ID, func(b *metadata.Broker) { b.Fenced = true })
		}
	}
	for _, broker := range brokers {
		d.changeHostedBy(broker.ID, onlySave)
	}
}

func (d *decision) changeBroker(id int32, change func(*metadata.Broker)) *metadata.Broker {
	record := &metadata.BrokerRecord{Broker: *d.image.Broker(id)}
	change(&record.Broker)
	d.apply(record)
	return d.image.Broker(id)
}
