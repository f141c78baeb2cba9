package txn

import (
	"cmp"
	"context"
	"errors"
	"regexp"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/coordinator"
	"github.com/klamm-io/klamm/protocol"
)

// maxPatternBytes bounds the work of compiling and matching a client's pattern.
const maxPatternBytes = 4096

// Describe answers DescribeTransactions for one id.
func (s *Service) Describe(ctx context.Context, id string) kmsg.DescribeTransactionsResponseTransactionState {
	described := kmsg.NewDescribeTransactionsResponseTransactionState()
	described.TransactionalID = id
	t, err := s.decide(ctx, id, func(t transaction, _ moment) (*transaction, error) {
		if !t.exists() {
			return nil, kerr.TransactionalIDNotFound
		}
		return nil, nil
	})
	if err != nil {
		described.ErrorCode = protocol.Code(err)
		return described
	}
	described.State, described.TimeoutMillis, described.StartTimestamp = t.state.String(), t.timeoutMs, t.startMs
	described.ProducerID, described.ProducerEpoch = t.producer.ID, t.producer.Epoch
	type topic = kmsg.DescribeTransactionsResponseTransactionStateTopic
	described.Topics = byTopic(t.partitions, func(name string, indexes []int32) topic {
		return topic{Topic: name, Partitions: indexes}
	})
	return described
}

type listed = kmsg.ListTransactionsResponseTransactionState

// List answers ListTransactions with the ids that this broker coordinates.
func (s *Service) List(ctx context.Context, request *kmsg.ListTransactionsRequest) *kmsg.ListTransactionsResponse {
	response := kmsg.NewPtrListTransactionsResponse()
	pattern, err := compileWhole(request.TransactionalIDPattern)
	if err != nil {
		response.ErrorCode = kerr.InvalidRegularExpression.Code
		return response
	}
	matches, unknownStates := newFilter(request, s.options.Clock.NowMs())
	var all []listed
	for _, partition := range s.runtime.Partitions() {
		found, err := s.listShard(ctx, partition, matches)
		switch {
		case err == nil:
			all = append(all, found...)
		case !errors.Is(err, kerr.NotCoordinator): // or it has moved, and another broker lists it
			response.ErrorCode = protocol.Code(err)
			return response
		}
	}
	// The pattern may be slow, so it runs outside the shards' turns.
	all = slices.DeleteFunc(all, func(l listed) bool {
		return pattern != nil && !pattern.MatchString(l.TransactionalID)
	})
	slices.SortFunc(all, func(a, b listed) int { return cmp.Compare(a.TransactionalID, b.TransactionalID) })
	response.TransactionStates, response.UnknownStateFilters = all, unknownStates
	return response
}

func (s *Service) listShard(
	ctx context.Context, partition int32, matches func(transaction) bool,
) (found []listed, err error) {
	err = s.runtime.Do(ctx, partition, func(shard *shard, _ *coordinator.Op) error {
		for id, t := range shard.transactions {
			if matches(t) {
				found = append(found, listed{
					TransactionalID: id, ProducerID: t.producer.ID, TransactionState: t.state.String(),
				})
			}
		}
		return nil
	})
	return found, err
}

// compileWhole returns a pattern that must match all of an id, or nil for none.
func compileWhole(pattern *string) (*regexp.Regexp, error) {
	if pattern == nil || *pattern == "" {
		return nil, nil
	}
	if len(*pattern) > maxPatternBytes {
		return nil, errors.New("the pattern is too long")
	}
	// Alone first, or a stray parenthesis could pair up with ours.
	if _, err := regexp.Compile(*pattern); err != nil {
		return nil, err
	}
	return regexp.Compile(`\A(?:` + *pattern + `)\z`)
}

func newFilter(
	request *kmsg.ListTransactionsRequest, nowMs int64,
) (matches func(transaction) bool, unknownStates []string) {
	known := map[string]kmsg.TransactionState{}
	for state := empty; state <= kmsg.TransactionStatePrepareEpochFence; state++ {
		known[state.String()] = state
	}
	states := map[kmsg.TransactionState]bool{}
	for _, name := range slices.Compact(slices.Sorted(slices.Values(request.StateFilters))) {
		if state, ok := known[name]; ok {
			states[state] = true
		} else {
			unknownStates = append(unknownStates, name)
		}
	}
	producers := slices.Sorted(slices.Values(request.ProducerIDFilters))
	return func(t transaction) bool {
		_, isNamed := slices.BinarySearch(producers, t.producer.ID)
		return (len(producers) == 0 || isNamed) && (len(request.StateFilters) == 0 || states[t.state]) &&
			(request.DurationFilterMillis < 0 || nowMs-t.startMs > request.DurationFilterMillis)
	}, unknownStates
}
