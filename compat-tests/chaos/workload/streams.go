package workload

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/compat-tests/chaos/history"
)

const (
	streamsRole = "streams"
	// statefulTasks is the size of the two internal topics that the brokers must make.
	statefulTasks = 1
)

// streamsTopology names each subtopology without state for the topic that it reads.
func streamsTopology(g group) *kmsg.StreamsGroupHeartbeatRequestTopology {
	topology := &kmsg.StreamsGroupHeartbeatRequestTopology{}
	topology.Subtopologies = []kmsg.StreamsGroupHeartbeatRequestTopologySubtopology{{
		SubtopologyID:           "stateful",
		RepartitionSourceTopics: []kmsg.TopicInfo{{Topic: "streams-repartition", NumPartitions: statefulTasks}},
		StateChangelogTopics:    []kmsg.TopicInfo{{Topic: "streams-changelog"}},
	}}
	for _, t := range g.topics {
		topology.Subtopologies = append(topology.Subtopologies, kmsg.StreamsGroupHeartbeatRequestTopologySubtopology{
			SubtopologyID: t.name, SourceTopics: []string{t.name}, RepartitionSinkTopics: []string{"streams-repartition"},
		})
	}
	return topology
}

func (r *Run) startStreams() {
	if r.plan.StreamsGroup {
		g := group{name: streamsRole + groupSuffix, topics: []*topic{r.plain, r.ledger}}
		r.spawnMembers(streamsRole, func(w *worker) error { return runStreamThread(w, g) })
	}
}

// streamThread speaks the streams protocol, which no Go client does. It processes nothing, and commits
// for each of its active tasks. It commits once more for a task that it has been told to give up.
type streamThread struct {
	*worker
	c           *client
	g           group
	coordinator kmsg.Requestor // nil until it is found
	epoch       int32
	owned       kmsg.StreamsAssignment
	// since has when each active task came, for those that read one of the group's topics.
	since map[history.Partition]history.Moment
}

// runStreamThread is one life of a member, which ends when it crashes, leaves or is fenced.
func runStreamThread(w *worker, g group) error {
	c, err := w.connect()
	if err != nil {
		return err
	}
	defer c.end()
	none := []kmsg.TaskIDs{}
	s := &streamThread{worker: w, c: c, g: g, owned: kmsg.StreamsAssignment{ActiveTasks: none, StandbyTasks: none, WarmupTasks: none}}
	leaves, leaveAt := w.plan.Lifetime > 0 && w.oneIn(2), time.Now().Add(w.around(w.plan.Lifetime))
	if !leaves {
		w.doom(c)
	}
	for c.life.Err() == nil && sleep(w.crew.working, w.around(heartbeatInterval/2)) {
		if leaves && w.calm.Load() == 0 && time.Now().After(leaveAt) {
			s.epoch = -1
			_, err := s.heartbeat()
			return err
		}
		err := s.step()
		if errors.Is(err, kerr.UnknownMemberID) || errors.Is(err, kerr.FencedMemberEpoch) || errors.Is(err, kerr.GroupIDNotFound) {
			return err
		}
		if w.report(err); err != nil {
			s.coordinator = nil
		}
	}
	return nil
}

func (s *streamThread) step() error {
	resp, err := s.heartbeat()
	if err != nil {
		return err
	}
	arrived := s.log.Now()
	s.epoch = resp.MemberEpoch
	if s.commit(); resp.ActiveTasks == nil {
		return nil
	}
	s.owned = kmsg.StreamsAssignment{ActiveTasks: resp.ActiveTasks, StandbyTasks: resp.StandbyTasks, WarmupTasks: resp.WarmupTasks}
	since := map[history.Partition]history.Moment{}
	for _, tasks := range resp.ActiveTasks {
		for _, number := range tasks.Partitions {
			p := history.Partition{Topic: tasks.SubtopologyID, Number: number}
			since[p] = cmp.Or(s.since[p], arrived)
		}
	}
	s.since = since
	return nil
}

func findCoordinator(ctx context.Context, c *kgo.Client, group string) (kmsg.Requestor, error) {
	found := adminOf(c).FindGroupCoordinators(ctx, group)[group]
	if found.Err != nil {
		return nil, found.Err
	}
	return c.Broker(int(found.NodeID)), nil
}

func (s *streamThread) heartbeat() (resp *kmsg.StreamsGroupHeartbeatResponse, err error) {
	if s.coordinator == nil {
		if s.coordinator, err = findCoordinator(s.c.life, s.c.Client, s.g.name); err != nil {
			return nil, err
		}
	}
	req := kmsg.NewPtrStreamsGroupHeartbeatRequest()
	req.Group, req.MemberID, req.MemberEpoch = s.g.name, s.c.name, s.epoch
	req.ActiveTasks, req.StandbyTasks, req.WarmupTasks = s.owned.ActiveTasks, s.owned.StandbyTasks, s.owned.WarmupTasks
	if s.epoch == 0 {
		req.Topology, req.ProcessID = streamsTopology(s.g), &s.name
		req.RebalanceTimeoutMillis = int32(2 * sessionTimeout.Milliseconds())
	}
	if resp, err = req.RequestWith(s.c.life, s.coordinator); err != nil {
		return nil, err
	}
	return resp, kerr.ErrorForCode(resp.ErrorCode)
}

// commit shows that the member still has its tasks. A heartbeat would not, since a
// coordinator that has been replaced may answer one.
func (s *streamThread) commit() {
	req := kmsg.NewPtrOffsetCommitRequest()
	req.Group, req.MemberID, req.Generation = s.g.name, s.c.name, s.epoch
	var tasks []history.Partition
	for _, t := range s.g.topics {
		committed := kmsg.OffsetCommitRequestTopic{Topic: t.name, TopicID: t.id}
		for number := range t.partitions.Load() {
			if p := t.partition(number); s.since[p] != 0 {
				tasks = append(tasks, p)
				committed.Partitions = append(committed.Partitions, kmsg.OffsetCommitRequestTopicPartition{Partition: number, LeaderEpoch: -1})
			}
		}
		if len(committed.Partitions) > 0 {
			req.Topics = append(req.Topics, committed)
		}
	}
	if len(tasks) == 0 {
		return
	}
	sent := s.log.Now()
	resp, err := req.RequestWith(s.c.life, s.coordinator)
	for i := 0; err == nil && i < len(resp.Topics); i++ {
		for _, p := range resp.Topics[i].Partitions {
			err = cmp.Or(err, kerr.ErrorForCode(p.ErrorCode))
		}
	}
	if s.report(err); err != nil {
		return
	}
	for _, p := range tasks {
		s.log.AddTenure(history.Tenure{Client: s.c.name, Group: s.g.name, Task: p, From: s.since[p], Until: sent})
	}
	s.completed.Add(1)
}

// checkStreamsSettled passes once every task is active on a member, and the one with state has a standby.
func (r *Run) checkStreamsSettled(ctx context.Context) error {
	const name = streamsRole + groupSuffix
	coordinator, err := findCoordinator(ctx, r.control, name)
	if err != nil {
		return err
	}
	resp, err := (&kmsg.StreamsGroupDescribeRequest{Groups: []string{name}}).RequestWith(ctx, coordinator)
	if err != nil {
		return err
	}
	count := func(lists []kmsg.TaskIDs) (tasks int32) {
		for _, ids := range lists {
			tasks += int32(len(ids.Partitions))
		}
		return tasks
	}
	var active, standby int32
	for _, m := range resp.Groups[0].Members {
		active, standby = active+count(m.Assignment.ActiveTasks), standby+count(m.Assignment.StandbyTasks)
	}
	tasks := r.plain.partitions.Load() + r.ledger.partitions.Load() + statefulTasks
	if state := resp.Groups[0].State; state != "Stable" || active < tasks || standby != statefulTasks {
		return errors.Join(fmt.Errorf("it is %s, with %d of %d tasks active and %d standbys", state, active, tasks, standby),
			kerr.ErrorForCode(resp.Groups[0].ErrorCode))
	}
	return nil
}
