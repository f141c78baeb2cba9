package coordinator

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"go.uber.org/zap"

	"github.com/klamm-io/klamm/protocol/record"
	"github.com/klamm-io/klamm/protocol/wait"
)

// load replays the log, trying again for as long as the leadership lasts. It needs no
// turn until begin, since nobody else can reach the new machine.
func (s *shard) load(slots chan struct{}, newMachine func() Machine) {
	for backoff := retryBackoff; ; backoff = min(2*backoff, maxReloadBackoff) {
		select {
		case slots <- struct{}{}:
		case <-s.ctx.Done():
			return
		}
		machine := newMachine()
		end, err := s.replay(machine)
		<-slots
		if err == nil {
			s.begin(machine, end)
			return
		}
		if s.ctx.Err() == nil && !errors.Is(err, kerr.NotLeaderForPartition) {
			s.logger.Error("cannot load a coordinator's partition; its clients must wait", zap.Error(err))
		}
		if wait.Sleep(s.ctx, backoff) != nil {
			return
		}
	}
}

func (s *shard) replay(machine Machine) (end int64, err error) {
	err = s.log.Replay(s.ctx, func(b record.Batch) error {
		end = b.LastOffset() + 1
		return applyBatch(machine, b)
	})
	return end, err
}

// applyBatch is the one way from the log into a machine, live or in replay.
func applyBatch(machine Machine, b record.Batch) error {
	if b.IsControl() {
		return applyMarker(machine, b)
	}
	entry := Entry{ProducerID: NoProducer}
	if b.IsTransactional() {
		entry.ProducerID = b.ProducerID()
	}
	return b.Each(func(r *record.Record) error {
		entry.Key, entry.Value, entry.Offset = r.Key, r.Value, r.Offset
		if err := machine.Apply(entry); err != nil {
			return fmt.Errorf("record at offset %d: %w", r.Offset, err)
		}
		return nil
	})
}

func applyMarker(machine Machine, b record.Batch) error {
	transactional, ok := machine.(Transactional)
	if !ok || b.Count() == 0 { // compaction may leave a marker's batch empty
		return nil
	}
	marker, err := b.Marker()
	if err != nil {
		return fmt.Errorf("marker at offset %d: %w", b.BaseOffset(), err)
	}
	transactional.ApplyMarker(marker)
	return nil
}

// begin puts a replayed machine into service.
func (s *shard) begin(machine Machine, end int64) {
	if s.takeTurn(s.ctx) != nil {
		return
	}
	defer s.turn.Give()
	s.machine, s.end, s.image = machine, end, s.change.Load().New
	machine.Loaded(s.newOp())
	close(s.loaded)
}

// awaitLoad holds a request for up to maxLoadWait while the shard loads.
func (s *shard) awaitLoad(ctx context.Context) error {
	select {
	case <-s.loaded:
		return nil
	default:
	}
	limit := time.NewTimer(maxLoadWait)
	defer limit.Stop()
	select {
	case <-s.loaded:
		return nil
	case <-s.ctx.Done():
		return errResigned()
	case <-limit.C:
	case <-ctx.Done():
	}
	return errLoading()
}
