package group

import (
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
)

func TestACommitFromAnAbandonedConnectionDoesNotTakeTheGroupBack(t *testing.T) {
	for name, join := range map[string]func(*streamsFixture) (memberID string, generation int32){
		"classic": func(f *streamsFixture) (string, int32) {
			m := f.classic("range")
			f.form(m)
			return m.id(), m.generation
		},
		"consumer": func(f *streamsFixture) (string, int32) {
			m := f.consumer("a", "orders")
			f.expect(nil, m.heartbeat())
			return m.id, m.epoch
		},
		"streams": func(f *streamsFixture) (string, int32) {
			m := f.thread("a", "a")
			f.reconcile(m)
			return m.id, m.epoch
		},
	} {
		t.Run(name, func(t *testing.T) {
			streamsScenario(t, func(t *testing.T, f *streamsFixture) {
				memberID, generation := join(f)
				commitOn := func(connection uint64, offset int64) int16 {
					request := commitRequest(9, "orders", offset)
					request.MemberID, request.Generation = memberID, generation
					return f.OffsetCommit(t.Context(), Client{Connection: connection}, request).Topics[0].Partitions[0].ErrorCode
				}
				f.expect(nil, commitOn(2, 20))
				f.expect(kerr.NotCoordinator, commitOn(1, 10))
				f.expectOffset("orders", 20)
				f.expect(nil, commitOn(1, 30))
				f.expect(nil, commitOn(2, 5))
				f.expectOffset("orders", 5)
			})
		})
	}
}
