package coordinator

import (
	"context"
	"errors"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/klamm-io/klamm/protocol"
)

func errResigned() error {
	return protocol.Errorf(kerr.NotCoordinator, "this broker has stopped being the coordinator")
}

func errLoading() error {
	return protocol.Errorf(kerr.CoordinatorLoadInProgress, "the coordinator is still reading its log")
}

// clientError turns a failure of the log into an error on which clients of a
// coordinator know what to do.
func (s *shard) clientError(err error) error {
	is := func(kinds ...error) bool {
		return slices.ContainsFunc(kinds, func(kind error) bool { return errors.Is(err, kind) })
	}
	because := func(kind *kerr.Error, what string) error {
		return protocol.Errorf(kind, "%s: %s", what, *protocol.Message(err))
	}
	switch {
	case s.ctx.Err() != nil || is(kerr.NotLeaderForPartition, kerr.FencedLeaderEpoch, kerr.UnknownLeaderEpoch):
		return errResigned()
	case is(kerr.KafkaStorageError):
		return because(kerr.NotCoordinator, "the coordinator cannot write to its log")
	case is(context.DeadlineExceeded, context.Canceled, kerr.RequestTimedOut):
		return protocol.Errorf(kerr.CoordinatorNotAvailable, "the coordinator's log was not replicated in time")
	case is(kerr.NotEnoughReplicas, kerr.NotEnoughReplicasAfterAppend, kerr.UnknownTopicOrPartition):
		return because(kerr.CoordinatorNotAvailable, "the coordinator's log takes no writes")
	case is(kerr.MessageTooLarge, kerr.RecordListTooLarge):
		return because(kerr.UnknownServerError, "the change is too large for the coordinator's log")
	}
	return err
}
