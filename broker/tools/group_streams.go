package tools

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"net"
	"slices"
	"strconv"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// Application is what a streams group has besides members and offsets.
type Application struct {
	// Topics is those that its topology needs, in order of name.
	Topics []ApplicationTopic `json:"topics"`
	// Threads has what each member runs, by member id.
	Threads map[string]Thread `json:"threads"`
}

// ApplicationTopic is a "source", "repartition" or "changelog" topic. It has 0 partitions if it is missing.
type ApplicationTopic struct {
	Name       string `json:"name"`
	Role       string `json:"role"`
	Partitions int    `json:"partitions"`
}

// SourceTopic is the role of a topic that the application's user must make.
const SourceTopic = "source"

// Thread is a member of a streams group. Its tasks are named as in Kafka Streams' logs, such as "1_0".
type Thread struct {
	ProcessID string   `json:"process_id"`
	Endpoint  string   `json:"endpoint"`
	Active    []string `json:"active_tasks"`
	Standby   []string `json:"standby_tasks"`
}

// describeStreams asks each coordinator itself, since the client does not route this request.
func describeStreams(ctx context.Context, client *kgo.Client, names []string, groups map[string]*Group) error {
	byCoordinator := map[int32][]string{}
	for name, found := range kadm.NewClient(client).FindGroupCoordinators(ctx, names...) {
		if found.Err != nil {
			return found.Err
		}
		byCoordinator[found.NodeID] = append(byCoordinator[found.NodeID], name)
	}
	for id, names := range byCoordinator {
		reply, err := (&kmsg.StreamsGroupDescribeRequest{Groups: names}).RequestWith(ctx, client.Broker(int(id)))
		if err != nil {
			return err
		}
		for _, d := range reply.Groups {
			err := kerr.ErrorForCode(d.ErrorCode)
			if g := groups[d.Group]; err == nil && g != nil && d.Topology != nil {
				err = g.takeStreams(ctx, client, d)
			}
			if groupFailure(err) {
				return err
			}
		}
	}
	return nil
}

// takeStreams gives each member the partitions that its active tasks read.
func (g *Group) takeStreams(ctx context.Context, client *kgo.Client, d kmsg.StreamsGroupDescribeResponseGroup) error {
	roles, inputs := map[string]string{}, map[string][]string{}
	for _, s := range d.Topology.Subtopologies {
		inputs[s.SubtopologyID] = slices.Clone(s.SourceTopics)
		for _, topic := range s.RepartitionSourceTopics {
			roles[topic.Topic], inputs[s.SubtopologyID] = "repartition", append(inputs[s.SubtopologyID], topic.Topic)
		}
		for _, topic := range s.StateChangelogTopics {
			roles[topic.Topic] = cmp.Or(roles[topic.Topic], "changelog")
		}
		for _, topic := range s.SourceTopics {
			roles[topic] = SourceTopic
		}
	}
	topics := slices.Sorted(maps.Keys(roles))
	sizes, err := partitionCounts(ctx, client, topics)
	if err != nil {
		return err
	}
	g.State, g.Assignor = d.State, text(d.AssignorName)
	g.Application = &Application{Topics: []ApplicationTopic{}, Threads: map[string]Thread{}}
	for _, topic := range topics {
		g.Application.Topics = append(g.Application.Topics, ApplicationTopic{topic, roles[topic], sizes[topic]})
	}
	for _, m := range d.Members {
		read := kadm.TopicsSet{}
		for _, tasks := range m.Assignment.ActiveTasks {
			for _, topic := range inputs[tasks.SubtopologyID] {
				isBeyond := func(partition int32) bool { return int(partition) >= sizes[topic] }
				read.Add(topic, slices.DeleteFunc(slices.Clone(tasks.Partitions), isBeyond)...)
			}
		}
		g.Members = append(g.Members,
			Member{m.MemberID, text(m.InstanceID), m.ClientID, m.ClientHost, sortedAssignment(read)})
		g.Application.Threads[m.MemberID] = threadOf(m)
	}
	return nil
}

func partitionCounts(ctx context.Context, client *kgo.Client, names []string) (map[string]int, error) {
	topics, err := namedMetadata(ctx, client, names...)
	counts := map[string]int{}
	for _, topic := range topics {
		if counts[text(topic.Topic)] = len(topic.Partitions); topic.ErrorCode != kerr.UnknownTopicOrPartition.Code {
			err = cmp.Or(err, kerr.ErrorForCode(topic.ErrorCode))
		}
	}
	return counts, err
}

func threadOf(m kmsg.StreamsGroupDescribeResponseGroupMember) Thread {
	thread := Thread{
		ProcessID: m.ProcessID, Active: taskNames(m.Assignment.ActiveTasks),
		Standby: taskNames(slices.Concat(m.Assignment.StandbyTasks, m.Assignment.WarmupTasks)),
	}
	if m.UserEndpoint != nil {
		thread.Endpoint = net.JoinHostPort(m.UserEndpoint.Host, strconv.Itoa(int(m.UserEndpoint.Port)))
	}
	return thread
}

func taskNames(tasks []kmsg.TaskIDs) []string {
	names := []string{}
	for _, ids := range tasks {
		for _, partition := range ids.Partitions {
			names = append(names, fmt.Sprintf("%s_%d", ids.SubtopologyID, partition))
		}
	}
	return names
}
