package workload

import (
	"errors"
	"strconv"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

func (r *Run) startAdmin() {
	if r.plan.Admin {
		r.spawn(&r.writers, "admin", "", administer)
	}
	if r.plan.Recreation {
		retired := map[[16]byte]bool{}
		r.spawn(&r.writers, "recreator", "", func(w *worker) error { return recreate(w, retired) })
	}
}

// administer makes changes under load that must not cost a record.
func administer(w *worker) error {
	c, err := w.connect()
	if err != nil {
		return err
	}
	defer c.end()
	for w.pause(10) {
		w.report(pick(w.random, reassign, reassign, electPreferred, addPartition, changeMinISR, deleteRecords)(w, c))
	}
	return nil
}

// reassign moves a partition of any topic, internal ones included, to as many
// random brokers. One time in five it cancels the move at once.
func reassign(w *worker, c *client) error {
	all, err := describe(c.life, c.Client)
	if err != nil || len(all) == 0 {
		return err
	}
	t := pick(w.random, all...)
	number := pick(w.random, t.Partitions...).Partition
	var replicas []int32
	for _, index := range w.random.Perm(w.target.Brokers)[:w.plan.replicasOf(*t.Topic)] {
		replicas = append(replicas, int32(index+1))
	}
	move := func(to []int32) error {
		w.log.Notef("admin assigns %s-%d to %v", *t.Topic, number, to)
		moved, err := adminOf(c.Client).AlterPartitionAssignments(c.life, kadm.AlterPartitionAssignmentsReq{*t.Topic: {number: to}})
		if err = errors.Join(err, moved.Error()); errors.Is(err, kerr.NoReassignmentInProgress) {
			return nil
		}
		return err
	}
	if err := move(replicas); err != nil || !w.oneIn(5) {
		return err
	}
	return move(nil)
}

func electPreferred(w *worker, c *client) error {
	w.log.Notef("admin elects the preferred leaders")
	_, err := adminOf(c.Client).ElectLeaders(c.life, kadm.ElectPreferredReplica, nil)
	return err
}

func addPartition(w *worker, c *client) error {
	count := w.plain.partitions.Load() + 1
	if count > maxPartitions {
		return nil
	}
	w.log.Notef("admin gives %s %d partitions", w.plain.name, count)
	added, err := adminOf(c.Client).UpdatePartitions(c.life, int(count), w.plain.name)
	if err = errors.Join(err, added.Error()); err != nil && !errors.Is(err, kerr.InvalidPartitions) { // an earlier try made it
		return err
	}
	w.plain.partitions.Store(count)
	return nil
}

// changeMinISR raises a topic's minimum to all replicas for a moment.
func changeMinISR(w *worker, c *client) error {
	t := pick(w.random, w.topics...)
	set := func(size string) error {
		w.log.Notef("admin sets min.insync.replicas of %s to %q", t.name, size)
		return configure(c.life, c, kmsg.ConfigResourceTypeTopic, t.name, "min.insync.replicas", size)
	}
	usual := strconv.Itoa(w.plan.MinISR)
	if w.plan.OnDefaults {
		usual = ""
	}
	w.report(set(strconv.Itoa(int(w.plan.Replicas))))
	w.pause(5)
	err := set(usual)
	for err != nil && sleep(c.life, w.plan.Interval) {
		err = set(usual)
	}
	return err
}

func deleteRecords(w *worker, c *client) error {
	p, err := describePartition(c.life, c.Client, w.trimmed.name, 0)
	if err != nil {
		return err
	}
	end, err := w.readEnd(c.life, c.Client, w.trimmed.name, p, false)
	start := &w.trimmed.starts[0]
	if err != nil || end <= start.Load() {
		return err
	}
	below := start.Add(1 + w.random.Int64N(end-start.Load()))
	w.log.Trim(w.trimmed.partition(0), below)
	w.log.Notef("admin deletes %v below offset %d", w.trimmed.partition(0), below)
	deleted, err := adminOf(c.Client).DeleteRecords(c.life, kadm.Offsets{w.trimmed.name: {0: {At: below}}})
	return errors.Join(err, deleted.Error())
}
