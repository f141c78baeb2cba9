package console

import (
	"context"
	"net/http"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/klamm-io/klamm/broker/health"
	"github.com/klamm-io/klamm/broker/tools"
)

// topicRow is a topic without its partitions, of which a cluster may have too many to send.
type topicRow struct {
	Name       string `json:"name"`
	Internal   bool   `json:"internal"`
	Partitions int    `json:"partitions"`
	Replicas   int    `json:"replicas"`
	// Health is the state of the worst partition, and Affected counts those in it.
	Health   health.State `json:"health"`
	Affected int          `json:"affected"`
	Records  int64        `json:"records"`
	Bytes    int64        `json:"bytes"`
	// Written is the sum of the end offsets, from which the page takes a rate.
	Written int64 `json:"written"`
}

func listTopics(ctx context.Context, client *kgo.Client, _ *http.Request) (any, error) {
	topics, err := tools.Topics(ctx, client)
	rows := make([]topicRow, len(topics))
	for i, topic := range topics {
		rows[i] = newTopicRow(topic)
	}
	return rows, err
}

func newTopicRow(t tools.Topic) topicRow {
	row := topicRow{
		Name: t.Name, Internal: t.Internal, Partitions: len(t.Partitions), Replicas: t.Replicas,
		Health: t.Health, Records: t.Records, Bytes: t.Bytes,
	}
	for _, p := range t.Partitions {
		row.Written += p.EndOffset
		if p.Health == t.Health {
			row.Affected++
		}
	}
	if t.Records == tools.Unknown {
		row.Written = tools.Unknown
	}
	return row
}

func describeTopic(ctx context.Context, client *kgo.Client, r *http.Request) (any, error) {
	return tools.DescribeTopic(ctx, client, r.FormValue("name"))
}

type newTopic struct {
	Name       string            `json:"name"`
	Partitions int32             `json:"partitions"`
	Replicas   int16             `json:"replicas"`
	Settings   map[string]string `json:"settings"`
}

func createTopic(ctx context.Context, client *kgo.Client, body newTopic) (any, error) {
	settings, err := readValues(body.Settings)
	if err != nil {
		return nil, err
	}
	created, err := tools.CreateTopic(ctx, client, tools.NewTopic{
		Name: body.Name, Partitions: body.Partitions, Replicas: body.Replicas, Settings: settings,
	})
	return newTopic{created.Name, created.Partitions, created.Replicas, created.Settings}, err
}

type growth struct {
	Name       string `json:"name"`
	Partitions int32  `json:"partitions"`
}

func planGrowth(ctx context.Context, client *kgo.Client, body growth) (any, error) {
	return tools.PlanGrowth(ctx, client, body.Name, body.Partitions)
}

func growTopic(ctx context.Context, client *kgo.Client, body growth) (any, error) {
	return body, tools.GrowTopic(ctx, client, body.Name, body.Partitions)
}

type trimRequest struct {
	Name       string  `json:"name"`
	Partitions []int32 `json:"partitions"`
	Until      string  `json:"until"`
}

func planTrim(ctx context.Context, client *kgo.Client, body trimRequest) (any, error) {
	until, err := parsePosition(body.Until)
	if err != nil {
		return nil, err
	}
	return newPlan(tools.PlanTrim(ctx, client, body.Name, body.Partitions, until))
}

// applyTrim spares the records that have come since the preview.
func applyTrim(ctx context.Context, client *kgo.Client, body approval) (any, error) {
	moves, err := body.moves()
	if err != nil {
		return nil, err
	}
	return moves, tools.Trim(ctx, client, moves)
}

func deleteTopic(ctx context.Context, client *kgo.Client, body named) (any, error) {
	return body, tools.DeleteTopic(ctx, client, body.Name)
}
