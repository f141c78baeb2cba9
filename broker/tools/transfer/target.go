package transfer

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync/atomic"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/protocol"
	"github.com/klamm-io/klamm/protocol/imported"
)

// target is a running Klamm as a sink.
//
// Each topic that it fills has a mark, the setting imported.Setting, which names its source and keeps
// other writes out. A later run from the same source recognizes the mark and goes on from the logs' ends.
// At the end the marks change twice, each time for all topics at once:
//
//	SOURCE ──► SOURCE closing ──► none
//
// Open transactions are aborted in between. Their markers take offsets that the source may give to
// other records, so from "closing" on nothing more is copied, and a later run only completes the rest.
type target struct {
	cluster
	origin   string // the source cluster, or the backup
	replicas int16  // zero keeps the source's
	notes    notes
	// known is the layout that writes go by. Any of them may replace it.
	known atomic.Pointer[layout]
}

const closingSuffix = " closing"

func newTarget(client *kgo.Client, origin string, replicas int16) *target {
	return &target{cluster: newCluster(client), origin: origin, replicas: replicas}
}

func (t *target) mark(sourceTopicID string) string { return t.origin + "/" + sourceTopicID }

// marks returns those of the topics that exist, each with its mark or with "".
func (t *target) marks(ctx context.Context, topics []topic) (map[string]string, error) {
	l, err := t.refresh(ctx)
	if err != nil {
		return nil, err
	}
	var existing []string
	for _, topic := range topics {
		if l.topics[topic.Name] != nil {
			existing = append(existing, topic.Name)
		}
	}
	all, err := t.settings(ctx, kmsg.ConfigResourceTypeTopic, existing)
	marks := map[string]string{}
	for name, s := range all {
		marks[name] = s.own[imported.Setting]
	}
	return marks, err
}

func (t *target) refresh(ctx context.Context) (*layout, error) {
	l, err := t.layout(ctx)
	if err == nil {
		t.known.Store(&l)
	}
	return &l, err
}

// setMarks gives the topics their marks with a suffix, or with nil removes them.
func (t *target) setMarks(ctx context.Context, topics []topic, suffix *string) error {
	all := changes{}
	for _, topic := range topics {
		all[topic.Name] = map[string]*string{imported.Setting: nil, imported.LeaseSetting: nil}
		if suffix != nil {
			all[topic.Name][imported.Setting] = new(t.mark(topic.ID) + *suffix)
		}
	}
	return t.alter(ctx, kmsg.ConfigResourceTypeTopic, all)
}

// open changes nothing unless it can take every one of the topics.
func (t *target) open(ctx context.Context, topics []topic) (offsets, error) {
	marks, err := t.marks(ctx, topics)
	if err != nil {
		return nil, err
	}
	l := t.known.Load()
	unmarked, err := t.checkExisting(ctx, l, topics, marks)
	if err != nil {
		return nil, err
	}
	if err := t.setMarks(ctx, unmarked, new("")); err != nil {
		return nil, err
	}
	for _, topic := range topics {
		if err := t.shape(ctx, l, topic); err != nil {
			return nil, err
		}
	}
	if err := t.setTopicSettings(ctx, topics); err != nil {
		return nil, err
	}
	ends, err := t.ends(ctx, topics)
	for _, topic := range unmarked {
		if err == nil && !isEmpty(topic, ends) { // a producer was quicker than the mark
			err = errors.Join(errHasRecords([]string{topic.Name}), t.setMarks(ctx, unmarked, nil))
		}
	}
	return ends, err
}

func isEmpty(t topic, ends offsets) bool {
	for _, tp := range partitionsOf(t.Name, t.Partitions) {
		if ends[tp] > 0 {
			return false
		}
	}
	return true
}

func errHasRecords(names []string) error {
	return fmt.Errorf("the target has records in %s, and they are never overwritten; "+
		"delete those topics there, or leave them out", some(names))
}

// checkExisting returns the topics that exist without a mark and were never written to.
func (t *target) checkExisting(
	ctx context.Context, l *layout, topics []topic, marks map[string]string,
) (unmarked []topic, err error) {
	var wanted []protocol.TopicPartition
	for _, topic := range topics {
		mark, exists := marks[topic.Name]
		if !exists {
			continue
		}
		switch count := int32(len(l.topics[topic.Name].Partitions)); {
		case mark != "" && mark != t.mark(topic.ID):
			return nil, fmt.Errorf("topic %s on the target is partly filled from another source (%s); "+
				"finish that, or delete the topic", topic.Name, mark)
		case count > topic.Partitions:
			return nil, fmt.Errorf("topic %s has %d partitions on the target and %d in the source; delete it on the target",
				topic.Name, count, topic.Partitions)
		case mark == "":
			unmarked, wanted = append(unmarked, topic), append(wanted, partitionsOf(topic.Name, count)...)
		}
	}
	var ends offsets
	err = t.retry(ctx, func() error {
		ends, err = t.listOffsets(ctx, latest, wanted)
		return err
	})
	var used []string
	for _, topic := range unmarked {
		if !isEmpty(topic, ends) {
			used = append(used, topic.Name)
		}
	}
	if len(used) > 0 {
		return nil, errHasRecords(used)
	}
	return unmarked, err
}

const controllerTimeoutMs = 30_000

// shape creates a topic with its mark, or gives one that exists the partitions that it lacks.
func (t *target) shape(ctx context.Context, l *layout, topic topic) error {
	var err error
	switch existing := l.topics[topic.Name]; {
	case existing == nil:
		replicas := cmp.Or(t.replicas, min(topic.Replicas, int16(l.brokers)))
		if t.replicas == 0 && replicas < topic.Replicas {
			t.notes.add("Topics with %d replicas get %d, one on each of the target's brokers.", topic.Replicas, replicas)
		}
		err = t.retry(ctx, func() error { return t.create(ctx, topic, replicas) })
	case len(existing.Partitions) < int(topic.Partitions):
		err = t.retry(ctx, func() error {
			replies, err := t.admin.UpdatePartitions(ctx, int(topic.Partitions), topic.Name)
			if err = cmp.Or(err, replies.Error()); errors.Is(err, kerr.InvalidPartitions) {
				return nil // an earlier attempt has done it
			}
			return unanswered(err)
		})
	}
	if errors.Is(err, kerr.InvalidConfig) {
		return fmt.Errorf("the target must be a Klamm that can import, with all its nodes upgraded: %w", err)
	} else if err != nil {
		return fmt.Errorf("creating topic %s: %w", topic.Name, err)
	}
	return nil
}

func (t *target) create(ctx context.Context, topic topic, replicas int16) error {
	reply, err := (&kmsg.CreateTopicsRequest{TimeoutMillis: controllerTimeoutMs, Topics: []kmsg.CreateTopicsRequestTopic{{
		Topic: topic.Name, NumPartitions: topic.Partitions, ReplicationFactor: replicas,
		Configs: []kmsg.CreateTopicsRequestTopicConfig{{Name: imported.Setting, Value: new(t.mark(topic.ID))}},
	}}}).RequestWith(ctx, t.client)
	if err != nil || len(reply.Topics) == 0 {
		return unanswered(err)
	}
	if err = refusal(reply.Topics[0].ErrorCode, reply.Topics[0].ErrorMessage); errors.Is(err, kerr.TopicAlreadyExists) {
		return nil // from an earlier attempt; if not, it lacks the mark and takes no step
	}
	return err
}

// finish sets all that goes with the records, and opens the topics. It drops from all what was not taken.
func (t *target) finish(ctx context.Context, all *contents) error {
	if err := t.setTopicSettings(ctx, all.Topics); err != nil {
		return err
	}
	for _, g := range all.Groups {
		if err := t.setGroup(ctx, g); err != nil {
			return err
		}
	}
	acls, quotas := all.ACLs, all.Quotas
	if err := t.retry(ctx, func() (err error) {
		if all.Quotas, err = t.setQuotas(ctx, quotas); err == nil {
			all.ACLs, err = t.createACLs(ctx, acls)
		}
		return err
	}); err != nil {
		return err
	}
	return t.close(ctx, all.Topics)
}

func (t *target) close(ctx context.Context, topics []topic) error {
	if err := t.setMarks(ctx, topics, new(closingSuffix)); err != nil {
		return err
	}
	if _, err := t.stepAll(ctx, topics, func(topic topic) imported.Step {
		return imported.Step{Source: t.mark(topic.ID) + closingSuffix, AbortsOpen: true}
	}); err != nil {
		return err
	}
	if err := t.setMarks(ctx, topics, nil); err != nil {
		return err
	}
	// Producers may start as soon as this returns, so every leader must have heard.
	_, err := t.stepAll(ctx, topics, func(topic) imported.Step { return imported.Step{} })
	return err
}

// completeClosing finishes a run that was interrupted in close, and returns its report, or nil if there is none.
func (t *target) completeClosing(ctx context.Context, topics []topic) (*Report, error) {
	marks, err := t.marks(ctx, topics)
	var closing contents
	for _, topic := range topics {
		if marks[topic.Name] == t.mark(topic.ID)+closingSuffix {
			topic.Partitions = int32(len(t.known.Load().topics[topic.Name].Partitions))
			closing.Topics = append(closing.Topics, topic)
		}
	}
	if err != nil || len(closing.Topics) == 0 {
		return nil, err
	}
	note := "An earlier run had copied everything, so this one only opened its topics."
	return new(closing.report(0, notes{note})), t.close(ctx, closing.Topics)
}
