package console

import (
	"context"
	"net/http"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/klamm-io/klamm/broker/tools"
)

// groupRow is a group without its members and offsets.
type groupRow struct {
	Name     string   `json:"name"`
	Type     string   `json:"type"`
	State    string   `json:"state"`
	Members  int      `json:"members"`
	Topics   []string `json:"topics"`
	Lag      int64    `json:"lag"`
	KnownLag int64    `json:"known_lag"`
}

func listGroups(ctx context.Context, client *kgo.Client, _ *http.Request) (any, error) {
	groups, err := tools.Groups(ctx, client)
	rows := make([]groupRow, len(groups))
	for i, g := range groups {
		topics := []string{}
		for _, offset := range g.Offsets { // which are in order of topic
			topics = append(topics, offset.Topic)
		}
		rows[i] = groupRow{g.Name, g.Type, g.State, len(g.Members), slices.Compact(topics), g.Lag, g.KnownLag}
	}
	return rows, err
}

func describeGroup(ctx context.Context, client *kgo.Client, r *http.Request) (any, error) {
	return tools.DescribeGroup(ctx, client, r.FormValue("name"))
}

func seek(ctx context.Context, client *kgo.Client, r *http.Request) (any, error) {
	var body struct {
		Group      string   `json:"group"`
		Topics     []string `json:"topics"`
		Partitions []int32  `json:"partitions"`
		To         string   `json:"to"`
		DryRun     bool     `json:"dry_run"`
	}
	if err := readBody(r, &body); err != nil {
		return nil, err
	}
	to, err := parsePosition(body.To)
	if err != nil {
		return nil, err
	}
	return tools.Seek(ctx, client, tools.SeekRequest{Group: body.Group, Topics: body.Topics, Partitions: body.Partitions, To: to, DryRun: body.DryRun})
}

// parsePosition takes text, since JavaScript's numbers cannot hold every offset.
func parsePosition(text string) (tools.Position, error) {
	position, err := tools.ParsePosition(text, time.Now())
	if err != nil {
		return position, badRequest{err}
	}
	return position, nil
}
