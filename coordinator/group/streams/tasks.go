package streams

import (
	"cmp"
	"slices"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/protocol/codec"
)

// Task is one subtopology's work on one partition number of its inputs.
type Task struct {
	Subtopology string
	Partition   int32
}

// Compare orders tasks by subtopology and then by partition.
func (t Task) Compare(other Task) int {
	return cmp.Or(compareIDs(t.Subtopology, other.Subtopology), cmp.Compare(t.Partition, other.Partition))
}

// Role is what a member does with a task. The zero Role is nothing.
type Role int8

// The roles, in the order in which requests and records list them.
const (
	Active  Role = iota + 1 // it processes the input
	Standby                 // it follows the changelogs, to be ready to take over
	Warmup                  // a standby that is about to take over. No assignor of Kafka 4.4 makes one
)

// Duty is a member's part in a task.
type Duty struct {
	Role Role
	// Since is the member epoch at which an active task became the member's. It is 0 in a target.
	Since int32
}

// Tasks is what one member has, or should have.
type Tasks map[Task]Duty

// FromLists is the reverse of List. A task that is listed twice gets the first of its roles.
func FromLists(active, standby, warmup []kmsg.TaskIDs) Tasks {
	tasks := Tasks{}
	for i, list := range [][]kmsg.TaskIDs{active, standby, warmup} {
		for _, ids := range list {
			for _, partition := range ids.Partitions {
				task := Task{ids.SubtopologyID, partition}
				tasks[task] = cmp.Or(tasks[task], Duty{Role: Active + Role(i)})
			}
		}
	}
	return tasks
}

// List returns the tasks of one role in order. It is never nil, which on the wire means unchanged.
func (t Tasks) List(role Role) []kmsg.TaskIDs {
	var tasks []Task
	for task, duty := range t {
		if duty.Role == role {
			tasks = append(tasks, task)
		}
	}
	slices.SortFunc(tasks, Task.Compare)
	list := []kmsg.TaskIDs{}
	for i, task := range tasks {
		if i == 0 || task.Subtopology != tasks[i-1].Subtopology {
			list = append(list, kmsg.TaskIDs{SubtopologyID: task.Subtopology})
		}
		last := &list[len(list)-1]
		last.Partitions = append(last.Partitions, task.Partition)
	}
	return list
}

// Lists returns the tasks of every role.
func (t Tasks) Lists() kmsg.StreamsAssignment {
	return kmsg.StreamsAssignment{
		ActiveTasks: t.List(Active), StandbyTasks: t.List(Standby), WarmupTasks: t.List(Warmup),
	}
}

// IsWithin reports whether other has each of the tasks, in the same role.
func (t Tasks) IsWithin(other Tasks) bool {
	for task, duty := range t {
		if other[task].Role != duty.Role {
			return false
		}
	}
	return true
}

// Overlaps reports whether other has one of the tasks, in the same role.
func (t Tasks) Overlaps(other Tasks) bool {
	for task, duty := range t {
		if other[task].Role == duty.Role {
			return true
		}
	}
	return false
}

// storedTasks is some tasks of one subtopology in a record.
type storedTasks struct {
	kmsg.TaskIDs
	epochs []int32
}

func storedTasksFields(c *codec.Codec, s *storedTasks) {
	codec.String(c, &s.SubtopologyID)
	codec.List(c, &s.Partitions, codec.Int32)
	epochs := func(c *codec.Codec) { codec.List(c, &s.epochs, codec.Int32) }
	codec.Tags(c, codec.Tag{Present: s.epochs != nil, Fields: epochs})
}

// TargetFields is the three lists of a target in Kafka's records.
func TargetFields(c *codec.Codec, t *Tasks) { tasksFields(c, t, false, 0) }

// CurrentFields is TargetFields with the epochs of active tasks. Those stored without one get the fallback.
func CurrentFields(c *codec.Codec, t *Tasks, fallback int32) { tasksFields(c, t, true, fallback) }

func tasksFields(c *codec.Codec, t *Tasks, hasEpochs bool, fallback int32) {
	if c.IsReading() {
		*t = Tasks{}
	}
	for role := Active; role <= Warmup; role++ {
		var stored []storedTasks
		if !c.IsReading() {
			stored = t.store(role, hasEpochs && role == Active)
		}
		if codec.List(c, &stored, storedTasksFields); c.IsReading() {
			t.load(role, stored, fallback)
		}
	}
}

func (t Tasks) store(role Role, hasEpochs bool) (stored []storedTasks) {
	for _, ids := range t.List(role) {
		entry := storedTasks{TaskIDs: ids}
		if hasEpochs {
			for _, partition := range ids.Partitions {
				entry.epochs = append(entry.epochs, t[Task{ids.SubtopologyID, partition}].Since)
			}
		}
		stored = append(stored, entry)
	}
	return stored
}

func (t Tasks) load(role Role, stored []storedTasks, fallback int32) {
	for _, entry := range stored {
		for i, partition := range entry.Partitions {
			duty := Duty{Role: role}
			if i < len(entry.epochs) {
				duty.Since = entry.epochs[i]
			} else if role == Active {
				duty.Since = fallback
			}
			t[Task{entry.SubtopologyID, partition}] = duty
		}
	}
}
