package faults

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"time"

	"github.com/klamm-io/klamm/broker/launch"
	"github.com/klamm-io/klamm/broker/web"
)

const maxAwait = time.Hour

// The bodies of the requests that wait. Each is also the reply.
type (
	// Patience bounds a wait. Zero means launch.AwaitTimeout.
	Patience struct {
		TimeoutMillis int64 `json:"timeout_ms,omitempty"`
	}
	// Records waits until a topic has at least Count.
	Records struct {
		Topic string `json:"topic"`
		Count int64  `json:"count"`
		Patience
	}
	// Stable waits until a group has rebalanced. No Members means any number.
	Stable struct {
		Group   string `json:"group"`
		Members int    `json:"members,omitempty"`
		Patience
	}
	// CaughtUp waits until a group has no record left to read.
	CaughtUp struct {
		Group string `json:"group"`
		Patience
	}
)

func (p Patience) timeout() (time.Duration, error) {
	if p.TimeoutMillis < 0 || p.TimeoutMillis > maxAwait.Milliseconds() {
		return 0, badRequest{fmt.Errorf("timeout_ms must be from 1 to %d", maxAwait.Milliseconds())}
	}
	return cmp.Or(time.Duration(p.TimeoutMillis)*time.Millisecond, launch.AwaitTimeout), nil
}

// waiting differs from withBody in that the wait ends when its caller hangs up.
func waiting[Body interface{ timeout() (time.Duration, error) }](
	await func(context.Context, time.Duration, Body) error,
) func(*http.Request) (any, error) {
	return func(request *http.Request) (any, error) {
		var body Body
		if err := web.ReadJSON(request, &body); err != nil {
			return nil, badRequest{err}
		}
		timeout, err := body.timeout()
		if err != nil {
			return nil, err
		}
		return body, await(request.Context(), timeout, body)
	}
}

func (r routes) awaitRecords(ctx context.Context, timeout time.Duration, wanted Records) error {
	if wanted.Topic == "" || wanted.Count < 1 {
		return badRequest{errors.New("the request needs a topic, and a count of 1 or more")}
	}
	return r.cluster.AwaitRecords(ctx, timeout, wanted.Topic, wanted.Count)
}

func (r routes) awaitStable(ctx context.Context, timeout time.Duration, wanted Stable) error {
	if wanted.Group == "" || wanted.Members < 0 {
		return badRequest{errors.New("the request needs a group, and its members cannot be negative")}
	}
	return r.cluster.AwaitStable(ctx, timeout, wanted.Group, wanted.Members)
}

func (r routes) awaitCaughtUp(ctx context.Context, timeout time.Duration, wanted CaughtUp) error {
	if wanted.Group == "" {
		return badRequest{errors.New("the request needs a group")}
	}
	return r.cluster.AwaitCaughtUp(ctx, timeout, wanted.Group)
}
