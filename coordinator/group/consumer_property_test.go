package group

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kerr"
	"pgregory.net/rapid"

	"github.com/klamm-io/klamm/coordinator"
	"github.com/klamm-io/klamm/protocol"
	"github.com/klamm-io/klamm/protocol/record"
)

// failingLog refuses appends once it has taken its allowance.
type failingLog struct {
	coordinator.Log
	allowance *int // negative for no limit
}

func (l failingLog) Append(b record.Batch) (int64, error) {
	if *l.allowance == 0 {
		return 0, kerr.NotEnoughReplicas
	}
	*l.allowance--
	return l.Log.Append(b)
}

// world is a consumer group, its clients and what can happen to them.
type world struct {
	*fixture
	clients   []*consumer
	classic   *classicClient // nil while there is none
	held      []int32        // the classic member's partitions of "orders"
	alike     bool           // all subscribe to "orders" alone
	processes int
	allowance int
}

func (w *world) spawn(t *rapid.T, instanceID *string) *consumer {
	w.processes++
	c := w.consumer(fmt.Sprint("member-", w.processes))
	c.instanceID, c.assignor = instanceID, rapid.SampledFrom([]*string{nil, nil, new("range")}).Draw(t, "assignor")
	w.resubscribe(t, c)
	return c
}

func (w *world) resubscribe(t *rapid.T, c *consumer) {
	if w.alike {
		c.subscribe("", "orders")
		return
	}
	topics := rapid.SliceOfN(rapid.SampledFrom([]string{"orders", "refunds", "returns"}), 0, 3).Draw(t, "topics")
	c.subscribe(rapid.SampledFrom([]string{"", "", "re.*", "[o-r].*s"}).Draw(t, "pattern"), topics...)
}

// beat sends a heartbeat and does what a client does on an error.
func (w *world) beat(c *consumer) {
	switch code := c.heartbeat(); code {
	case 0, kerr.UnreleasedInstanceID.Code, kerr.CoordinatorNotAvailable.Code:
	case kerr.UnknownMemberID.Code, kerr.FencedMemberEpoch.Code, kerr.FencedInstanceID.Code, kerr.GroupIDNotFound.Code:
		c.reset()
	default:
		w.t.Fatal("unexpected answer: ", kerr.ErrorForCode(code))
	}
}

// stepClassic runs the cooperative classic member, which joins only a consumer
// group that has members.
func (w *world) stepClassic(mayJoin bool) {
	if !w.isMember(w.classic) {
		if w.classic, w.held = nil, nil; !mayJoin || len(w.describeConsumers().Members) == 0 {
			return
		}
		w.classic = w.fixture.classic()
	} else if w.classic.heartbeat() == 0 {
		return
	}
	w.held = w.classic.step(w.held...)
}

func (w *world) isMember(c *classicClient) bool {
	for _, m := range w.describeConsumers().Members {
		if c != nil && m.MemberID == c.id() {
			return true
		}
	}
	return false
}

func (w *world) lead() {
	w.epoch++
	w.Lead(0, w.epoch, failingLog{w.log, &w.allowance})
}

func (w *world) actions() map[string]func(*rapid.T) {
	index := func(t *rapid.T) int { return rapid.IntRange(0, len(w.clients)-1).Draw(t, "client") }
	pick := func(t *rapid.T) *consumer { return w.clients[index(t)] }
	return map[string]func(*rapid.T){
		"":                 w.checkOwners,
		"heartbeat":        func(t *rapid.T) { w.beat(pick(t)) },
		"release and tell": func(t *rapid.T) { c := pick(t); c.release(); w.beat(c) },
		"all heartbeat": func(*rapid.T) {
			for _, c := range w.clients {
				w.beat(c)
			}
		},
		"release":     func(t *rapid.T) { pick(t).release() },
		"lose answer": func(t *rapid.T) { pick(t).loseAnswer() },
		"resubscribe": func(t *rapid.T) { w.resubscribe(t, pick(t)) },
		"classic":     func(*rapid.T) { w.stepClassic(true) },
		"wait":        func(t *rapid.T) { w.pass(time.Duration(rapid.IntRange(1, 7).Draw(t, "seconds")) * time.Second) },
		"restart": func(t *rapid.T) {
			i := index(t)
			if epoch := rapid.SampledFrom([]int32{0, leaveEpoch, staticLeaveEpoch}).Draw(t, "leaving with"); epoch != 0 {
				w.clients[i].leave(epoch)
			}
			w.clients[i] = w.spawn(t, w.clients[i].instanceID)
		},
		"fail between batches": func(t *rapid.T) {
			w.allowance = rapid.IntRange(0, 3).Draw(t, "batches")
			w.beat(pick(t))
			w.allowance = -1
		},
		"fail over": func(t *rapid.T) {
			before := w.describeConsumers()
			if rapid.Bool().Draw(t, "compacted") {
				w.failOver()
			}
			w.lead()
			require.Equal(t, before, w.describeConsumers(), "the log holds what memory did")
		},
		"change a topic": func(t *rapid.T) {
			name := rapid.SampledFrom([]string{"orders", "refunds", "returns"}).Draw(t, "topic")
			if name != "orders" && w.cluster.Image.Topic(name) != nil && rapid.Bool().Draw(t, "delete") {
				w.cluster.DeleteTopic(name)
			} else {
				w.cluster.SetTopic(name, rapid.IntRange(1, 11).Draw(t, "partitions"))
			}
		},
	}
}

// reading returns what each client that is still a member is reading. One that
// was removed may not know yet, but then it must be unable to commit.
func (w *world) reading() map[string]ownedPartitions {
	isMember, reading := map[string]bool{}, map[string]ownedPartitions{}
	for _, m := range w.describeConsumers().Members {
		isMember[m.MemberID] = true
	}
	for _, c := range w.clients {
		if isMember[c.id] {
			reading[c.id] = c.owned
		} else if len(c.owned) > 0 {
			require.NotZero(w.t, c.commit("orders", 0, c.epoch))
		}
	}
	if w.classic != nil && isMember[w.classic.id()] {
		reading["classic"] = ownedPartitions{}
		for _, partition := range w.held {
			reading["classic"][protocol.PartitionID{Topic: w.cluster.Image.Topic("orders").ID, Partition: partition}] = true
		}
	}
	return reading
}

func (w *world) checkOwners(t *rapid.T) {
	reader := map[protocol.PartitionID]string{}
	for id, partitions := range w.reading() {
		for p := range partitions {
			require.Empty(t, reader[p], "%s also reads partition %d", id, p.Partition)
			reader[p] = id
		}
	}
}

// converge lets the sessions of crashed members end, and checks where the group comes to rest.
func (w *world) converge(t *rapid.T) {
	for range sessionTimeout/time.Second + 8 {
		for _, c := range w.clients {
			w.beat(c)
			c.release()
		}
		w.stepClassic(false)
		w.checkOwners(t)
		w.pass(time.Second)
	}
	reading := w.reading()
	w.expectConsumers(stateStable, len(reading))
	wanted, read := ownedPartitions{}, ownedPartitions{}
	var loads []int
	for _, partitions := range reading {
		maps.Copy(read, partitions)
		loads = append(loads, len(partitions))
	}
	for topic := range w.cluster.Image.Topics() {
		isWanted := topic.Name == "orders" && w.classic != nil
		for _, c := range w.clients {
			matches := c.pattern != "" && regexp.MustCompile("^(?:"+c.pattern+")$").MatchString(topic.Name)
			subscribes := matches || slices.Contains(c.topics, topic.Name)
			isWanted = isWanted || subscribes
			for p := range c.owned {
				require.True(t, subscribes || p.Topic != topic.ID)
			}
		}
		for partition := range topic.Partitions {
			if isWanted {
				wanted[protocol.PartitionID{Topic: topic.ID, Partition: int32(partition)}] = true
			}
		}
	}
	require.Equal(t, wanted, read)
	if w.alike {
		require.LessOrEqual(t, slices.Max(loads)-slices.Min(loads), 1)
	}
}

func TestPartitionsHaveOneReaderAndEndUpBalanced(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		rapid.SyncTest(t, func(t *rapid.T) {
			interval := time.Duration(rapid.IntRange(0, 1).Draw(t, "assignment interval")) * time.Second
			f := newFixture(t, assignEvery(interval), func(o *Options) { o.Consumer.Downgrade = false })
			defer f.Close()
			w := &world{fixture: f, alike: rapid.Bool().Draw(t, "alike"), allowance: -1}
			w.lead()
			for i := range rapid.IntRange(1, 5).Draw(t, "clients") {
				w.clients = append(w.clients, w.spawn(t, rapid.SampledFrom([]*string{nil, new(fmt.Sprint("instance-", i))}).Draw(t, "instance")))
			}
			t.Repeat(w.actions())
			w.converge(t)
		})
	})
}
