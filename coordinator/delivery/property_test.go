package delivery

import (
	"maps"
	"math/rand/v2"
	"slices"
	"strconv"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
)

// ledger follows every offset through random deliveries and failures.
type ledger struct {
	*fixture
	seed      uint64
	rng       *rand.Rand
	members   []*member
	holds     map[int64]hold // what members believe that they hold
	delivered map[int64]bool
	accepted  map[int64]bool // whether or not that was confirmed
	confirmed map[int64]bool
	ackTypes  []int8 // to draw from
}

func newLedger(f *fixture, seed uint64) *ledger {
	f.settings.MaxLocks, f.settings.DeliveryLimit = 30, 4
	l := &ledger{
		fixture: f, seed: seed, rng: rand.New(rand.NewPCG(seed, 0)),
		holds: map[int64]hold{}, delivered: map[int64]bool{}, accepted: map[int64]bool{}, confirmed: map[int64]bool{},
		ackTypes: []int8{ackAccept, ackAccept, ackAccept, ackRelease, ackRenew},
	}
	for n := range 3 {
		l.members = append(l.members, f.member(strconv.Itoa(n)))
	}
	return l
}

type hold struct {
	member   *member
	deadline time.Time
}

func (l *ledger) fetch(m *member) (got int) {
	request := m.request(1 + l.rng.Int32N(12))
	request.ShareAcquireMode = int8(l.rng.IntN(2))
	response := m.send(request)
	l.describe(response)
	for _, topic := range response.Topics {
		for _, r := range topic.Partitions[0].AcquiredRecords {
			for offset := r.FirstOffset; offset <= r.LastOffset; offset++ {
				require.False(l.t, l.confirmed[offset], "seed %d: offset %d came again after its acceptance", l.seed, offset)
				require.False(l.t, time.Now().Before(l.holds[offset].deadline), "seed %d: offset %d has two holders", l.seed, offset)
				l.holds[offset], l.delivered[offset] = hold{m, time.Now().Add(lockDuration)}, true
				got++
			}
		}
	}
	if request.ShareAcquireMode == recordLimit {
		require.LessOrEqual(l.t, got, int(request.MaxRecords), "seed %d", l.seed)
	}
	return got
}

func (l *ledger) acknowledge(m *member, choose func() int8) {
	var batches []ackBatch
	for _, offset := range slices.Sorted(maps.Keys(l.holds)) {
		if l.holds[offset].member != m {
			continue
		}
		if n := len(batches) - 1; n >= 0 && batches[n].LastOffset+1 == offset {
			batches[n].LastOffset, batches[n].AcknowledgeTypes = offset, append(batches[n].AcknowledgeTypes, choose())
		} else {
			batches = append(batches, acks(offset, offset, choose()))
		}
	}
	if len(batches) == 0 {
		return
	}
	renewedUntil := time.Now().Add(lockDuration)
	err := m.tryAck(batches...)
	for _, b := range batches {
		for at, ackType := range b.AcknowledgeTypes {
			offset := b.FirstOffset + int64(at)
			delete(l.holds, offset)
			l.accepted[offset] = l.accepted[offset] || ackType == ackAccept
			if err == nil && ackType == ackAccept {
				l.confirmed[offset] = true
			} else if err == nil && ackType == ackRenew {
				l.holds[offset] = hold{m, renewedUntil}
			}
		}
	}
}

func (l *ledger) step() {
	at := l.rng.IntN(len(l.members))
	m := l.members[at]
	anyType := func() int8 { return l.ackTypes[l.rng.IntN(len(l.ackTypes))] }
	switch roll := l.rng.IntN(100); {
	case roll < 20:
		l.log.produce(1 + l.rng.IntN(8))
	case roll < 55:
		l.fetch(m)
	case roll < 82:
		l.acknowledge(m, anyType)
	case roll < 87:
		pass(lockDuration / 2)
	case roll < 91:
		m.disconnect()
		synctest.Wait()
		maps.DeleteFunc(l.holds, func(_ int64, h hold) bool { return h.member == m })
		l.members[at] = l.member(strconv.Itoa(l.rng.Int()))
	case roll < 95: // the coordinator fails while it holds a write
		l.stateLog.Hold()
		time.AfterFunc(time.Second, l.failOverState)
		l.acknowledge(m, anyType)
		pass(2 * time.Second)
	default: // and the leader with it
		l.stateLog.Hold()
		time.AfterFunc(time.Second, l.failOverState)
		time.AfterFunc(time.Second/2, func() { l.elect(1) })
		l.acknowledge(m, anyType)
		pass(2 * time.Second)
		for offset, h := range l.holds {
			l.holds[offset] = hold{member: h.member}
		}
	}
}

func TestEveryRecordIsAcceptedOrGetsALetter(t *testing.T) {
	for seed := range uint64(20) {
		scenario(t, func(t *testing.T, f *fixture) {
			q, l := f.addDeadLetterQueue(), newLedger(f, seed)
			l.ackTypes = []int8{ackAccept, ackRelease, ackRelease, ackReject}
			// A member that lost its lock may accept a record below the start, which is confirmed as in Kafka.
			wasLetterFirst := map[int64]bool{}
			for range 200 {
				synctest.Wait()
				for offset := range q.offsets {
					wasLetterFirst[offset] = wasLetterFirst[offset] || !l.confirmed[offset]
				}
				q.setDown(l.rng.IntN(3) == 0)
				l.step()
			}
			q.setDown(false)
			for range 100 {
				if f.storedStart() == f.log.end {
					break
				}
				pass(lockDuration)
				clear(l.holds)
				l.fetch(l.members[0])
				l.acknowledge(l.members[0], func() int8 { return ackAccept })
			}
			require.Equal(t, f.log.end, f.storedStart(), "seed %d", seed)
			require.NotEmpty(t, q.offsets, "seed %d", seed)
			for offset := range f.log.end {
				require.True(t, l.accepted[offset] || q.offsets[offset], "seed %d: offset %d is lost", seed, offset)
				require.False(t, l.confirmed[offset] && q.offsets[offset] && !wasLetterFirst[offset],
					"seed %d: offset %d got a letter after its acceptance", seed, offset)
			}
		})
	}
}

func TestEveryRecordIsDeliveredAndNoneAfterItsAcceptance(t *testing.T) {
	for seed := range uint64(60) {
		scenario(t, func(t *testing.T, f *fixture) {
			l := newLedger(f, seed)
			for range 200 {
				l.step()
			}
			pass(lockDuration)
			clear(l.holds)
			for l.fetch(l.members[0]) > 0 {
				l.acknowledge(l.members[0], func() int8 { return ackAccept })
			}
			require.Len(t, l.delivered, int(f.log.end), "seed %d", seed)
			require.Greater(t, len(l.confirmed), len(l.delivered)/2, "seed %d", seed)
		})
	}
}
