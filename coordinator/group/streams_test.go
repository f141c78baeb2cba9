package group

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
	"pgregory.net/rapid"

	"github.com/klamm-io/klamm/coordinator/group/streams"
)

const allTasks = 6 + 2

func streamsScenario(t *testing.T, script func(*testing.T, *streamsFixture)) {
	synctest.Test(t, func(t *testing.T) {
		f := newStreamsFixture(t)
		defer f.Close()
		script(t, f)
	})
}

func TestStreamsGroupsWaitForTheLastNodeOfTheFirstRelease(t *testing.T) {
	scenario(t, func(_ *testing.T, f *fixture) {
		f.expect(kerr.CoordinatorNotAvailable, (&streamsFixture{fixture: f}).thread("a", "a").heartbeat())
		f.expectNothingStored()
	})
}

func TestStreamThreadsThatStartTogetherShareTheFirstTarget(t *testing.T) {
	streamsScenario(t, func(t *testing.T, f *streamsFixture) {
		f.settings.InitialRebalanceDelay = 3 * time.Second
		a, b := f.thread("a", "a"), f.thread("b", "b")
		a.heartbeat()
		f.pass(2 * time.Second)
		b.heartbeat()
		require.EqualValues(t, streams.AssignmentDelayed, b.last.Status[0].StatusCode)
		require.EqualValues(t, 500, b.last.HeartbeatIntervalMillis)
		f.pass(time.Second)
		a.heartbeat()
		require.Len(t, a.assigned, allTasks/2)
		require.EqualValues(t, 5000, a.last.HeartbeatIntervalMillis)
		require.EqualValues(t, 1, f.Rebalances()[streamsType])
	})
}

func TestSilentAndStubbornStreamThreadsAreRemoved(t *testing.T) {
	streamsScenario(t, func(t *testing.T, f *streamsFixture) {
		stubborn, patient := f.thread("stubborn", "a"), f.thread("patient", "b")
		f.reconcile(stubborn)
		patient.heartbeat()
		stubborn.heartbeat()
		f.failOver()
		for range rebalanceTimeout / (10 * time.Second) {
			f.expect(nil, stubborn.heartbeat())
			f.expect(nil, patient.heartbeat())
			require.Empty(t, patient.assigned)
			f.pass(10 * time.Second)
		}
		f.expect(kerr.UnknownMemberID, stubborn.heartbeat())
		f.reconcile(patient)
		require.Len(t, patient.assigned, allTasks)

		f.pass(f.settings.SessionTimeout)
		require.Equal(t, stateEmpty, f.describeStreams().State)
		f.expect(nil, f.deleteGroup())
		f.expectNothingStored()
	})
}

func TestTasksAreSentAgainAfterALostAnswer(t *testing.T) {
	for name, lose := range map[string]func(*streamsFixture, *streamThread){
		"that the member knows of": func(_ *streamsFixture, s *streamThread) { s.loseAnswer() },
		"on another connection": func(_ *streamsFixture, s *streamThread) {
			s.send(s.request())
			s.connection++
		},
		"that became an error": func(f *streamsFixture, s *streamThread) {
			f.log.Hold()
			defer f.log.Release()
			f.expect(kerr.CoordinatorNotAvailable, s.send(s.request()).ErrorCode)
		},
	} {
		t.Run(name, func(t *testing.T) {
			streamsScenario(t, func(t *testing.T, f *streamsFixture) {
				a, b := f.thread("a", "a"), f.thread("b", "b")
				f.reconcile(a)
				b.heartbeat()
				a.heartbeat()
				a.release()
				a.heartbeat()
				lose(f, b)
				b.heartbeat()
				require.Len(t, b.assigned, allTasks/2)
			})
		})
	}
}

func TestEndpointsFollowALeaverAndANewCoordinator(t *testing.T) {
	streamsScenario(t, func(t *testing.T, f *streamsFixture) {
		plain, queried := f.thread("plain", "a"), f.thread("queried", "b")
		queried.port = 65_000
		f.reconcile(plain, queried)
		f.failOver()
		plain.heartbeat()
		require.Equal(t, kmsg.Endpoint{Host: "b", Port: 65_000}, plain.last.PartitionsByUserEndpoint[0].UserEndpoint)
		plain.heartbeat()
		require.Nil(t, plain.last.PartitionsByUserEndpoint)
		queried.leave(leaveEpoch)
		plain.heartbeat()
		require.Equal(t, []endpointPartitions{}, plain.last.PartitionsByUserEndpoint)
	})
}

func TestAStreamsGroupAndAClassicOneTakeTurnsWithTheOffsets(t *testing.T) {
	streamsScenario(t, func(_ *testing.T, f *streamsFixture) {
		s := f.thread("a", "a")
		for offset := range int64(2) {
			classic := f.classic()
			f.form(classic)
			f.expect(nil, classic.commit("orders", offset))
			f.expect(kerr.GroupIDNotFound, s.heartbeat())
			classic.leave()
			f.reconcile(s)
			f.failOver()
			f.reconcile(s)
			f.expectOffset("orders", offset)
			f.expect(nil, s.leave(leaveEpoch))
		}
		f.pass(8 * 24 * time.Hour)
		f.expectNothingStored()
	})
}

func TestANewCoordinatorAsksForTheDescriptionAgain(t *testing.T) {
	streamsScenario(t, func(t *testing.T, f *streamsFixture) {
		s := f.thread("a", "a")
		push := func(subtopologies int) int16 {
			for _, isAsked := range []bool{true, false, true, false, false, false, true} {
				s.heartbeat()
				require.Equal(t, isAsked, s.last.TopologyDescriptionRequired)
				f.pass(15 * time.Second)
			}
			update := &kmsg.StreamsGroupTopologyDescriptionUpdateRequest{Group: testGroup, MemberID: s.id}
			update.TopologyDescription.Subtopologies = slices.Repeat(
				[]kmsg.TopologyDescriptionSubtopology{{SubtopologyID: strings.Repeat("0", 1024)}}, subtopologies)
			code := f.StreamsGroupTopologyDescriptionUpdate(t.Context(), testClient, update).ErrorCode
			for range 10 {
				s.heartbeat()
				require.False(t, s.last.TopologyDescriptionRequired)
				f.pass(15 * time.Second)
			}
			return code
		}
		f.expect(nil, push(1))
		f.failOver()
		f.expect(kerr.StreamsTopologyDescriptionUpdateFailed, push(maxDescriptionBytes/1024))
	})
}

func TestStreamsGroupsKeepNoTextThatAReplyCouldNotHold(t *testing.T) {
	streamsScenario(t, func(t *testing.T, f *streamsFixture) {
		s, tooLong := f.thread(strings.Repeat("a", maxNameBytes), "a"), strings.Repeat("x", maxNameBytes+1)
		offsets, settings, shutdown := s.request(), s.request(), s.request()
		offsets.TaskEndOffsets = []kmsg.TaskOffset{{SubtopologyID: tooLong}, {SubtopologyID: "1", Partition: 2}, {SubtopologyID: "1"}}
		settings.Topology.Subtopologies[0].StateChangelogTopics[0].Configs = []kmsg.TopicInfoConfig{{Value: tooLong}}
		f.expect(kerr.InvalidRequest, s.send(settings).ErrorCode)
		f.expectNothingStored()
		f.expect(nil, s.send(offsets).ErrorCode)
		require.Equal(t, offsets.TaskEndOffsets[2:], f.describeStreams().Members[0].TaskEndOffsets)
		shutdown.ShutdownApplication = true
		require.Less(t, len(s.send(shutdown).Status[0].StatusDetail), maxNameBytes)
	})
}

// streamsWorld is a streams group, its threads and what can happen to them.
type streamsWorld struct {
	*streamsFixture
	threads   []*streamThread
	started   int
	allowance int
}

func (w *streamsWorld) spawn(process string, instanceID *string) *streamThread {
	w.started++
	s := w.thread(fmt.Sprint("thread-", w.started), process)
	s.instanceID = instanceID
	return s
}

func (w *streamsWorld) beat(s *streamThread) {
	switch code := s.heartbeat(); code {
	case 0, kerr.UnreleasedInstanceID.Code, kerr.CoordinatorNotAvailable.Code:
	case kerr.UnknownMemberID.Code, kerr.FencedMemberEpoch.Code, kerr.FencedInstanceID.Code, kerr.GroupIDNotFound.Code:
		s.reset()
	default:
		w.t.Fatal("unexpected answer: ", kerr.ErrorForCode(code))
	}
}

func (w *streamsWorld) lead() {
	w.epoch++
	w.Lead(0, w.epoch, failingLog{w.log, &w.allowance})
	synctest.Wait()
}

// checkOwners looks at what the threads believe. One that has been removed is fenced, and does not count.
func (w *streamsWorld) checkOwners(t *rapid.T) {
	isMember := map[string]bool{}
	for _, m := range w.describeStreams().Members {
		isMember[m.MemberID] = true
	}
	holders := map[streams.Task][]*streamThread{}
	for _, s := range w.threads {
		for task, duty := range s.owned {
			if !isMember[s.id] {
				break
			}
			for _, other := range holders[task] {
				require.NotEqual(t, other.process, s.process, "%s and %s both have %v", other.id, s.id, task)
				require.False(t, duty.Role == streams.Active && other.owned[task].Role == streams.Active,
					"%s and %s both run %v", other.id, s.id, task)
			}
			holders[task] = append(holders[task], s)
		}
	}
}

func (w *streamsWorld) actions() map[string]func(*rapid.T) {
	index := func(t *rapid.T) int { return rapid.IntRange(0, len(w.threads)-1).Draw(t, "thread") }
	pick := func(t *rapid.T) *streamThread { return w.threads[index(t)] }
	return map[string]func(*rapid.T){
		"":                 w.checkOwners,
		"heartbeat":        func(t *rapid.T) { w.beat(pick(t)) },
		"release and tell": func(t *rapid.T) { s := pick(t); s.release(); w.beat(s) },
		"lose an answer":   func(t *rapid.T) { pick(t).loseAnswer() },
		"all heartbeat": func(*rapid.T) {
			for _, s := range w.threads {
				w.beat(s)
			}
		},
		"restart": func(t *rapid.T) {
			i := index(t)
			if old := w.threads[i]; old.instanceID != nil {
				old.leave(staticLeaveEpoch)
			} else if rapid.Bool().Draw(t, "says goodbye") {
				old.leave(leaveEpoch)
			}
			w.threads[i] = w.spawn(w.threads[i].process, w.threads[i].instanceID)
		},
		"wait": func(t *rapid.T) {
			w.pass(rapid.SampledFrom([]time.Duration{time.Second, 20 * time.Second}).Draw(t, "time"))
		},
		"standbys":      func(t *rapid.T) { w.settings.StandbyReplicas = rapid.IntRange(0, 2).Draw(t, "standbys") },
		"rebalance now": func(t *rapid.T) { _ = w.Rebalance(t.Context(), testGroup) }, // there may be no members
		"writes fail":   func(t *rapid.T) { w.allowance = rapid.IntRange(-3, 2).Draw(t, "allowance") },
		"fail over": func(t *rapid.T) {
			before := w.describeStreams()
			compacted, err := w.log.Compacted()
			require.NoError(t, err)
			w.log = compacted
			w.lead()
			after := w.describeStreams()
			before.ErrorMessage, after.ErrorMessage = nil, nil
			require.Equal(t, before, after)
		},
	}
}

func TestNoTaskHasTwoOwnersAndEveryTaskGetsOne(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		rapid.SyncTest(t, func(t *rapid.T) {
			w := &streamsWorld{streamsFixture: newStreamsFixture(t), allowance: -1}
			defer w.Close()
			w.settings.StandbyReplicas = 1
			w.settings.AssignmentInterval = rapid.SampledFrom([]time.Duration{0, time.Second}).Draw(t, "interval")
			w.threads = []*streamThread{w.spawn("a", nil), w.spawn("a", nil), w.spawn("b", nil), w.spawn("c", new("static"))}
			w.lead()
			t.Repeat(w.actions())

			w.allowance = -1
			for range 8 {
				w.pass(20 * time.Second)
				for _, s := range w.threads {
					w.beat(s)
					s.release()
					w.beat(s)
					w.checkOwners(t)
				}
			}
			require.Equal(t, stateStable, w.describeStreams().State)
			owned := 0
			for _, s := range w.threads {
				owned += len(s.owned)
			}
			require.Equal(t, allTasks+6*w.settings.StandbyReplicas, owned)
		})
	})
}
