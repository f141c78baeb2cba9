package streams

import (
	"fmt"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kmsg"
	"pgregory.net/rapid"
)

// twoSteps has a subtopology "0" without state, and a subtopology "1" with.
var twoSteps = NewTopology(&kmsg.StreamsGroupHeartbeatRequestTopology{Subtopologies: []Subtopology{
	{SubtopologyID: "0"}, {SubtopologyID: "1", StateChangelogTopics: []kmsg.TopicInfo{{Topic: "changelog"}}},
}})

func countRole(tasks Tasks, role Role) (count int) {
	for _, duty := range tasks {
		if duty.Role == role {
			count++
		}
	}
	return count
}

// requireSound checks the rules that Assign states.
func requireSound(t *rapid.T, counts map[string]int32, members []Member, standbys int, parts []Tasks) {
	actives, instances, zones := map[Task]int{}, map[Task][]string{}, map[Task]map[string]bool{}
	allInstances, allZones, loads := map[string]bool{}, map[string]bool{}, []int{}
	for i, m := range members {
		allInstances[m.ProcessID], allZones[m.Place[0]] = true, true
		loads = append(loads, countRole(parts[i], Active))
		for task, duty := range parts[i] {
			require.NotContains(t, instances[task], m.ProcessID, "%v is twice on one instance", task)
			if instances[task] = append(instances[task], m.ProcessID); zones[task] == nil {
				zones[task] = map[string]bool{}
			}
			if zones[task][m.Place[0]] = true; duty.Role == Active {
				actives[task]++
			}
		}
	}
	require.LessOrEqual(t, slices.Max(loads)-slices.Min(loads), 1)
	require.Len(t, instances, int(counts["0"]+counts["1"]))
	for task := range instances {
		copies := 1
		if task.Subtopology == "1" {
			copies = min(1+standbys, len(allInstances))
		}
		require.Equal(t, 1, actives[task])
		require.Len(t, instances[task], copies)
		require.Len(t, zones[task], min(copies, len(allZones)))
	}
}

func TestAssignKeepsItsRulesAndMovesTheFewestTasks(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		counts := map[string]int32{"0": rapid.Int32Range(0, 9).Draw(t, "stateless"), "1": rapid.Int32Range(1, 9).Draw(t, "stateful")}
		var members []Member
		for range 8 {
			if len(members) > 1 && rapid.Bool().Draw(t, "leave") {
				leaver := rapid.IntRange(0, len(members)-1).Draw(t, "leaver")
				members = slices.Delete(members, leaver, leaver+1)
			} else {
				instance := rapid.IntRange(0, 4).Draw(t, "instance")
				members = append(members, Member{ProcessID: fmt.Sprint(instance), Place: []string{fmt.Sprint(instance % 3)}})
			}
			standbys := rapid.IntRange(0, 2).Draw(t, "standbys")
			parts := Assign(twoSteps, counts, members, standbys)
			requireSound(t, counts, members, standbys, parts)

			total := int(counts["0"] + counts["1"])
			share, spare := total/len(members), total%len(members)
			kept, couldKeep, overShare := 0, 0, 0
			for i, m := range members {
				had := countRole(m.Previous, Active)
				couldKeep, overShare = couldKeep+min(had, share), overShare+min(max(had-share, 0), 1)
				for task, duty := range m.Previous {
					if duty.Role == Active && parts[i][task].Role == Active {
						kept++
					}
				}
				members[i].Previous = parts[i]
			}
			require.Equal(t, couldKeep+min(overShare, spare), kept)
		}
	})
}

func TestATaskGoesToTheInstanceWithTheMostOfItsState(t *testing.T) {
	counts, task := map[string]int32{"1": 1}, Task{"1", 0}
	onDisk := func(offset int64) []kmsg.TaskOffset { return []kmsg.TaskOffset{{SubtopologyID: "1", Offset: offset}} }
	members := []Member{{ProcessID: "new"}, {ProcessID: "behind", Offsets: onDisk(5)}, {ProcessID: "ahead", Offsets: onDisk(9)}}
	require.Equal(t, []Tasks{{}, {task: {Role: Standby}}, {task: {Role: Active}}}, Assign(twoSteps, counts, members, 1))

	members[0].Previous = Tasks{task: {Role: Standby}}
	require.Equal(t, []Tasks{{task: {Role: Active}}, {}, {}}, Assign(twoSteps, counts, members, 0))
}

func TestFewTasksAreSpreadOverTheInstances(t *testing.T) {
	members := []Member{{ProcessID: "a"}, {ProcessID: "a"}, {ProcessID: "b"}, {ProcessID: "b"}}
	parts := Assign(twoSteps, map[string]int32{"1": 2}, members, 0)
	require.Equal(t, []int{1, 0, 1, 0}, []int{len(parts[0]), len(parts[1]), len(parts[2]), len(parts[3])})
}
