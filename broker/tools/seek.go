package tools

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
)

// ErrGroupActive matches the error for a change that needs a group to have no members.
var ErrGroupActive = errors.New("stop its consumers first; one that was killed stays a member until its session times out")

// SeekRequest says where to move a group's offsets: To a position, or By so many offsets.
type SeekRequest struct {
	Group string
	// Topics defaults to those that the group has offsets for. When topics are named,
	// the group need not exist yet.
	Topics []string
	// Partitions is all of them when empty.
	Partitions []int32
	To         Position
	By         int64
	DryRun     bool
}

// Move is a change of one partition's offset. From is Unknown if there was none.
type Move struct {
	Topic     string `json:"topic"`
	Partition int32  `json:"partition"`
	From      int64  `json:"from"`
	To        int64  `json:"to"`
}

// Seek moves the offsets of a group that has no members, never beyond what is stored.
func Seek(ctx context.Context, client *kgo.Client, request SeekRequest) ([]Move, error) {
	if request.To.IsZero() == (request.By == 0) {
		return nil, errors.New("give either a position or a number of offsets to move by")
	}
	group, err := DescribeGroup(ctx, client, request.Group)
	if isNew := errors.Is(err, ErrNotFound) && len(request.Topics) > 0; err != nil && !isNew {
		return nil, err
	}
	if err := checkStopped(group); err != nil && !request.DryRun {
		return nil, err
	}
	moves, err := request.plan(ctx, client, group)
	if err != nil || request.DryRun {
		return moves, err
	}
	return moves, commitMoves(ctx, client, request.Group, group.Type, moves)
}

// ErrPlanOutdated matches the error for moves that would no longer do what their dry run showed.
var ErrPlanOutdated = errors.New("nothing was reset")

// ApplySeek makes exactly the moves of an earlier dry run, or none. It creates no group.
func ApplySeek(ctx context.Context, client *kgo.Client, name string, moves []Move) error {
	group, err := DescribeGroup(ctx, client, name)
	if err = cmp.Or(err, checkStopped(group)); err != nil {
		return err
	}
	present := map[topicPartition]GroupOffset{}
	for _, o := range group.Offsets {
		present[topicPartition{o.Topic, o.Partition}] = o
	}
	for _, m := range moves {
		o, isKnown := present[topicPartition{m.Topic, m.Partition}]
		if isKnown && o.Committed != m.From || !isKnown && m.From != Unknown {
			return fmt.Errorf("the group has moved in partition %d of %q since the preview, so %w", m.Partition, m.Topic, ErrPlanOutdated)
		}
		if isKnown && o.EndOffset != Unknown && (m.To < o.StartOffset || m.To > o.EndOffset) {
			return fmt.Errorf("partition %d of %q no longer holds offset %d, so %w", m.Partition, m.Topic, m.To, ErrPlanOutdated)
		}
	}
	return commitMoves(ctx, client, name, group.Type, moves)
}

func checkStopped(group Group) error {
	if len(group.Members) == 0 {
		return nil
	}
	m := group.Members[0]
	return fmt.Errorf("group %q is active (members: %d, among them %q at %q): %w", group.Name, len(group.Members), m.ClientID, m.Host, ErrGroupActive)
}

func commitMoves(ctx context.Context, client *kgo.Client, group, groupType string, moves []Move) error {
	offsets := targets(moves)
	return activeGroup(group, retry(ctx, client, func() error {
		if groupType == ShareGroup {
			replies, err := kadm.NewClient(client).AlterShareGroupOffsets(ctx, group, offsets)
			if err != nil {
				return err
			}
			return replies.Error()
		}
		return kadm.NewClient(client).CommitAllOffsets(ctx, group, offsets)
	}))
}

func (r SeekRequest) plan(ctx context.Context, client *kgo.Client, group Group) ([]Move, error) {
	committed, topics := figures{}, map[string]bool{}
	for _, o := range group.Offsets {
		committed[topicPartition{o.Topic, o.Partition}] = o.Committed
		if len(r.Topics) == 0 {
			topics[o.Topic] = true
		}
	}
	for _, topic := range r.Topics {
		topics[topic] = true
	}
	// The end, or a time, must not skip an open transaction. Offsets are taken at their word.
	end := stableOffsets
	if r.By != 0 || r.To.kind == atOffset {
		end = endOffsets
	}
	var moves []Move
	for _, topic := range slices.Sorted(maps.Keys(topics)) {
		spans, err := storedSpans(ctx, client, topic, r.Partitions, end)
		if err = cmp.Or(err, r.To.checkReached(topic, spans)); err != nil {
			return nil, err
		}
		resolved, err := r.To.resolve(ctx, client, topic, spans)
		if err != nil {
			return nil, err
		}
		for i, s := range spans {
			move := Move{topic, s.Partition, committed.of(topic, s.Partition), resolved[i]}
			if r.By != 0 {
				if move.From == Unknown {
					continue
				}
				move.To = move.From + min(max(r.By, s.From-move.From), s.Until-move.From)
			}
			moves = append(moves, move)
		}
	}
	if len(moves) == 0 {
		return nil, fmt.Errorf("group %q has no offsets to move; name a topic and a position", r.Group)
	}
	return moves, nil
}

// DeleteGroup deletes a group that has no members, and its offsets.
func DeleteGroup(ctx context.Context, client *kgo.Client, name string) error {
	err := retry(ctx, client, func() error {
		_, err := kadm.NewClient(client).DeleteGroup(ctx, name)
		return firstCause(err)
	})
	if errors.Is(err, kerr.GroupIDNotFound) {
		names, _ := GroupNames(ctx, client) // Without them, the error only lacks its suggestion.
		return notFound("group", name, names)
	}
	return activeGroup(name, err)
}

// activeGroup explains the codes with which a coordinator refuses to change a group that has members.
func activeGroup(name string, err error) error {
	if errors.Is(err, kerr.NonEmptyGroup) || errors.Is(err, kerr.UnknownMemberID) || errors.Is(err, kerr.RebalanceInProgress) {
		return fmt.Errorf("group %q is active: %w", name, ErrGroupActive)
	}
	return err
}
