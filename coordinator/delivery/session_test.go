package delivery

import (
	"math"
	"strconv"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

func TestSessionRefusals(t *testing.T) {
	scenario(t, func(t *testing.T, f *fixture) {
		a := f.member("a")
		a.fetch(1)
		for name, test := range map[string]struct {
			spoil func(*kmsg.ShareFetchRequest)
			want  error
		}{
			"no group":         {func(r *kmsg.ShareFetchRequest) { r.GroupID = nil }, kerr.InvalidRequest},
			"long member id":   {func(r *kmsg.ShareFetchRequest) { r.MemberID = new(strings.Repeat("m", 37)) }, kerr.InvalidRequest},
			"no session":       {func(r *kmsg.ShareFetchRequest) { r.MemberID = new("b") }, kerr.ShareSessionNotFound},
			"wrong epoch":      {func(r *kmsg.ShareFetchRequest) { r.ShareSessionEpoch = 2 }, kerr.InvalidShareSessionEpoch},
			"negative epoch":   {func(r *kmsg.ShareFetchRequest) { r.ShareSessionEpoch = -2 }, kerr.InvalidShareSessionEpoch},
			"renew that reads": {func(r *kmsg.ShareFetchRequest) { r.IsRenewAck = true }, kerr.InvalidRequest},
			"unknown mode":     {func(r *kmsg.ShareFetchRequest) { r.ShareAcquireMode = 2 }, kerr.InvalidRequest},
			"opens with an ack": {func(r *kmsg.ShareFetchRequest) {
				r.ShareSessionEpoch = 0
				r.Topics[0].Partitions[0].AcknowledgementBatches = make([]kmsg.ShareFetchRequestTopicPartitionAcknowledgementBatch, 1)
			}, kerr.InvalidRequest},
		} {
			a.epoch = 1
			request := a.request(1)
			test.spoil(request)
			require.Equal(t, test.want, kerr.ErrorForCode(a.send(request).ErrorCode), name)
		}
		require.Equal(t, kerr.InvalidShareSessionEpoch, f.member("b").tryAck())

		f.session(memberKey{"g", "a"}).epoch, a.epoch = math.MaxInt32, math.MaxInt32
		a.fetch(1)
		a.epoch = 1
		a.fetch(1)
	})
}

func TestSessionLimit(t *testing.T) {
	scenario(t, func(t *testing.T, f *fixture) {
		for n := range f.options.MaxSessions {
			f.member(strconv.Itoa(n)).fetch(0)
		}
		late, began := f.member("late"), time.Now()
		require.Equal(t, kerr.ShareSessionLimitReached.Code, late.send(late.request(1)).ErrorCode)
		require.Equal(t, 100*time.Millisecond, time.Since(began))

		returning := f.member("0")
		returning.fetch(0)
		returning.disconnect()
		synctest.Wait()
		f.member("late").fetch(0)
	})
}

func TestASessionReportsOnlyNews(t *testing.T) {
	scenario(t, func(t *testing.T, f *fixture) {
		a := f.member("a")
		mentioned := func(named, forgotten []int32) (partitions []int32) {
			request := a.request(10)
			request.Topics[0].Partitions = nil
			for _, index := range named {
				request.Topics[0].Partitions = append(request.Topics[0].Partitions, kmsg.ShareFetchRequestTopicPartition{Partition: index})
			}
			request.ForgottenTopicsData = []kmsg.ShareFetchRequestForgottenTopicsData{{TopicID: f.topic, Partitions: forgotten}}
			for _, topic := range a.send(request).Topics {
				for _, p := range topic.Partitions {
					partitions = append(partitions, p.Partition)
				}
			}
			return partitions
		}
		require.Equal(t, []int32{0, 1, 7}, mentioned([]int32{0, 1, 7}, nil))
		require.Equal(t, []int32{7}, mentioned(nil, nil))
		f.logs[0].produce(1)
		f.logs[1].produce(1)
		require.Equal(t, []int32{1}, mentioned(nil, []int32{0, 7}))

		a.caller.MayRead = func(string) bool { return false }
		require.Equal(t, "TOPIC_AUTHORIZATION_FAILED TOPIC_AUTHORIZATION_FAILED", a.fetch(10))
		require.Equal(t, kerr.TopicAuthorizationFailed, a.tryAck(acks(0, 0, ackAccept)))
	})
}

func TestEndingASessionReleasesItsRecordsAndTheGroupsMemory(t *testing.T) {
	for name, end := range map[string]func(*member){
		"disconnect": func(m *member) {
			m.ack(0, 0, ackAccept)
			m.disconnect()
		},
		"closing acknowledge": func(m *member) {
			m.epoch = finalEpoch
			m.ack(0, 0, ackAccept)
		},
		"closing fetch": func(m *member) {
			m.epoch = finalEpoch
			request := m.request(10)
			request.Topics[0].Partitions[0].AcknowledgementBatches = []kmsg.ShareFetchRequestTopicPartitionAcknowledgementBatch{
				{AcknowledgeTypes: []int8{ackAccept}},
			}
			m.send(request)
		},
	} {
		scenario(t, func(t *testing.T, f *fixture) {
			f.log.produce(3)
			a := f.member("a")
			a.fetch(10)
			end(a)
			synctest.Wait()
			require.Empty(t, f.groups, name)
			require.Empty(t, f.log.watchers, name)
			require.Equal(t, "1-2x2", f.member("b").fetch(10), name)
		})
	}
}

func TestAMemberThatReconnectsKeepsItsLocks(t *testing.T) {
	scenario(t, func(t *testing.T, f *fixture) {
		f.log.produce(3)
		before, after := f.member("a"), f.member("a")
		before.fetch(10)
		require.Empty(t, after.fetch(10))
		before.disconnect()
		synctest.Wait()
		after.ack(0, 2, ackAccept)
	})
}
