package workload

import (
	"errors"
	"fmt"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/compat-tests/chaos/history"
	"github.com/klamm-io/klamm/protocol/record"
)

const recreatedTopic = "recreated"

// recreate makes a topic, uses it and deletes it, over and over. Every request
// names the topic by id, so none can reach another incarnation, and any record
// or offset that an incarnation inherits is a phantom.
func recreate(w *worker, retired map[[16]byte]bool) error {
	c, err := w.connect()
	if err != nil {
		return err
	}
	defer c.end()
	for w.pause(3) {
		t, err := w.createTopic(c.life, c.Client, recreatedTopic, 1, nil)
		if err != nil {
			w.report(err)
			continue
		}
		if !retired[t.id] {
			retired[t.id] = true
			t.label = fmt.Sprint(t.name, "#", len(retired))
			w.useOnce(c, t)
		}
		req := kmsg.NewPtrDeleteTopicsRequest()
		req.TimeoutMillis, req.Topics = adminTimeoutMs, []kmsg.DeleteTopicsRequestTopic{{TopicID: t.id}}
		_, err = req.RequestWith(c.life, c)
		w.report(err)
	}
	return nil
}

// useOnce needs none of its steps to succeed: the history has those that do.
func (w *worker) useOnce(c *client, t *topic) {
	g := group{name: recreatedTopic + groupSuffix, topics: []*topic{t}}
	_, _ = w.readGroupOffsets(c.life, c.Client, g)
	w.commitAs(c, identity{client: c.name, group: g.name, generation: -1}, t, history.Unknown, commitOffset)
	for round := 0; round < 3 && w.pause(2); round++ {
		w.appendOnce(c, t, fmt.Sprint(c.name, ".", round))
		p, err := describePartition(c.life, c.Client, t.name, 0)
		if err != nil {
			continue
		}
		replica := pick(w.random, p.Replicas...)
		fetched, _, _ := fetchFrom(c.life, c.Broker(int(replica)), t, 0, 0, false)
		poll := history.Poll{Client: fmt.Sprint(c.name, ".", round), Partition: t.partition(0)}
		for _, r := range fetched.Records {
			poll.Records = append(poll.Records, history.Record{Offset: r.Offset, Value: valueOf(r)})
		}
		w.log.AddPoll(poll)
	}
}

// appendOnce sends one record, once, so it needs no idempotence.
func (w *worker) appendOnce(c *client, t *topic, sender string) {
	batch, values := w.newBatch(record.NoProducer, history.Send{Client: sender, Partition: t.partition(0)}, 1)
	if offset, err := produceBatch(c, t, 0, batch); err == nil {
		w.log.EndSend(values[0], history.Succeeded, offset)
	} else if errors.Is(err, kerr.NotEnoughReplicas) { // which comes only before the append
		w.log.EndSend(values[0], history.Failed, history.NoOffset)
	}
}
