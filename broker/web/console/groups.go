package console

import (
	"context"
	"encoding/json"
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

// plan is a preview. The page sends Token back to have exactly these moves made.
type plan struct {
	Moves []tools.Move `json:"moves"`
	Token []byte       `json:"token"`
}

func newPlan(moves []tools.Move, err error) (any, error) {
	if err != nil {
		return nil, err
	}
	token, err := json.Marshal(moves)
	return plan{moves, token}, err
}

// approval is a plan that the user has seen, for the group or topic of that name.
type approval struct {
	Name  string `json:"name"`
	Token []byte `json:"token"`
}

func (a approval) moves() (moves []tools.Move, err error) {
	if json.Unmarshal(a.Token, &moves) != nil || len(moves) == 0 {
		return nil, badRequestf("the plan is not one that this console gave out")
	}
	return moves, nil
}

type seekRequest struct {
	Group      string   `json:"group"`
	Topics     []string `json:"topics"`
	Partitions []int32  `json:"partitions"`
	To         string   `json:"to"`
}

func planSeek(ctx context.Context, client *kgo.Client, body seekRequest) (any, error) {
	to, err := parsePosition(body.To)
	if err != nil {
		return nil, err
	}
	if _, err := tools.DescribeGroup(ctx, client, body.Group); err != nil { // Seek would plan for a new one.
		return nil, err
	}
	request := tools.SeekRequest{Group: body.Group, Topics: body.Topics, Partitions: body.Partitions, To: to, DryRun: true}
	return newPlan(tools.Seek(ctx, client, request))
}

func applySeek(ctx context.Context, client *kgo.Client, body approval) (any, error) {
	moves, err := body.moves()
	if err != nil {
		return nil, err
	}
	return moves, tools.ApplySeek(ctx, client, body.Name, moves)
}

func deleteGroup(ctx context.Context, client *kgo.Client, body named) (any, error) {
	return body, tools.DeleteGroup(ctx, client, body.Name)
}

// parsePosition takes text, since JavaScript's numbers cannot hold every offset. It refuses
// a time that depends on the zone, for the browser's may differ from this machine's.
func parsePosition(text string) (tools.Position, error) {
	now := time.Now().UTC()
	position, err := tools.ParsePosition(text, now)
	if err != nil {
		return position, badRequest{err}
	}
	if elsewhere, _ := tools.ParsePosition(text, now.In(time.FixedZone("", 3600))); elsewhere != position {
		return position, badRequestf("the time %q needs a zone, as in 2026-03-01T12:00Z", text)
	}
	return position, nil
}
