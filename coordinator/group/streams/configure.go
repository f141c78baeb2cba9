package streams

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// Status tells a member why it has no tasks yet, or what else it should know. It is not an error.
type Status = kmsg.StreamsGroupHeartbeatResponseStatus

// The codes of a Status.
const (
	StaleTopology                = 0
	MissingSourceTopics          = 1
	IncorrectlyPartitionedTopics = 2
	MissingInternalTopics        = 3
	ShutdownApplication          = 4
	AssignmentDelayed            = 5
	MissingClientTags            = 6
)

// NewStatus formats a status's detail.
func NewStatus(code int8, format string, args ...any) Status {
	return Status{StatusCode: code, StatusDetail: fmt.Sprintf(format, args...)}
}

// Configured is what follows from a topology and the topics that exist. It is never modified.
type Configured struct {
	// Obstacle is nil if the topology is ready to run.
	Obstacle *Status
	// Missing is the internal topics to make, each with its number of partitions.
	Missing []kmsg.TopicInfo
	// Partitions has the number that each internal topic must have.
	Partitions map[string]int32
	// Tasks has the number of each subtopology's tasks, if the topology is ready.
	Tasks map[string]int32
}

// Has reports whether a task is one of a topology that is ready.
func (c *Configured) Has(task Task) bool {
	return task.Partition >= 0 && task.Partition < c.Tasks[task.Subtopology]
}

// Configure works out the internal topics and the tasks. existing gives a topic's number of
// partitions, or 0 if there is no such topic. An error means that no change of topics would help.
//
// The numbers flow downstream from the source topics:
//
//  1. A repartition topic gets as many partitions as the widest input of its writer, unless
//     the application has fixed the number.
//  2. Topics that are joined must agree, and the repartition topics among them give way.
//  3. A subtopology has as many tasks as its widest input has partitions, and each of
//     its changelogs has a partition for each task.
func (t *Topology) Configure(existing func(topic string) int32) (*Configured, error) {
	s := sizing{Topology: t, existing: existing, decided: map[string]int32{}}
	if missing := s.missingSources(); len(missing) > 0 {
		return blocked(NewStatus(MissingSourceTopics, "Source topics are missing: %s.", someOf(missing))), nil
	}
	if err := s.sizeRepartitionTopics(); err != nil {
		return nil, err
	}
	for _, sub := range t.Subtopologies {
		for _, group := range sub.CopartitionGroups {
			if conflict := s.copartition(sub, group); conflict != "" {
				return blocked(NewStatus(IncorrectlyPartitionedTopics,
					"Topics that are joined must have the same number of partitions, but %s.", conflict)), nil
			}
		}
	}
	tasks, err := s.countTasks()
	if err != nil {
		return nil, err
	}
	return s.compareWithExisting(tasks), nil
}

func blocked(obstacle Status) *Configured { return &Configured{Obstacle: &obstacle} }

// someOf keeps a status short however large the topology is.
func someOf(names []string) string {
	const shown = 5
	if len(names) > shown {
		return fmt.Sprintf("%s and %d more", strings.Join(names[:shown], ", "), len(names)-shown)
	}
	return strings.Join(names, ", ")
}

// sizing is one run of Configure.
type sizing struct {
	*Topology
	existing func(topic string) int32
	decided  map[string]int32 // the partitions of internal topics
}

func (s *sizing) partitions(topic string) int32 { return cmp.Or(s.existing(topic), s.decided[topic]) }

func (s *sizing) missingSources() []string {
	missing := map[string]bool{}
	for _, sub := range s.Subtopologies {
		for _, topic := range sub.SourceTopics {
			if s.existing(topic) == 0 {
				missing[topic] = true
			}
		}
	}
	return slices.Sorted(maps.Keys(missing))
}

func (s *sizing) sizeRepartitionTopics() error {
	var repartitioned []string
	for _, sub := range s.Subtopologies {
		for _, topic := range sub.RepartitionSourceTopics {
			repartitioned = append(repartitioned, topic.Topic)
			s.decided[topic.Topic] = cmp.Or(topic.NumPartitions, s.decided[topic.Topic])
		}
	}
	for waiting := slices.Clone(s.Subtopologies); len(waiting) > 0; {
		before := len(waiting)
		if waiting = slices.DeleteFunc(waiting, s.sizeSinks); len(waiting) == before {
			return errInvalid("the input of subtopology %.100q comes from no source topic", waiting[0].SubtopologyID)
		}
	}
	for _, topic := range repartitioned {
		if s.decided[topic] == 0 {
			return errInvalid("no subtopology writes to the repartition topic %s", topic)
		}
	}
	return nil
}

// sizeSinks reports whether all the repartition topics that a subtopology writes now have a size.
func (s *sizing) sizeSinks(sub Subtopology) bool {
	var widest int32
	for _, topic := range sub.SourceTopics {
		widest = max(widest, s.existing(topic))
	}
	for _, topic := range sub.RepartitionSourceTopics {
		widest = max(widest, s.decided[topic.Topic])
	}
	for _, topic := range sub.RepartitionSinkTopics {
		if s.decided[topic] = cmp.Or(s.decided[topic], widest); s.decided[topic] == 0 {
			return false
		}
	}
	return true
}

// copartition gives joined topics one size, or says which two stand in the way.
func (s *sizing) copartition(sub Subtopology, group copartitionGroup) (conflict string) {
	var rigid, flexible []string
	for _, i := range group.SourceTopics {
		rigid = append(rigid, sub.SourceTopics[i])
	}
	for _, i := range group.RepartitionSourceTopics {
		if topic := sub.RepartitionSourceTopics[i]; topic.NumPartitions > 0 {
			rigid = append(rigid, topic.Topic)
		} else {
			flexible = append(flexible, topic.Topic)
		}
	}
	var size int32
	for _, topic := range rigid {
		if size = s.partitions(rigid[0]); s.partitions(topic) != size {
			return fmt.Sprintf("%s has %d and %s has %d", rigid[0], size, topic, s.partitions(topic))
		}
	}
	if len(rigid) == 0 {
		size = s.widest(flexible)
	}
	for _, topic := range flexible {
		s.decided[topic] = size
	}
	return ""
}

func (s *sizing) widest(topics []string) (partitions int32) {
	for _, topic := range topics {
		partitions = max(partitions, s.partitions(topic))
	}
	return partitions
}

// countTasks also sizes the changelogs.
func (s *sizing) countTasks() (map[string]int32, error) {
	tasks, total, read := map[string]int32{}, int64(0), int64(0)
	for _, sub := range s.Subtopologies {
		count := s.widest(inputs(sub))
		if count == 0 {
			return nil, errInvalid("subtopology %.100q reads no topic", sub.SubtopologyID)
		}
		tasks[sub.SubtopologyID], total = count, total+int64(count)
		for _, topic := range inputs(sub) {
			read += int64(s.partitions(topic))
		}
		for _, topic := range sub.StateChangelogTopics {
			s.decided[topic.Topic] = count
		}
	}
	if total > MaxTasks {
		return nil, errInvalid("the topology has %d tasks; the limit is %d", total, MaxTasks)
	}
	if read > maxInputs {
		return nil, errInvalid("the topology's tasks read %d partitions; the limit is %d", read, maxInputs)
	}
	return tasks, nil
}

func (s *sizing) compareWithExisting(tasks map[string]int32) *Configured {
	missing := map[string]kmsg.TopicInfo{}
	for _, sub := range s.Subtopologies {
		for _, topic := range slices.Concat(sub.RepartitionSourceTopics, sub.StateChangelogTopics) {
			topic.NumPartitions = s.decided[topic.Topic]
			if has := s.existing(topic.Topic); has == 0 {
				missing[topic.Topic] = topic
			} else if has != topic.NumPartitions {
				return blocked(NewStatus(IncorrectlyPartitionedTopics,
					"The internal topic %s has %d partitions, and the topology needs %d.",
					topic.Topic, has, topic.NumPartitions))
			}
		}
	}
	if len(missing) == 0 {
		return &Configured{Partitions: s.decided, Tasks: tasks}
	}
	names := slices.Sorted(maps.Keys(missing))
	configured := blocked(NewStatus(MissingInternalTopics, "Internal topics are missing: %s.", someOf(names)))
	for _, name := range names {
		configured.Missing = append(configured.Missing, missing[name])
	}
	return configured
}
