package streams

import (
	"cmp"
	"slices"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// Member is one thread of an application, as the assignor sees it.
type Member struct {
	// ProcessID is the same for the threads of one instance, which share their state directory.
	ProcessID string
	// Place has the member's value for each tag that standbys are spread over, such as its zone.
	Place []string
	// Previous is its part of the last target.
	Previous Tasks
	// Offsets says how much state its instance has of each task, in use or left on disk.
	Offsets []kmsg.TaskOffset
}

// Assign is the sticky assignor. It returns the tasks of each member, in the members' order.
//
// Moving a task costs the time to restore its state, so it moves as few as these rules allow:
//
//   - Each task is active on one member, and members' counts of those differ by at most one.
//   - A task with a changelog has so many standbys, as far as there are other instances. No
//     instance has a task twice.
//   - The copies of a task are in different places where they can be.
//
// An active task that must move goes to an instance that has its state, if one has room.
func Assign(topology *Topology, taskCounts map[string]int32, members []Member, standbys int) []Tasks {
	if len(members) == 0 {
		return nil
	}
	var all, stateful []Task
	for _, s := range topology.Subtopologies {
		for partition := range taskCounts[s.SubtopologyID] {
			all = append(all, Task{s.SubtopologyID, partition})
			if len(s.StateChangelogTopics) > 0 {
				stateful = append(stateful, Task{s.SubtopologyID, partition})
			}
		}
	}
	p := newPlan(members)
	p.assignActive(all)
	p.assignStandbys(stateful, min(standbys, len(p.instances)-1), len(all))
	parts := make([]Tasks, len(members))
	for i, t := range p.threads {
		parts[i] = t.tasks
	}
	return parts
}

type thread struct {
	instance *instance
	rank     int // among the threads of its instance
	tasks    Tasks
}

type instance struct {
	place   []string
	threads []*thread
	tasks   int
}

func (i *instance) load() float64 { return float64(i.tasks) / float64(len(i.threads)) }

func (i *instance) idlest() *thread {
	return slices.MinFunc(i.threads, func(a, b *thread) int { return len(a.tasks) - len(b.tasks) })
}

// stateCopy is a thread that has state of a task.
type stateCopy struct {
	thread *thread
	role   Role // what it had the task as; zero if it only reported an offset
	offset int64
}

// plan is one run of Assign.
type plan struct {
	threads   []*thread
	instances []*instance
	copies    map[Task][]stateCopy // the most complete first
	holders   map[Task][]*instance // in the new target
}

func newPlan(members []Member) *plan {
	p := &plan{copies: map[Task][]stateCopy{}, holders: map[Task][]*instance{}}
	byID := map[string]*instance{}
	for _, m := range members {
		if byID[m.ProcessID] == nil {
			byID[m.ProcessID] = &instance{place: m.Place}
			p.instances = append(p.instances, byID[m.ProcessID])
		}
		home := byID[m.ProcessID]
		t := &thread{instance: home, rank: len(home.threads), tasks: Tasks{}}
		home.threads, p.threads = append(home.threads, t), append(p.threads, t)
		for task, duty := range m.Previous {
			p.copies[task] = append(p.copies[task], stateCopy{thread: t, role: duty.Role})
		}
		for _, reported := range m.Offsets {
			task := Task{reported.SubtopologyID, reported.Partition}
			if m.Previous[task].Role == 0 {
				p.copies[task] = append(p.copies[task], stateCopy{thread: t})
			}
			p.copies[task][len(p.copies[task])-1].offset = reported.Offset
		}
	}
	const onlyOnDisk = Warmup + 1
	for _, copies := range p.copies {
		slices.SortStableFunc(copies, func(a, b stateCopy) int {
			byRole := cmp.Compare(cmp.Or(a.role, onlyOnDisk), cmp.Or(b.role, onlyOnDisk))
			return cmp.Or(byRole, cmp.Compare(b.offset, a.offset))
		})
	}
	return p
}

func (p *plan) give(t *thread, task Task, role Role) {
	t.tasks[task] = Duty{Role: role}
	t.instance.tasks++
	p.holders[task] = append(p.holders[task], t.instance)
}

func (p *plan) assignActive(tasks []Task) {
	// Every thread has room for its share, and so many of them for one more.
	share, spare := len(tasks)/len(p.threads), len(tasks)%len(p.threads)
	offer := func(t *thread, task Task) bool {
		if len(t.tasks) > share || len(t.tasks) == share && spare == 0 {
			return false
		}
		if len(t.tasks) == share {
			spare--
		}
		p.give(t, task, Active)
		return true
	}
	// In this order a thread that has too many gives up some of each subtopology.
	left := slices.Clone(tasks)
	slices.SortStableFunc(left, func(a, b Task) int { return cmp.Compare(a.Partition, b.Partition) })
	left = slices.DeleteFunc(left, func(task Task) bool {
		copies := p.copies[task]
		return len(copies) > 0 && copies[0].role == Active && offer(copies[0].thread, task)
	})
	left = slices.DeleteFunc(left, func(task Task) bool {
		return slices.ContainsFunc(p.copies[task], func(c stateCopy) bool {
			return c.role != 0 && offer(c.thread, task) || offer(c.thread.instance.idlest(), task)
		})
	})
	p.deal(left)
}

// deal gives tasks to the threads that have the fewest, taking turns among the instances.
func (p *plan) deal(tasks []Task) {
	slices.SortFunc(tasks, Task.Compare)
	turns := slices.Clone(p.threads)
	slices.SortStableFunc(turns, func(a, b *thread) int { return a.rank - b.rank })
	for level := 0; len(tasks) > 0; level++ {
		for _, t := range turns {
			if len(t.tasks) == level && len(tasks) > 0 {
				p.give(t, tasks[0], Active)
				tasks = tasks[1:]
			}
		}
	}
}

func (p *plan) assignStandbys(tasks []Task, standbys, activeCount int) {
	if standbys == 0 {
		return
	}
	limit := (activeCount + len(tasks)*standbys + len(p.threads) - 1) / len(p.threads)
	lacks := func(task Task) bool { return len(p.holders[task]) <= standbys }
	for _, task := range tasks {
		for _, c := range p.copies[task] {
			t := c.thread
			if c.role == 0 {
				t = t.instance.idlest()
			}
			if lacks(task) && len(t.tasks) < limit && p.isWellPlaced(t.instance, task) {
				p.give(t, task, Standby)
			}
		}
	}
	for _, task := range tasks {
		for lacks(task) {
			p.give(p.threadFor(p.bestInstance(task), task), task, Standby)
		}
	}
}

// threadFor spares an instance the move of a task between its own threads.
func (p *plan) threadFor(home *instance, task Task) *thread {
	idlest := home.idlest()
	for _, c := range p.copies[task] {
		if c.role != 0 && c.thread.instance == home && len(c.thread.tasks) == len(idlest.tasks) {
			return c.thread
		}
	}
	return idlest
}

func (p *plan) isWellPlaced(candidate *instance, task Task) bool {
	if slices.Contains(p.holders[task], candidate) {
		return false
	}
	clashes := p.clashes(candidate, task)
	return clashes == 0 || clashes == p.clashes(p.bestInstance(task), task)
}

// bestInstance returns where a task's next standby goes. Some instance must be without the task.
func (p *plan) bestInstance(task Task) (best *instance) {
	var fewest int
	for _, candidate := range p.instances {
		if slices.Contains(p.holders[task], candidate) {
			continue
		}
		clashes := p.clashes(candidate, task)
		if best == nil || clashes < fewest || clashes == fewest && candidate.load() < best.load() {
			best, fewest = candidate, clashes
		}
	}
	return best
}

// clashes counts the tags in which an instance is like those that have the task already.
func (p *plan) clashes(candidate *instance, task Task) (count int) {
	for _, holder := range p.holders[task] {
		for tag, value := range candidate.place {
			if holder.place[tag] == value {
				count++
			}
		}
	}
	return count
}
