package tools

import (
	"context"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
)

// Position is a place in each partition of a topic. The zero value is none.
type Position struct {
	kind  positionKind
	value int64
}

type positionKind int

const (
	nowhere positionKind = iota
	atStart
	atEnd
	atOffset
	atTime
)

// Start is the position of the oldest stored record.
func Start() Position { return Position{kind: atStart} }

// End is the position after the newest record.
func End() Position { return Position{kind: atEnd} }

// AtOffset is an offset, or the start or end of a partition that does not reach it.
func AtOffset(offset int64) Position { return Position{atOffset, offset} }

// AtTime is the position of the first record stamped at or after t, or the end if there is none.
func AtTime(t time.Time) Position { return Position{atTime, max(0, t.UnixMilli())} }

// IsZero reports whether p is no position.
func (p Position) IsZero() bool { return p.kind == nowhere }

// Offset returns the offset that p was given as, if it was.
func (p Position) Offset() (offset int64, isOffset bool) { return p.value, p.kind == atOffset }

// ParsePosition reads "start", "end", an offset, an age such as 90s, 15m or 7d, or a
// time. A time without a zone is in the zone of now.
func ParsePosition(s string, now time.Time) (Position, error) {
	switch strings.ToLower(s) {
	case "start", "earliest", "beginning":
		return Start(), nil
	case "end", "latest":
		return End(), nil
	}
	if offset, err := strconv.ParseUint(s, 10, 63); err == nil {
		return AtOffset(int64(offset)), nil
	}
	if age, ok := parseAge(s); ok {
		return AtTime(now.Add(-age)), nil
	}
	for _, layout := range []string{time.RFC3339, "2006-01-02T15:04Z07:00", "2006-01-02T15:04:05", "2006-01-02T15:04", time.DateOnly} {
		if t, err := time.ParseInLocation(layout, strings.Replace(s, " ", "T", 1), now.Location()); err == nil {
			return AtTime(t), nil
		}
	}
	return Position{}, fmt.Errorf("%q is not a position; give start, end, an offset, an age such as 15m or 7d, or a time such as 2026-03-01T12:00", s)
}

func parseAge(s string) (time.Duration, bool) {
	if number, ok := strings.CutSuffix(s, "d"); ok {
		days, err := strconv.ParseUint(number, 10, 16)
		return time.Duration(days) * 24 * time.Hour, err == nil
	}
	age, err := time.ParseDuration(s)
	return age, err == nil && age > 0
}

// Span is the offsets of a partition from From up to, and not including, Until.
type Span struct {
	Partition   int32
	From, Until int64
}

// storedSpans returns what the wanted partitions, or all, hold up to the given kind of end.
func storedSpans(ctx context.Context, client *kgo.Client, topic string, wanted []int32, end offsetQuery) ([]Span, error) {
	t, err := topicMetadata(ctx, client, topic)
	if err != nil {
		return nil, err
	}
	partitions, err := choosePartitions(t, wanted)
	if err != nil {
		return nil, err
	}
	starts, err := listOffsets(ctx, client, startOffsets, topic, partitions)
	if err != nil {
		return nil, err
	}
	ends, err := listOffsets(ctx, client, end, topic, partitions)
	if err != nil {
		return nil, err
	}
	spans := make([]Span, len(partitions))
	for i, p := range partitions {
		spans[i] = Span{p, starts.of(topic, p), max(starts.of(topic, p), ends.of(topic, p))}
	}
	return spans, nil
}

// checkReached refuses an offset that no partition has come to. Kept within what is
// stored, a mistyped one, or a time in milliseconds, would mean the end of them all.
func (p Position) checkReached(topic string, spans []Span) error {
	var highest int64
	for _, s := range spans {
		highest = max(highest, s.Until)
	}
	if p.kind != atOffset || p.value <= highest {
		return nil
	}
	return refused(kerr.OffsetOutOfRange, fmt.Sprintf("offset %d is beyond the end of %q, which is at %d; give end for that, or a time as 2026-03-01T12:00", p.value, topic, highest))
}

// resolve returns the position's offset in each span, and never one outside it.
func (p Position) resolve(ctx context.Context, client *kgo.Client, topic string, spans []Span) ([]int64, error) {
	var stamped figures
	if p.kind == atTime {
		partitions := make([]int32, len(spans))
		for i, s := range spans {
			partitions[i] = s.Partition
		}
		var err error
		if stamped, err = listOffsets(ctx, client, offsetQuery{timestamp: p.value}, topic, partitions); err != nil {
			return nil, err
		}
	}
	offsets := make([]int64, len(spans))
	for i, s := range spans {
		offset := s.Until
		switch {
		case p.kind == atStart:
			offset = s.From
		case p.kind == atOffset:
			offset = p.value
		case stamped.of(topic, s.Partition) >= 0:
			offset = stamped.of(topic, s.Partition)
		}
		offsets[i] = min(max(offset, s.From), s.Until)
	}
	return offsets, nil
}
