package differential

import (
	"context"
	"math"
	"math/rand/v2"
	"slices"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/compat-tests/conformance/suite"
)

const stepsPerSequence = 40

// A step draws a request, sends it, and returns once all that it set off in the background is over. So
// no reply depends on timing, and no step sleeps. It draws from what earlier replies have told it: mostly
// what a sound client would send next, since only that leads to deep states, and now and then something
// stale or wrong. Both clusters get the same requests for as long as they give the same replies.
type step func(*world)

// theme is a set of steps that work on the same state.
type theme struct {
	name    string
	prepare step
	// steps lists each as often as it should be drawn.
	steps []step
}

var themes = []theme{
	logTheme, classicTheme, consumerTheme, migrationTheme, transactionTheme, shareGroupTheme, deliveryTheme,
	streamsTheme,
}

func times(weight int, steps ...step) []step { return slices.Repeat(steps, weight) }

func themeOf(seed uint64) theme { return themes[seed%uint64(len(themes))] }

// sequence has a seed for each step, so any can be removed without changing what the others draw.
type sequence []uint64

func newSequence(seed uint64) sequence {
	rng := rand.New(rand.NewPCG(seed, 0))
	s := make(sequence, stepsPerSequence)
	for i := range s {
		s[i] = rng.Uint64()
	}
	return s
}

// play runs the sequence on both clusters. It returns what differs, and Kafka's transcript.
func (p pair) play(ctx context.Context, th theme, s sequence) (problems string, sent *suite.Transcript) {
	klamm, kafka := p.run(ctx, suite.Variant{Case: suite.Wire("random", func(t *suite.T) {
		w := newWorld(t, p)
		th.prepare(w)
		for _, seed := range s {
			w.rng = rand.New(rand.NewPCG(seed, 0))
			pick(w, th.steps...)(w)
		}
	})})
	return verdict(klamm, kafka), kafka.Transcript
}

// shrink removes ever smaller runs of steps for as long as the sequence still fails.
func shrink(s sequence, fails func(sequence) bool) sequence {
	for size := len(s) / 2; size > 0; size /= 2 {
		for start := len(s) - size; start >= 0; start -= size {
			if shorter := slices.Concat(s[:start], s[start+size:]); fails(shorter) {
				s = shorter
			}
		}
	}
	return s
}

// world is the few names that a sequence works on, so that its steps collide.
type world struct {
	t        *suite.T
	clusters pair
	rng      *rand.Rand
	// topics keeps the id of a deleted topic until its name is used again.
	topics []suite.Topic
	// groups has first the one that members join.
	groups []string
	// trimmed holds the topics that DeleteRecords has been sent for.
	trimmed map[string]bool
	// alterations counts how often each share group has had its offsets altered.
	alterations map[string]int32

	// The clients, each of which only some themes have.
	classic      classicGroup
	consumers    []*consumer
	threads      []*streamThread
	producers    []*producer
	shareMembers []*shareMember
	readers      []*shareReader
}

func newWorld(t *suite.T, p pair) *world {
	unborn := t.MissingTopic()
	t.OwnTopic(unborn.Name)
	return &world{
		t: t, clusters: p, trimmed: map[string]bool{}, alterations: map[string]int32{},
		topics: []suite.Topic{t.Topic(2), t.Topic(1), unborn}, groups: []string{t.Group(), t.Group()},
	}
}

func pick[V any](w *world, choices ...V) V { return choices[w.rng.IntN(len(choices))] }

// usually returns the ordinary value seven times in eight, and else one of the odd ones.
func usually[V any](w *world, ordinary V, odd ...V) V {
	if choice := pick(w, odd...); w.rng.IntN(8) == 0 {
		return choice
	}
	return ordinary
}

func (w *world) topic() suite.Topic { return w.topics[pick(w, 0, 0, 0, 0, 1, 1, 2)] }
func (w *world) group() string      { return w.groups[pick(w, 0, 0, 0, 1)] }
func (w *world) partition() int32   { return usually[int32](w, pick[int32](w, 0, 0, 0, 1), 2, 9, -1) }

func (w *world) oneIn(odds int) bool { return w.rng.IntN(odds) == 0 }

// newest stands for the highest version of an API.
const newest = math.MaxInt16

// version draws one from first to last that both clusters serve.
func (w *world) version(req kmsg.Request, first, last int16) int16 {
	ours, _ := w.clusters.klamm.Served(kmsg.Key(req.Key()))
	theirs, _ := w.clusters.kafka.Served(kmsg.Key(req.Key()))
	first, last = max(first, ours.Min, theirs.Min), min(last, ours.Max, theirs.Max)
	return first + int16(w.rng.IntN(int(last-first+1)))
}

func send[R kmsg.Response](w *world, req suite.Request[R]) R { return sendBetween(w, 0, newest, req) }

func sendBetween[R kmsg.Response](w *world, first, last int16, req suite.Request[R]) R {
	return suite.SendAt(w.t, w.version(req, first, last), req).Wait()
}

// change sends an admin request and, if it succeeds, waits until it has taken effect.
func change[R kmsg.Response](w *world, req suite.Request[R]) {
	if suite.FirstError(send(w, req)) != nil {
		return
	}
	// A broker applies metadata in order, so once a later topic serves, the change is in force.
	w.t.Topic(1)
	w.t.Unrecorded(func() {
		for i, topic := range w.topics {
			described := suite.Do(w.t, suite.Metadata(topic.Name)).Topics[0]
			if described.ErrorCode != 0 {
				w.awaitOffsetsDropped(topic)
			} else if described.TopicID != topic.ID {
				w.topics[i] = w.t.AwaitTopic(topic.Name, int32(len(described.Partitions)))
			}
		}
	})
}

func (w *world) awaitOffsetsDropped(topic suite.Topic) {
	const lastFetchByName = 9
	for _, group := range w.groups {
		w.t.Await("a deleted topic's offsets are dropped", func() bool {
			listed := suite.SendAt(w.t, lastFetchByName, suite.OffsetFetch(group, nil)).OK().Groups[0].Topics
			return !slices.ContainsFunc(listed, func(t kmsg.OffsetFetchResponseGroupTopic) bool { return t.Topic == topic.Name })
		})
	}
}
