package workload

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/klamm-io/klamm/compat-tests/chaos/history"
)

// Run is a set of clients at work. It must be ended with Finish.
type Run struct {
	target Target
	plan   Plan
	log    *history.Log
	random *rand.Rand // seeds the workers

	abort context.CancelFunc
	// Writers complete their operations when told to stop. Readers are cut off.
	writers, readers crew
	// calm is above zero while clients must not be crashed, which could hide a stall.
	calm    atomic.Int32
	control *kgo.Client

	// These do not change after Start.
	topics  []*topic
	groups  []group
	tails   []*tail
	workers []*worker

	plain, ledger, table, copies, trimmed, idle *topic // nil unless the plan needs them
}

// crew is workers that stop together.
type crew struct {
	working  context.Context // ends when they should stop
	stop     context.CancelFunc
	lifeline context.Context // ends their clients
	tasks    sync.WaitGroup
}

// Start makes the topics, which needs a healthy cluster, and starts the clients.
// They die with ctx.
func Start(ctx context.Context, target Target, plan Plan, log *history.Log) (*Run, error) {
	r := &Run{target: target, plan: plan, log: log, random: rand.New(rand.NewPCG(plan.Seed, 0))}
	ctx, r.abort = context.WithCancel(ctx)
	r.writers.working, r.writers.stop = context.WithCancel(ctx)
	r.readers.working, r.readers.stop = context.WithCancel(ctx)
	r.writers.lifeline, r.readers.lifeline = ctx, r.readers.working
	var err error
	if r.control, err = kgo.NewClient(r.clientOptions(ctx, "control")...); err != nil {
		r.abort()
		return nil, err
	}
	if err := r.prepare(ctx); err != nil {
		r.close()
		return nil, err
	}
	r.startProducers()
	r.startTails()
	r.startGroups()
	r.startTransactions()
	r.startZombies()
	r.startAdmin()
	r.spawn(&r.readers, "probe", "", probeOffsets)
	r.startStreams()
	return r, nil
}

func (r *Run) close() {
	r.abort()
	r.writers.tasks.Wait()
	r.readers.tasks.Wait()
	r.control.Close()
}

// AwaitProgress waits until every producer, transactor and group has completed
// work that it began after this call, and otherwise records a stall and returns
// false. The cluster must be healed.
func (r *Run) AwaitProgress(ctx context.Context) bool {
	r.calm.Add(1)
	defer r.calm.Add(-1)
	before := r.progress()
	return r.await(ctx, "progress", func(context.Context) error {
		var stuck []error
		now := r.progress()
		for _, w := range r.workers {
			if w.team != "" && now[w.team] < before[w.team]+2 {
				stuck = append(stuck, fmt.Errorf("%s makes none (its last error: %v)", w.name, w.lastError.Load()))
			}
		}
		return errors.Join(stuck...)
	})
}

func (r *Run) progress() map[string]int64 {
	byTeam := map[string]int64{}
	for _, w := range r.workers {
		byTeam[w.team] += w.completed.Load()
	}
	return byTeam
}

// await records a stall unless attempt succeeds within the plan's patience.
func (r *Run) await(ctx context.Context, what string, attempt func(context.Context) error) bool {
	err := r.retry(ctx, attempt)
	if err != nil {
		r.log.Stallf("waiting for %s: %v", what, err)
	}
	return err == nil
}

func (r *Run) retry(ctx context.Context, attempt func(context.Context) error) (cause error) {
	ctx, cancel := context.WithTimeout(ctx, r.plan.Patience)
	defer cancel()
	for delay := 20 * time.Millisecond; ; delay = min(2*delay, time.Second) {
		err := attempt(ctx)
		if err == nil {
			return nil
		}
		if cause == nil || ctx.Err() == nil {
			cause = err
		}
		if !sleep(ctx, delay) {
			return cause
		}
	}
}

// sleep returns false if ctx has ended.
func sleep(ctx context.Context, d time.Duration) bool {
	timer := time.NewTimer(d)
	defer timer.Stop()
	select {
	case <-timer.C:
	case <-ctx.Done():
	}
	return ctx.Err() == nil
}
