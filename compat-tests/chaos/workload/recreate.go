package workload

import (
	"fmt"
	"time"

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
		described, err := describe(c.life, c.Client, t.name)
		if err != nil || described[0].Partitions[0].Leader < 0 {
			continue
		}
		p := described[0].Partitions[0]
		w.appendOnce(c, t, p.Leader, fmt.Sprint(c.name, ".", round))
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
func (w *worker) appendOnce(c *client, t *topic, leader int32, sender string) {
	value := w.log.BeginSend(history.Send{Client: sender, Partition: t.partition(0)})
	batch := record.NewBuilder(record.NoProducer)
	batch.Add(time.Now().UnixMilli(), nil, payload(value))
	req := kmsg.NewPtrProduceRequest()
	req.Acks, req.TimeoutMillis = -1, adminTimeoutMs
	req.Topics = []kmsg.ProduceRequestTopic{{TopicID: t.id, Partitions: []kmsg.ProduceRequestTopicPartition{{Records: batch.Finish()}}}}
	resp, err := req.RequestWith(c.life, c.Broker(int(leader)))
	if err != nil {
		return
	}
	switch answer := resp.Topics[0].Partitions[0]; answer.ErrorCode {
	case 0:
		w.log.EndSend(value, history.Succeeded, answer.BaseOffset)
	case kerr.NotEnoughReplicas.Code: // which comes only before the append
		w.log.EndSend(value, history.Failed, history.NoOffset)
	}
}
