package node

import (
	"context"
	"fmt"
	"path/filepath"
	"sync"
	"time"

	"go.uber.org/zap"

	"github.com/klamm-io/klamm/protocol/clock"
	"github.com/klamm-io/klamm/storage/vfs"
)

const (
	clockFileName = "klamm.clock"
	// clockFormat is a version, the time last believed, and how long the clock has been in doubt.
	clockFormat         = "1 %d %d\n"
	clockReviewInterval = 10 * time.Minute
)

// timekeeper carries a clock's reckoning from one process of a node to the next,
// so that a clock that jumps while the node is down is doubted too.
type timekeeper struct {
	wall   *clock.Wall
	fs     vfs.FS
	paths  []string // one in each log directory
	logger *zap.Logger
	// isInDoubt is as of the last review.
	isInDoubt bool
}

// newTimekeeper takes the system's clock on trust if it has no file that it can read.
func newTimekeeper(options Options) *timekeeper {
	k := &timekeeper{fs: options.FS, logger: options.Logger}
	var last clock.Memory
	for _, dir := range options.Settings.Dirs() {
		path := filepath.Join(dir, clockFileName)
		k.paths = append(k.paths, path)
		text, _ := vfs.ReadFile(k.fs, path) // an empty text fails to scan
		var believedMs, doubtedMs int64
		_, err := fmt.Sscanf(string(text), clockFormat, &believedMs, &doubtedMs)
		if err == nil && believedMs > last.BelievedMs {
			last = clock.Memory{BelievedMs: believedMs, Doubted: time.Duration(doubtedMs) * time.Millisecond}
		}
	}
	k.wall = clock.New(last, options.ClockSkew)
	return k
}

func (k *timekeeper) start() (stop func()) {
	ctx, cancel := context.WithCancel(context.Background())
	var task sync.WaitGroup
	task.Go(func() { k.run(ctx) })
	return func() {
		cancel()
		task.Wait()
	}
}

func (k *timekeeper) run(ctx context.Context) {
	k.review(true)
	ticker := time.NewTicker(clockReviewInterval)
	defer ticker.Stop()
	for {
		select {
		case <-ticker.C:
			k.review(false)
		case <-ctx.Done():
			if k.isInDoubt {
				k.review(false) // or short runs would never add up to the probation
			}
			return
		}
	}
}

func (k *timekeeper) review(isFirst bool) {
	memory, aheadMs := k.wall.Review()
	by := zap.Stringer("by", (time.Duration(aheadMs) * time.Millisecond).Abs().Round(time.Minute))
	switch {
	case aheadMs == 0 || k.isInDoubt:
	case aheadMs > 0 && isFirst:
		k.logger.Debug("the time since the last run counts towards retention after an hour", by)
	case aheadMs > 0:
		k.logger.Warn("the clock has jumped forward; unless it is set back within an hour, retention goes by it", by)
	default:
		k.logger.Warn("the clock has jumped back; unless it is set forward within an hour, timestamps go by it", by)
	}
	k.isInDoubt = aheadMs != 0
	text := fmt.Appendf(nil, clockFormat, memory.BelievedMs, memory.Doubted.Milliseconds())
	for _, path := range k.paths {
		if err := vfs.WriteAtomic(k.fs, path, text); err != nil {
			k.logger.Debug("cannot store the time; an older one only delays retention", zap.Error(err))
		}
	}
}
