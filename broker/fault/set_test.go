package fault_test

import (
	"encoding/json"
	"math"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/broker/fault"
	"github.com/klamm-io/klamm/protocol"
)

var heartbeat = &kmsg.HeartbeatRequest{Group: "billing"}

var badRules = map[string]string{
	`{}`:                           `the action is ""; it must be error, delay, disconnect or lose_reply`,
	`{"action":"error"}`:           "needs an error",
	`{"action":"error","error":0}`: "means success",
	`{"action":"error","error":"NOT_LEADER"}`:      "did you mean NOT_LEADER_OR_FOLLOWER?",
	`{"action":"error","error":70000}`:             `there is no error "70000"`,
	`{"action":"delay"}`:                           "the delay is 0 ms",
	`{"action":"delay","delay_ms":1e18}`:           "delay_ms",
	`{"action":"delay","delay_ms":3600001}`:        "to one hour",
	`{"action":"delay","delay_ms":1,"error":6}`:    "takes no error",
	`{"action":"disconnect","delay_ms":1}`:         "takes no delay",
	`{"action":"disconnect","times":-1}`:           "cannot fire -1 times",
	`{"action":"disconnect","probability":0}`:      "above 0 and at most 1",
	`{"action":"disconnect","probability":50}`:     "above 0 and at most 1",
	`{"action":"disconnect","api":"Produc"}`:       "did you mean Produce?",
	`{"action":"disconnect","api":"LeaderAndISR"}`: "serves no API",
	`{"action":"disconnect","api":true}`:           "neither a name nor a whole number",
	`{"action":"disconnect","partition":0}`:        "needs a topic",
	`{"action":"disconnect","topic":"orders*"}`:    "exact name",

	`{"action":"disconnect","topic":"t","partition":-1}`:                     "no partition -1",
	`{"action":"disconnect","client_id":"klamm-broker-1"}`:                   "between brokers",
	`{"action":"disconnect","api":"Produce","group":"g"}`:                    "Produce cannot match a group",
	`{"action":"disconnect","api":"JoinGroup","topic":"t"}`:                  "JoinGroup cannot match a topic",
	`{"action":"disconnect","api":"CreateTopics","topic":"t","partition":0}`: "CreateTopics cannot match a partition",
}

func addJSON(set *fault.Set, text string) (fault.Status, error) {
	var rule fault.Rule
	if err := json.Unmarshal([]byte(text), &rule); err != nil {
		return fault.Status{}, err
	}
	return set.Add(rule)
}

func TestABadRuleIsToldWhy(t *testing.T) {
	set := newSet(t)
	for text, reason := range badRules {
		_, err := addJSON(set, text)
		require.ErrorContains(t, err, reason, text)
	}
	_, err := set.Add(fault.Rule{Action: fault.Disconnect, Probability: new(math.NaN())})
	require.ErrorContains(t, err, "probability")
	_, err = set.Add(fault.Rule{Action: fault.Disconnect, Group: strings.Repeat("g", 2000)})
	require.ErrorContains(t, err, "at most 1024 bytes")
	require.Nil(t, set.Current())
}

func FuzzRule(f *testing.F) {
	for text := range badRules {
		f.Add(text)
	}
	f.Add(`{"api":12,"group":"billing","action":"error","error":"rebalance-in-progress","times":1,"probability":0.5}`)
	f.Fuzz(func(t *testing.T, text string) {
		set := newSet(t)
		added, err := addJSON(set, text)
		if err != nil {
			return
		}
		again, err := set.Add(added.Rule)
		require.NoError(t, err, "a rule as it is listed can be added")
		require.Equal(t, added.Rule, again.Rule)
		if verdict := judge(set, heartbeat); verdict != nil {
			verdict.Refuse()
		}
	})
}

func TestNamesAndNumbersAreListedInTheirUsualSpelling(t *testing.T) {
	for text, want := range map[string][2]fault.Name{
		`"api":0,"error":6`: {"Produce", "NOT_LEADER_OR_FOLLOWER"},
		`"api":"OFFSET_COMMIT","error":"not_leader_for_partition"`: {"OffsetCommit", "NOT_LEADER_OR_FOLLOWER"},
		`"api":"alter-partition-reassignments","error":"-1"`:       {"AlterPartitionAssignments", "UNKNOWN_SERVER_ERROR"},
		`"api":"3","error":999`:                                    {"Metadata", "999"},
	} {
		added, err := addJSON(newSet(t), `{"action":"error",`+text+`}`)
		require.NoError(t, err)
		require.Equal(t, want, [2]fault.Name{added.API, added.Error})
	}
}

func TestARuleFiresExactlyItsTimesAndThenCostsNothing(t *testing.T) {
	set := newSet(t, fault.Rule{Action: fault.Disconnect, Times: 100})
	var hits atomic.Int64
	var clients sync.WaitGroup
	for range 8 {
		clients.Go(func() {
			for range 100 {
				if judge(set, heartbeat) != nil {
					hits.Add(1)
				}
			}
		})
	}
	clients.Wait()
	require.EqualValues(t, 100, hits.Load())
	require.Nil(t, set.Current())
	require.Empty(t, set.Rules())
	spent, ok := set.Rule(1)
	require.True(t, ok)
	require.EqualValues(t, 100, spent.Fired)
	require.False(t, spent.Active)
}

func TestProbability(t *testing.T) {
	set := newSet(t, fault.Rule{Action: fault.Disconnect, Probability: new(0.25)})
	for range 10_000 {
		judge(set, heartbeat)
	}
	require.InDelta(t, 2500, set.Rules()[0].Fired, 400) // nine standard deviations
}

func TestEveryFieldThatIsSetMustMatch(t *testing.T) {
	for _, miss := range []fault.Rule{{API: "JoinGroup"}, {Group: "other"}, {Topic: "orders"}, {ClientID: "other"}, {Broker: new(int32(2))}} {
		miss.Action = fault.Disconnect
		require.Nil(t, judge(newSet(t, miss), heartbeat), "%+v", miss)
	}
	require.NotNil(t, judge(newSet(t, fault.Rule{API: "Heartbeat", Group: "billing", ClientID: "app", Broker: new(int32(1)), Action: fault.Disconnect}), heartbeat))

	require.Nil(t, judge(newSet(t, fault.Rule{Action: fault.Disconnect}), new(kmsg.ApiVersionsRequest)))
	require.NotNil(t, judge(newSet(t, fault.Rule{API: "ApiVersions", Action: fault.Disconnect}), new(kmsg.ApiVersionsRequest)))
}

func TestRulesForTheSameRequestTakeTurns(t *testing.T) {
	set := newSet(t,
		fault.Rule{Action: fault.Error, Error: "NOT_COORDINATOR", Times: 1},
		fault.Rule{Action: fault.LoseReply, Times: 1},
		fault.Rule{Action: fault.Disconnect, Times: 1})
	whole := fault.Subject{Group: "billing", Partition: fault.NoPartition}
	first, second, third := judge(set, heartbeat), judge(set, heartbeat), judge(set, heartbeat)
	require.Equal(t, kerr.NotCoordinator.Code, protocol.Code(first.ErrorFor(whole)))
	require.NoError(t, first.Cut(fault.LoseReply))
	require.EqualError(t, second.Cut(fault.LoseReply), "fault rule 2 fired: lose_reply")
	require.NoError(t, second.Cut(fault.Disconnect))
	require.Error(t, third.Cut(fault.Disconnect))
	require.Nil(t, set.Current())
}

func TestDelaysAddUpAndEndWithTheirRule(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		set := newSet(t, fault.Rule{Action: fault.Delay, DelayMillis: 1000}, fault.Rule{Action: fault.Delay, DelayMillis: 60_000, Times: 2})
		began := time.Now()
		judge(set, heartbeat).Wait(t.Context())
		require.Equal(t, 61*time.Second, time.Since(began))

		began = time.Now()
		time.AfterFunc(5*time.Second, set.Clear) // by then the long one is spent
		judge(set, heartbeat).Wait(t.Context())
		require.Equal(t, 5*time.Second, time.Since(began))
	})
}

func TestRulesAreBounded(t *testing.T) {
	set, rule := newSet(t), fault.Rule{Action: fault.Disconnect}
	for range 5 {
		for range 256 {
			_, err := set.Add(rule)
			require.NoError(t, err)
		}
		_, err := set.Add(rule)
		require.ErrorContains(t, err, "256 rules are active")
		set.Clear()
	}
	_, isKept := set.Rule(256)
	require.False(t, isKept)
	_, isKept = set.Rule(257)
	require.True(t, isKept)
}

func TestPretendTakesReleasesWithRecordBatches(t *testing.T) {
	set := newSet(t)
	for _, name := range []string{"0.11", "0.11.0.3", "1.0", "2.8.2", "v3.7", "4.0"} {
		require.NoError(t, set.Pretend(name), name)
	}
	for _, name := range []string{"0.10.2", "9.9", "latest"} {
		require.ErrorContains(t, set.Pretend(name), "name a release from 0.11 to 4.", name)
	}
	require.Equal(t, "4.0", set.Pretended())
	require.NoError(t, set.Pretend(""))
	require.Nil(t, set.Current())
}
