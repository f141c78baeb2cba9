package api

import (
	"context"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"
)

const (
	// controllerTimeout bounds the wait for a controller when a request names no
	// timeout. It is also the longest that a request may ask for.
	controllerTimeout = 60 * time.Second
	// minControllerTimeout keeps a very short timeout, by which old clients mean
	// "do not wait for replicas", from abandoning a request that is under way.
	minControllerTimeout = 5 * time.Second
)

// forward has the controller decide a request. On return, c.view shows the result.
func forward[Response kmsg.Response](ctx context.Context, c *call, request kmsg.Request) (Response, error) {
	timeout := controllerTimeout
	if timed, ok := request.(kmsg.TimeoutRequest); ok {
		timeout = min(max(millis(timed.Timeout()), minControllerTimeout), controllerTimeout)
	}
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	response, err := c.broker.Controller(ctx, request)
	c.refreshView()
	if err != nil {
		var none Response
		return none, err
	}
	return response.(Response), nil
}

// forwardUnless is forward for a request that may already have been refused.
func forwardUnless[Response kmsg.Response](
	ctx context.Context, c *call, request kmsg.Request, refusal error,
) (response Response, err error) {
	if refusal != nil {
		return response, refusal
	}
	return forward[Response](ctx, c, request)
}
