// Package doctor explains what package health finds in a cluster, and examines it for
// the classic mistakes with keys, partitions, groups and retention. It only reads, as
// any client could. It is not offered to other programs.
package doctor

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/klamm-io/klamm/broker/health"
	"github.com/klamm-io/klamm/broker/tools"
)

// Kind names a kind of finding. Scripts rely on these names.
type Kind string

// The kinds of finding, besides package health's conditions.
const (
	HotKey              Kind = "hot_key"
	SkewedPartitions    Kind = "skewed_partitions"
	SplitKeys           Kind = "split_keys"
	IdleMembers         Kind = "idle_members"
	UnreadyTopology     Kind = "unready_topology"
	GrowingLag          Kind = "growing_lag"
	OvertakenOffsets    Kind = "overtaken_offsets"
	BlockingTransaction Kind = "blocking_transaction"
	UnlimitedGrowth     Kind = "unlimited_growth"
)

// The severities of findings, which sort from the worse. One is Critical when records
// are being lost, reordered or refused.
const (
	Critical = health.Critical
	Warning  = health.Warning
)

// Finding is one problem. Users' text stands in its sentences as quoted Go strings.
type Finding struct {
	Kind     Kind            `json:"kind"`
	Severity health.Severity `json:"severity"`
	// Topic and Group say what it is about. Both are empty if that is the cluster.
	Topic   string `json:"topic,omitempty"`
	Group   string `json:"group,omitempty"`
	Summary string `json:"summary"`
	// Cause is set for SplitKeys alone.
	Cause    Cause    `json:"cause,omitempty"`
	Evidence []string `json:"evidence"`
	Remedy   string   `json:"remedy"`
}

// Report is what an examination covered and found, the worst first.
type Report struct {
	Topics         int       `json:"topics"`
	Groups         int       `json:"groups"`
	SampledRecords int       `json:"sampled_records"`
	Findings       []Finding `json:"findings"`
	// Skipped says which checks failed to run, and why.
	Skipped []string `json:"skipped"`
	// Notes tell of what is under way and is no problem.
	Notes []string `json:"notes"`
}

// DefaultWatch spans two of the automatic commits that consumers make every five seconds.
const DefaultWatch = 10 * time.Second

// Options narrow an examination.
type Options struct {
	// Topics, and the groups that read them, are examined. None means all.
	Topics []string
	// Sample is how many records of each topic are read. Zero means tools.DefaultSample.
	Sample int
	// Watch is how long a lagging group has to catch up, and an open transaction to end.
	// The examination waits only while there is one. Zero leaves growing lag unexamined,
	// and less than the groups' commit interval makes healthy ones look stuck.
	Watch time.Duration
	// Progress, if set, is told what the examination turns to next.
	Progress func(step string)
}

type examination struct {
	Options
	client *kgo.Client
	report Report
}

// Examine runs every check. It holds the sample of one topic at a time.
func Examine(ctx context.Context, client *kgo.Client, options Options) (Report, error) {
	e := &examination{Options: options, client: client, report: Report{Findings: []Finding{}, Skipped: []string{}, Notes: []string{}}}
	if e.Progress == nil {
		e.Progress = func(string) {}
	}
	e.Progress("Asking every broker")
	h, err := tools.JudgeHealth(ctx, client, slices.Compact(slices.Sorted(slices.Values(e.Topics)))...)
	if err != nil {
		return Report{}, err
	}
	e.reportHealth(h)
	if hidesTheRest(h.Verdict) {
		e.report.Topics = len(h.Facts.Topics)
		e.skip("keys, groups, transactions and retention", errors.New("mend what is critical first"))
	} else if err := e.examineUse(ctx); err != nil {
		if len(e.report.Findings) == 0 || errors.Is(err, tools.ErrNotFound) {
			return Report{}, err
		}
		e.skip("keys, groups, transactions and retention", err)
	}
	slices.SortStableFunc(e.report.Findings, func(a, b Finding) int { return cmp.Compare(a.Severity, b.Severity) })
	return e.report, context.Cause(ctx)
}

// examineUse looks for the mistakes of the cluster's users.
func (e *examination) examineUse(ctx context.Context) error {
	e.Progress("Describing topics and groups")
	topics, err := e.topics(ctx)
	if err != nil {
		return err
	}
	groups, err := e.groups(ctx)
	e.skip("groups", err)
	first := snapshot{time.Now(), topics, groups}
	e.report.Topics, e.report.Groups = len(topics), len(groups)

	e.examineTopics(ctx, topics)
	last, err := e.watch(ctx, first)
	e.skip("growing lag and open transactions", err)
	if err == nil {
		e.add(growingLag(first, last)...)
		e.skip("open transactions", e.examineTransactions(ctx, first, last))
	}
	for _, group := range last.groups {
		e.add(idleMembers(group)...)
		e.add(unreadyTopology(group)...)
		e.add(overtakenOffsets(group)...)
	}
	return nil
}

func (e *examination) add(findings ...Finding) {
	e.report.Findings = append(e.report.Findings, findings...)
}

func (e *examination) skip(what string, err error) {
	if err != nil {
		e.report.Skipped = append(e.report.Skipped, fmt.Sprintf("%s: %v", what, err))
	}
}

func (e *examination) topics(ctx context.Context) ([]tools.Topic, error) {
	if len(e.Topics) == 0 {
		return tools.Topics(ctx, e.client)
	}
	var topics []tools.Topic
	for _, name := range slices.Compact(slices.Sorted(slices.Values(e.Topics))) {
		topic, err := tools.DescribeTopic(ctx, e.client, name)
		if err != nil {
			return nil, err
		}
		topics = append(topics, topic)
	}
	return topics, nil
}

func (e *examination) groups(ctx context.Context) ([]tools.Group, error) {
	groups, err := tools.Groups(ctx, e.client)
	if len(e.Topics) == 0 {
		return groups, err
	}
	for i := range groups {
		groups[i].Offsets = slices.DeleteFunc(groups[i].Offsets, func(o tools.GroupOffset) bool { return !slices.Contains(e.Topics, o.Topic) })
	}
	return slices.DeleteFunc(groups, func(g tools.Group) bool { return len(g.Offsets) == 0 && !needsAny(g, e.Topics) }), err
}

func (e *examination) examineTopics(ctx context.Context, topics []tools.Topic) {
	names := make([]string, len(topics))
	for i, topic := range topics {
		names[i] = topic.Name
	}
	settings, err := tools.TopicSettings(ctx, e.client, names...)
	if !errors.Is(err, tools.ErrNotFound) { // A topic may go while it is examined.
		e.skip("retention", err)
	}
	for i, topic := range topics {
		topic.Settings = settings[topic.Name]
		if topic.Internal || topic.Records == 0 || ctx.Err() != nil {
			continue
		}
		e.add(unlimitedGrowth(topic)...)
		if len(topic.Partitions) < 2 {
			continue
		}
		e.Progress(fmt.Sprintf("Sampling %s (%d of %d)", topic.Name, i+1, len(topics)))
		e.skip(fmt.Sprintf("keys of topic %q", topic.Name), e.sample(ctx, topic))
	}
}

func (e *examination) sample(ctx context.Context, topic tools.Topic) error {
	limit := cmp.Or(e.Sample, tools.DefaultSample)
	sample, err := tools.SampleKeys(ctx, e.client, topic, limit)
	if errors.Is(err, kerr.OffsetOutOfRange) { // Retention has moved on since the topic was described.
		if topic, err = tools.DescribeTopic(ctx, e.client, topic.Name); err == nil {
			sample, err = tools.SampleKeys(ctx, e.client, topic, limit)
		}
	}
	if errors.Is(err, tools.ErrNotFound) {
		return nil
	}
	if err == nil {
		e.report.SampledRecords += sampledRecords(sample)
		e.add(examineKeys(topic, sample)...)
	}
	return err
}

const mostExamples = 5

// examples keeps evidence short.
func examples(lines []string) []string {
	if len(lines) <= mostExamples {
		return lines
	}
	return append(lines[:mostExamples:mostExamples], fmt.Sprintf("and %s more", tools.FormatCount(len(lines)-mostExamples)))
}

func percent(share float64) string { return fmt.Sprintf("%.0f%%", 100*share) }

// and joins words as a sentence does.
func and(words []string) string {
	if last := len(words) - 1; last > 0 {
		return strings.Join(words[:last], ", ") + " and " + words[last]
	}
	return strings.Join(words, "")
}
