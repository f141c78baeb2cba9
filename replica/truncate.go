package replica

import (
	"fmt"

	"github.com/twmb/franz-go/pkg/kerr"
	"go.uber.org/zap"

	"github.com/klamm-io/klamm/protocol"
)

// How a follower finds what to truncate.
//
// A leader may die with records that nobody has copied, and its successor then writes others
// at the same offsets. Offsets cannot tell the two apart, but leader epochs can: each batch
// carries the epoch of the leader that wrote it, and an epoch has one leader. Two logs that
// have a record of the same epoch at the same offset are the same up to there (KIP-101).
//
// So each fetch names the epoch of the follower's last record beside its offset (KIP-595).
// The leader looks up where that epoch ends in its own log. If it ends sooner, or the leader
// never had it, the response has no records but a diverging epoch: the leader's greatest that
// is not above the follower's, and its end. The follower cuts its log to that end, or to its
// own end of that epoch if that is lower (KIP-279), and fetches again. That may take several
// rounds, and none of them counts as progress towards the high watermark.
//
// A follower never truncates to its own high watermark. That lags the leader's by a fetch,
// so committed records lie above it. testdata/truncation.txt plays all this through.

// divergingEpochLocked is the leader's half. It returns nil if the sender's log is a prefix of this one.
func (p *Partition) divergingEpochLocked(request *ReadRequest) (*EpochEnd, error) {
	if request.LastFetchedEpoch < 0 {
		return nil, nil
	}
	epoch, end := p.log().EpochEnd(request.LastFetchedEpoch)
	if epoch < 0 || end < 0 {
		return nil, protocol.Errorf(kerr.OffsetOutOfRange,
			"%s has no leader epoch %d", p.name, request.LastFetchedEpoch)
	}
	if epoch < request.LastFetchedEpoch || end < request.Offset {
		return &EpochEnd{Epoch: epoch, End: end}, nil
	}
	return nil, nil
}

// truncateLocked is the follower's half. It releases mu while the disk works.
func (p *Partition) truncateLocked(leader EpochEnd) error {
	offsets := p.log().Offsets()
	target := min(leader.End, offsets.End)
	if _, ownEnd := p.log().EpochEnd(leader.Epoch); ownEnd >= 0 {
		target = min(target, ownEnd)
	}
	if target == offsets.End {
		return fmt.Errorf("the leader reports divergence at epoch %d, offset %d, but the log ends at %d",
			leader.Epoch, leader.End, offsets.End)
	}
	level, message := zap.DebugLevel, "dropping uncommitted records that the leader does not have"
	if target < offsets.HighWatermark {
		level = zap.WarnLevel
		message = "dropping committed records that the leader does not have, as after an unclean election"
	}
	p.manager.options.Logger.Log(level, message,
		zap.Stringer("partition", p.name), zap.Int64("from", target), zap.Int64("to", offsets.End))
	return p.waitForDiskLocked(func() error { return p.log().TruncateTo(target) })
}
