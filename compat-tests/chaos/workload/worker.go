package workload

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/kversion"
)

// worker is one application, which starts again whenever it ends.
type worker struct {
	*Run
	crew *crew
	name string
	// team names the workers of which at least one must make progress. It may be empty.
	team   string
	random *rand.Rand
	lives  int

	completed atomic.Int64
	stopped   atomic.Bool
	lastError atomic.Value // a string
}

func (r *Run) spawn(c *crew, name, team string, live func(*worker) error) {
	w := &worker{Run: r, crew: c, name: name, team: team, random: rand.New(rand.NewPCG(r.random.Uint64(), 0))}
	r.workers = append(r.workers, w)
	c.tasks.Go(func() {
		defer w.stopped.Store(true)
		for w.pause(1) {
			w.report(live(w))
		}
	})
}

// pause waits for about that many intervals, and returns false when it is time to stop.
func (w *worker) pause(intervals int) bool {
	return sleep(w.crew.working, w.around(time.Duration(intervals)*w.plan.Interval))
}

func (w *worker) around(mean time.Duration) time.Duration {
	return time.Duration(w.random.Int64N(int64(2*mean) + 1))
}

func (w *worker) oneIn(n int) bool { return w.random.IntN(n) == 0 }

// report puts an error in the timeline, unless it repeats the last or only says
// that the client was ended.
func (w *worker) report(err error) {
	if err == nil || errors.Is(err, context.Canceled) || errors.Is(err, kgo.ErrClientClosed) {
		return
	}
	if text := err.Error(); w.lastError.Swap(text) != text {
		w.log.Notef("%s: %s", w.name, text)
	}
}

// client is one life of a worker.
type client struct {
	*kgo.Client
	name string
	// Ending life is a crash: the client says nothing more to any broker.
	life  context.Context
	crash context.CancelFunc
	// leave closes the client in good order. It returns when all callbacks have run.
	leave func()
	// unanswered counts the commit requests that were written and got no reply.
	unanswered atomic.Int64
}

func (r *Run) clientOptions(life context.Context, name string) []kgo.Opt {
	return slices.Concat([]kgo.Opt{
		kgo.SeedBrokers(r.target.Addrs...), kgo.WithContext(life), kgo.ClientID(name), kgo.DisableClientMetrics(), kgo.AlwaysRetryEOF(),
		kgo.DialTimeout(2 * time.Second), kgo.RequestTimeoutOverhead(2 * time.Second), kgo.RetryTimeout(10 * time.Second),
		kgo.RetryBackoffFn(func(tries int) time.Duration { return time.Duration(min(tries, 5)) * 100 * time.Millisecond }),
		kgo.MetadataMinAge(250 * time.Millisecond), kgo.MetadataMaxAge(10 * time.Second),
		kgo.RecordPartitioner(kgo.ManualPartitioner()), kgo.ProducerLinger(0), kgo.ProducerBatchMaxBytes(1500),
		kgo.ProduceRequestTimeout(2 * time.Second), kgo.UnknownTopicRetries(-1), kgo.FetchMaxWait(time.Second),
	}, r.target.ClientOptions)
}

// olderProtocols limits a client to what came before transaction protocol 2.
func olderProtocols() kgo.Opt { return kgo.MaxVersions(kversion.V3_7_0()) }

func (w *worker) connect(options ...kgo.Opt) (*client, error) {
	return w.connectWith(kgo.NewClient, options...)
}

func (w *worker) connectWith(open func(...kgo.Opt) (*kgo.Client, error), options ...kgo.Opt) (c *client, err error) {
	w.lives++
	c = &client{name: fmt.Sprint(w.name, ".", w.lives)}
	c.life, c.crash = context.WithCancel(w.crew.lifeline)
	if c.Client, err = open(slices.Concat(w.clientOptions(c.life, c.name), options, []kgo.Opt{kgo.WithHooks(c)})...); err != nil {
		c.crash()
		return nil, err
	}
	// Only closing a client gives up the records that it has in flight.
	var closing sync.Once
	closed := make(chan struct{})
	c.leave = func() {
		closing.Do(func() {
			go func() {
				defer close(closed)
				c.Close()
				c.crash()
			}()
		})
		<-closed
	}
	context.AfterFunc(c.life, c.leave)
	return c, nil
}

// end crashes the client, if it still lives, and waits until it is gone.
func (c *client) end() {
	c.crash()
	c.leave()
}

// doom crashes a client at a random time, whatever it is doing then.
func (w *worker) doom(c *client) {
	if w.plan.Lifetime == 0 {
		return
	}
	span := w.around(w.plan.Lifetime) + w.plan.Interval
	w.crew.tasks.Go(func() {
		for sleep(c.life, span) {
			if w.calm.Load() == 0 {
				w.log.Notef("%s crashes", c.name)
				c.crash()
			}
		}
	})
}

func isCommit(key int16) bool {
	return key == kmsg.OffsetCommit.Int16() || key == kmsg.TxnOffsetCommit.Int16() || key == kmsg.EndTxn.Int16()
}

func (c *client) OnBrokerWrite(_ kgo.BrokerMetadata, key int16, _ int, _, _ time.Duration, _ error) {
	if isCommit(key) {
		c.unanswered.Add(1)
	}
}

func (c *client) OnBrokerRead(_ kgo.BrokerMetadata, key int16, _ int, _, _ time.Duration, err error) {
	if isCommit(key) && err == nil {
		c.unanswered.Add(-1)
	}
}
