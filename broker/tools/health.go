package tools

import (
	"context"
	"fmt"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/klamm-io/klamm/broker/health"
)

// Health is the judgement of a cluster.
type Health struct {
	Status health.Severity `json:"status"`
	Quorum health.Quorum   `json:"quorum"`
	// Conditions are those that hold, the worst first.
	Conditions []Condition `json:"conditions"`
	// Unknown says what could not be learned, and why.
	Unknown []string `json:"unknown"`

	// These are the grounds, for whoever explains them.
	Facts   *health.Cluster `json:"-"`
	Verdict health.Verdict  `json:"-"`
	// Silences holds why each broker that gave no answer did not.
	Silences map[int32]error `json:"-"`
}

// Condition is one of package health's, summed over the cluster.
type Condition struct {
	Name     health.Condition `json:"name"`
	Severity health.Severity  `json:"severity"`
	Count    int              `json:"count"`
	Summary  string           `json:"summary"`
}

// JudgeHealth judges the brokers and the named topics, or all topics. It waits for
// no broker that is down, and only some seconds for those that hang.
func JudgeHealth(ctx context.Context, client *kgo.Client, topics ...string) (Health, error) {
	l, err := lookClosely(ctx, client, topics)
	if err != nil {
		return Health{}, err
	}
	return l.judge(), nil
}

func lookClosely(ctx context.Context, client *kgo.Client, topics []string) (*look, error) {
	s, err := surveyBrokers(ctx, client, client.SeedBrokers()...)
	if err != nil {
		return nil, err
	}
	return s.look(ctx, topics, true)
}

func (l *look) judge() Health {
	verdict := l.facts.Judge()
	h := Health{
		Status: verdict.Status(len(l.gaps) > 0), Quorum: l.quorum, Conditions: []Condition{}, Unknown: orEmpty(l.gaps),
		Facts: l.facts, Verdict: verdict, Silences: map[int32]error{},
	}
	for id, w := range l.witnesses {
		if w.silence != nil {
			h.Silences[id] = w.silence
		}
	}
	for _, d := range health.Definitions() {
		whole := health.Problem{Definition: d}
		for _, problem := range verdict {
			if problem.Condition == d.Condition {
				whole.IDs = append(whole.IDs, problem.IDs...)
			}
		}
		if count := verdict.Count(d.Condition); count > 0 {
			h.Conditions = append(h.Conditions, Condition{d.Condition, d.Severity, count, h.Summarize(whole)})
		}
	}
	return h
}

// Summarize puts a problem into a sentence, without its full stop.
func (h Health) Summarize(p health.Problem) string {
	subjects := Plural(p.Count(), string(p.Subject))
	switch {
	case p.Subject == health.OfCluster:
		return fmt.Sprintf("The cluster is %s; %s", p.Phrase, h.Quorum)
	case p.Topic != "":
		return fmt.Sprintf("Topic %q has %s %s", p.Topic, subjects, p.Phrase)
	case p.Subject == health.OfPartition:
		return fmt.Sprintf("The cluster has %s %s", subjects, p.Phrase)
	}
	return fmt.Sprintf("The cluster has %s %s: node %s", subjects, p.Phrase, FormatNumbers(p.IDs))
}
