package fault_test

import (
	"fmt"
	"reflect"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/broker/api"
	"github.com/klamm-io/klamm/broker/fault"
	"github.com/klamm-io/klamm/protocol"
)

func newSet(t testing.TB, rules ...fault.Rule) *fault.Set {
	set := api.NewFaultSet()
	for _, rule := range rules {
		_, err := set.Add(rule)
		require.NoError(t, err)
	}
	return set
}

// judge takes a topic's name from the first byte of its id.
func judge(set *fault.Set, message kmsg.Request) *fault.Verdict {
	faults := set.Current()
	if faults == nil {
		return nil
	}
	return faults.Judge(fault.Request{
		Message: message, ClientID: "app", Broker: 1,
		TopicName: func(id protocol.UUID) string { return string(id[:1]) },
		Implied:   func() []fault.Subject { return nil },
	})
}

// fill gives every list two items, of which all names are "a" and "b", and all
// numbers 0 and 1.
func fill(v reflect.Value, which int) {
	switch v.Kind() {
	case reflect.String:
		v.SetString(string(rune('a' + which)))
	case reflect.Int32:
		v.SetInt(int64(which))
	case reflect.Array:
		v.Index(0).SetUint(uint64('a' + which))
	case reflect.Pointer:
		v.Set(reflect.New(v.Type().Elem()))
		fill(v.Elem(), which)
	case reflect.Slice:
		v.Set(reflect.MakeSlice(v.Type(), 2, 2))
		for i := range 2 {
			fill(v.Index(i), i)
		}
	case reflect.Struct:
		for field, value := range v.Fields() {
			if kind, ok := value.Addr().Interface().(*kmsg.ConfigResourceType); ok {
				*kind = kmsg.ConfigResourceTypeTopic
			} else if field.Name != "UnknownTags" {
				fill(value, which)
			}
		}
	}
}

// received returns a filled request as a broker would decode it.
func received(t *testing.T, key, version int16) kmsg.Request {
	sent, request := kmsg.RequestForKey(key), kmsg.RequestForKey(key)
	fill(reflect.ValueOf(sent).Elem(), 0)
	sent.SetVersion(version)
	request.SetVersion(version)
	require.NoError(t, request.ReadFrom(sent.AppendTo(nil)))
	return request
}

// codesIn returns the error codes that a client finds in a reply, zeros left out.
func codesIn(t *testing.T, request kmsg.Request, sent kmsg.Response) []int16 {
	response := request.ResponseKind()
	response.SetVersion(sent.GetVersion())
	require.NoError(t, response.ReadFrom(sent.AppendTo(nil)))
	var codes []int16
	var walk func(reflect.Value)
	walk = func(v reflect.Value) {
		switch v.Kind() {
		case reflect.Slice:
			for _, item := range v.Seq2() {
				walk(item)
			}
		case reflect.Struct:
			for field, value := range v.Fields() {
				if field.Name == "ErrorCode" && !value.IsZero() {
					codes = append(codes, int16(value.Int()))
				}
				walk(value)
			}
		}
	}
	walk(reflect.ValueOf(response).Elem())
	return codes
}

// The handlers of these ask about each partition, which brokertest's tests cover.
var refusedInPlace = map[kmsg.Key]bool{kmsg.Produce: true, kmsg.Fetch: true, kmsg.Metadata: true, kmsg.ShareFetch: true, kmsg.ShareAcknowledge: true}

func TestEveryVersionOfEveryAPICarriesAnError(t *testing.T) {
	for _, served := range api.Served() {
		for _, match := range []fault.Rule{{}, {Group: "a"}, {Topic: "b"}, {Topic: "b", Partition: new(int32(1))}} {
			match.API, match.Action, match.Error = fault.Name(served.Name), fault.Error, "POLICY_VIOLATION"
			set := newSet(t)
			if _, err := set.Add(match); err != nil {
				require.ErrorContains(t, err, "cannot match")
				continue
			}
			isAboutSettings := match.Group != "" && reflect.ValueOf(kmsg.RequestForKey(served.Key)).Elem().FieldByName("Resources").IsValid()
			if isAboutSettings || match.Partition != nil && served.Key == kmsg.Metadata.Int16() {
				continue // fill names only topics in the one, and a broker finds the partitions of the other
			}
			for version := served.MinVersion; version <= served.MaxVersion; version++ {
				what := fmt.Sprintf("%s v%d, %+v", served.Name, version, match)
				request := received(t, served.Key, version)
				verdict := judge(set, request)
				require.NotNil(t, verdict, what)
				refusal, hasRest := verdict.Refuse()
				if refusedInPlace[kmsg.Key(served.Key)] {
					require.Nil(t, refusal, what)
					continue
				}
				require.Contains(t, codesIn(t, request, refusal), kerr.PolicyViolation.Code, what)
				if match.Group == "" {
					require.Equal(t, match.Topic != "", hasRest, what)
				}
				if hasRest {
					require.Nil(t, judge(set, request), "what is left still matches: %s", what)
				}
			}
		}
	}
}

func TestAPartitionIsCutOutAndItsTopicListedOnce(t *testing.T) {
	set := newSet(t, fault.Rule{Topic: "a", Partition: new(int32(1)), Action: fault.Error, Error: "6"})
	request := received(t, kmsg.ListOffsets.Int16(), 7).(*kmsg.ListOffsetsRequest)
	refusal, hasRest := judge(set, request).Refuse()
	require.True(t, hasRest)

	served := kmsg.NewPtrListOffsetsResponse()
	for _, topic := range request.Topics {
		answer := kmsg.ListOffsetsResponseTopic{Topic: topic.Topic}
		for _, p := range topic.Partitions {
			answer.Partitions = append(answer.Partitions, kmsg.ListOffsetsResponseTopicPartition{Partition: p.Partition, Offset: 7})
		}
		served.Topics = append(served.Topics, answer)
	}
	fault.Merge(served, refusal)
	require.Equal(t, []kmsg.ListOffsetsResponseTopic{
		{Topic: "a", Partitions: []kmsg.ListOffsetsResponseTopicPartition{{Offset: 7}, {Partition: 1, ErrorCode: 6, Timestamp: -1, Offset: -1, LeaderEpoch: -1}}},
		{Topic: "b", Partitions: []kmsg.ListOffsetsResponseTopicPartition{{Offset: 7}, {Partition: 1, Offset: 7}}},
	}, served.Topics)
}

func TestOnlyTheKeysOfGroupsAreGroups(t *testing.T) {
	set := newSet(t, fault.Rule{Group: "a", Action: fault.Error, Error: "COORDINATOR_NOT_AVAILABLE"})
	require.Nil(t, judge(set, &kmsg.FindCoordinatorRequest{Version: 4, CoordinatorType: 1, CoordinatorKeys: []string{"a"}}))

	request := &kmsg.FindCoordinatorRequest{Version: 4, CoordinatorKeys: []string{"a", "b"}}
	refusal, _ := judge(set, request).Refuse()
	require.Equal(t, []string{"b"}, request.CoordinatorKeys)
	require.Equal(t, []kmsg.FindCoordinatorResponseCoordinator{
		{Key: "a", NodeID: -1, Port: -1, ErrorCode: 15, ErrorMessage: new("injected by fault rule 1")},
	}, refusal.(*kmsg.FindCoordinatorResponse).Coordinators)
}

func TestSessionErrorsGoAtTheTopOfAFetch(t *testing.T) {
	set := newSet(t, fault.Rule{API: "Fetch", Action: fault.Error, Error: "FETCH_SESSION_ID_NOT_FOUND"})
	refusal, hasRest := judge(set, &kmsg.FetchRequest{Version: 12}).Refuse()
	require.False(t, hasRest)
	require.Equal(t, kerr.FetchSessionIDNotFound.Code, refusal.(*kmsg.FetchResponse).ErrorCode)

	set = newSet(t, fault.Rule{API: "Fetch", Action: fault.Error, Error: "OFFSET_OUT_OF_RANGE"})
	require.Nil(t, judge(set, &kmsg.FetchRequest{Version: 12}), "a fetch of nothing has no place for this error, so must not spend the rule")
}
