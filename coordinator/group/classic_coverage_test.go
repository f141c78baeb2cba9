package group

import (
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
)

// lead has the only member of a group join, and give itself partitions of "orders".
func (c *classicClient) lead(partitions ...int32) {
	c.f.t.Helper()
	c.f.expect(nil, c.join().done().ErrorCode)
	c.f.expect(nil, c.sync(map[string][]byte{c.id(): assignmentBytes(partitions...)}).done().ErrorCode)
}

func TestAnInheritedAssignmentThatLacksAPartitionIsRedone(t *testing.T) {
	for name, meanwhile := range map[string]func(*fixture){"same coordinator": func(*fixture) {}, "failover": (*fixture).failOver} {
		t.Run(name, func(t *testing.T) {
			scenario(t, func(_ *testing.T, f *fixture) {
				f.static("a").lead(0, 1, 2, 3, 4, 5)
				replacement := f.static("a")
				f.expect(nil, replacement.join().done().ErrorCode)
				f.keepAlive(2*longCoverageDelay, replacement)
				f.expect(nil, replacement.heartbeat())

				f.cluster.SetTopic("orders", 7)
				replacement = f.static("a")
				f.expect(nil, replacement.join().done().ErrorCode)
				meanwhile(f)
				f.keepAlive(shortCoverageDelay, replacement)
				f.expect(kerr.RebalanceInProgress, replacement.heartbeat())
			})
		})
	}
}

func TestALeaderGetsTimeToNoticeANewPartition(t *testing.T) {
	scenario(t, func(_ *testing.T, f *fixture) {
		leader := f.classic()
		leader.lead(0, 1, 2, 3, 4, 5)
		f.cluster.SetTopic("orders", 7)
		f.keepAlive(longCoverageDelay-sessionTimeout, leader)
		f.expect(nil, leader.heartbeat())
		f.keepAlive(sessionTimeout, leader)
		f.expect(kerr.RebalanceInProgress, leader.heartbeat())
	})
}

func TestAPlanWithoutATopicIsRedoneOnce(t *testing.T) {
	scenario(t, func(_ *testing.T, f *fixture) {
		leader := f.classic()
		leader.lead()
		f.keepAlive(shortCoverageDelay, leader)
		f.expect(kerr.RebalanceInProgress, leader.heartbeat())
		leader.lead()
		f.keepAlive(2*longCoverageDelay, leader)
		f.expect(nil, leader.heartbeat())
	})
}

func TestACustomAssignorMayLeavePartitionsOut(t *testing.T) {
	scenario(t, func(_ *testing.T, f *fixture) {
		leader := f.classic("custom")
		leader.lead()
		f.keepAlive(2*longCoverageDelay, leader)
		f.expect(nil, leader.heartbeat())
	})
}
