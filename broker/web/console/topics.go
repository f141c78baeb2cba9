package console

import (
	"context"
	"net/http"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/klamm-io/klamm/broker/inspect"
)

// topicRow is a topic without its partitions, of which a cluster may have too many to send.
type topicRow struct {
	Name            string `json:"name"`
	Internal        bool   `json:"internal"`
	Partitions      int    `json:"partitions"`
	Replicas        int    `json:"replicas"`
	UnderReplicated int    `json:"under_replicated"`
	Offline         int    `json:"offline"`
	Records         int64  `json:"records"`
	Bytes           int64  `json:"bytes"`
	// Written is the sum of the end offsets, from which the page takes a rate.
	Written int64 `json:"written"`
}

func listTopics(ctx context.Context, client *kgo.Client, _ *http.Request) (any, error) {
	topics, err := inspect.Topics(ctx, client)
	rows := make([]topicRow, len(topics))
	for i, topic := range topics {
		rows[i] = newTopicRow(topic)
	}
	return rows, err
}

func newTopicRow(t inspect.Topic) topicRow {
	row := topicRow{Name: t.Name, Internal: t.Internal, Partitions: len(t.Partitions), Replicas: t.Replicas, Records: t.Records, Bytes: t.Bytes}
	for _, p := range t.Partitions {
		row.Written += p.EndOffset
		if p.Offline() {
			row.Offline++
		} else if p.UnderReplicated() {
			row.UnderReplicated++
		}
	}
	if t.Records == inspect.Unknown {
		row.Written = inspect.Unknown
	}
	return row
}

func describeTopic(ctx context.Context, client *kgo.Client, r *http.Request) (any, error) {
	return inspect.DescribeTopic(ctx, client, r.FormValue("name"))
}
