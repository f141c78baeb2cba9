package replica

import (
	"context"
	"sync"
	"time"

	"github.com/klamm-io/klamm/protocol"
	"github.com/klamm-io/klamm/protocol/wait"
	"github.com/klamm-io/klamm/storage"
)

// diskPatience is how long one task may take before metadata stops waiting for its directory.
const diskPatience = 250 * time.Millisecond

// dirQueues runs what a metadata change needs of a disk: deleting a log, recovering one, or
// what has to come before a replica leads. Each log directory has a queue, and a goroutine
// while that has tasks.
//
// Apply waits for the queues as long as they move, so on a working disk a change is complete
// when it is published. A disk that hangs is waited for once, for diskPatience. Its tasks then
// stay behind, in order, while metadata and the other disks go on.
type dirQueues struct {
	store   *storage.Store
	workers *sync.WaitGroup

	mu    sync.Mutex // guards the maps and the queues in them
	byDir map[int]*dirQueue
	// lastByName is each name's last unfinished task. A topic that is created again
	// has to wait for the deletion of its namesake, whichever directory it will get.
	lastByName map[protocol.TopicPartition]*dirTask
}

type dirQueue struct {
	dirIndex int
	tasks    []*dirTask    // the first is running
	beganAt  time.Time     // of the first
	drained  chan struct{} // closed with the end of the last
}

type dirTask struct {
	queue *dirQueue
	name  protocol.TopicPartition
	run   func()
}

func newDirQueues(store *storage.Store, workers *sync.WaitGroup) *dirQueues {
	return &dirQueues{
		store: store, workers: workers,
		byDir: map[int]*dirQueue{}, lastByName: map[protocol.TopicPartition]*dirTask{},
	}
}

// add runs a task after the earlier ones for the same name, on the queue of the directory
// that has the log. The caller has the Manager's turn.
func (d *dirQueues) add(name protocol.TopicPartition, run func()) {
	dirIndex, isStored := d.store.DirIndexOf(name)
	if !isStored {
		dirIndex = unknown
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	if last := d.lastByName[name]; last != nil {
		dirIndex = last.queue.dirIndex
	}
	q := d.byDir[dirIndex]
	if q == nil {
		q = &dirQueue{dirIndex: dirIndex, beganAt: time.Now(), drained: make(chan struct{})}
		d.byDir[dirIndex] = q
	}
	task := &dirTask{queue: q, name: name, run: run}
	d.lastByName[name] = task
	if q.tasks = append(q.tasks, task); len(q.tasks) == 1 {
		d.workers.Go(func() {
			for next := task; next != nil; next = d.finish(next) {
				next.run()
			}
		})
	}
}

// finish returns the next task of the same queue, or nil.
func (d *dirQueues) finish(task *dirTask) *dirTask {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.lastByName[task.name] == task {
		delete(d.lastByName, task.name)
	}
	q := task.queue
	if q.tasks, q.beganAt = q.tasks[1:], time.Now(); len(q.tasks) > 0 {
		return q.tasks[0]
	}
	delete(d.byDir, q.dirIndex)
	close(q.drained)
	return nil
}

// hasTask reports whether a task for the name is queued or running.
func (d *dirQueues) hasTask(name protocol.TopicPartition) bool {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.lastByName[name] != nil
}

// await returns when every queue is empty or stuck, or ctx has ended.
func (d *dirQueues) await(ctx context.Context) {
	for drained, patience := d.moving(); drained != nil && ctx.Err() == nil; drained, patience = d.moving() {
		wait.For(ctx, drained, patience)
	}
}

// moving returns a queue that is not stuck, with the time until it would be, or nil.
func (d *dirQueues) moving() (drained <-chan struct{}, patience time.Duration) {
	d.mu.Lock()
	defer d.mu.Unlock()
	for _, q := range d.byDir {
		if patience = diskPatience - time.Since(q.beganAt); patience > 0 {
			return q.drained, patience
		}
	}
	return nil, 0
}
