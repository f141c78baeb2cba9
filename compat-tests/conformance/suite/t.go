package suite

import (
	"context"
	"fmt"
	"runtime"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"
)

const (
	firstPollDelay = 2 * time.Millisecond
	maxPollDelay   = 200 * time.Millisecond
	awaitTimeout   = 30 * time.Second
)

// T is one run of a case against one cluster. It works with testify's assert
// and require. Only Errorf and Context may be called from other goroutines.
type T struct {
	Cluster *Cluster
	// Home is the broker that Do talks to. It leads the partitions of Topic and
	// coordinates Group and TransactionalID, so cases need no routing.
	Home Broker

	ctx        context.Context
	variant    Variant
	transcript *Transcript
	unrecorded int
	homeConn   *Conn
	conns      []*Conn
	cleanups   []func()
	names      int

	mu       sync.Mutex
	status   Status
	messages []string
}

// Context ends when the case runs out of time.
func (t *T) Context() context.Context { return t.ctx }

// Errorf fails the case and lets it go on.
func (t *T) Errorf(format string, args ...any) { t.conclude(Failed, fmt.Sprintf(format, args...)) }

// FailNow fails the case and ends it.
func (t *T) FailNow() {
	t.mu.Lock()
	t.status = Failed
	t.mu.Unlock()
	runtime.Goexit()
}

// Skipf ends the case without a verdict.
func (t *T) Skipf(format string, args ...any) {
	t.conclude(Skipped, fmt.Sprintf(format, args...))
	runtime.Goexit()
}

// Missing ends the case because the cluster lacks a feature. Klamm must have
// every feature that has a case, so there it is a failure.
func (t *T) Missing(format string, args ...any) {
	if t.Cluster.Klamm {
		t.Errorf(format, args...)
		t.FailNow()
	}
	t.Skipf(format, args...)
}

func (t *T) conclude(status Status, message string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.status != Failed {
		t.status = status
	}
	t.messages = append(t.messages, message)
}

// Cleanup runs fn after the case, last added first. Its requests are not recorded.
func (t *T) Cleanup(fn func()) { t.cleanups = append(t.cleanups, fn) }

// Version returns the version at which an API is sent in this run.
func (t *T) Version(key kmsg.Key) int16 {
	if version, ok := t.variant.Versions[key]; ok {
		return version
	}
	served, ok := t.Cluster.Served(key)
	if !ok {
		t.Missing("%s is not advertised", key.Name())
	}
	return served.Max
}

// Await repeats attempt until it reports true. Only the last attempt stays in
// the transcript, so use it wherever a broker may take a moment.
func (t *T) Await(what string, attempt func() bool) {
	recorded, deadline := len(t.transcript.Exchanges), time.Now().Add(awaitTimeout)
	for delay := firstPollDelay; !attempt(); delay = min(2*delay, maxPollDelay) {
		if t.ctx.Err() != nil || time.Now().After(deadline) {
			t.Errorf("timed out waiting until %s\n%s", what, t.transcript.describeLast())
			t.FailNow()
		}
		t.transcript.Exchanges = t.transcript.Exchanges[:recorded]
		time.Sleep(delay)
	}
}

// Unrecorded keeps the requests of fn out of the transcript, for set-up whose replies depend on timing.
func (t *T) Unrecorded(fn func()) {
	t.unrecorded++
	defer func() { t.unrecorded-- }()
	fn()
}

// Varies leaves out of the comparison the reply fields whose path, such as
// "Metadata.Topics[t1].Partitions[0].Leader", matches a regular expression. It
// is only for what differs between two runs on Kafka itself; say why in a comment.
func (t *T) Varies(pattern string) { t.transcript.Varying = append(t.transcript.Varying, pattern) }

func (t *T) record(e Exchange) {
	if t.unrecorded == 0 {
		t.transcript.Exchanges = append(t.transcript.Exchanges, e)
	}
}
