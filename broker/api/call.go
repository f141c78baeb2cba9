package api

import (
	"errors"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/broker/auth"
	"github.com/klamm-io/klamm/coordinator/txn"
	"github.com/klamm-io/klamm/protocol"
)

// call is the request in hand: what Kafka calls its RequestContext, and the ways to act on its behalf.
//
// A connection has one call, which it fills again for each request, so a handler keeps no pointer to
// it. What outlives a handler, as a server.Finish does, may use only the first group of fields.
type call struct {
	// These never change, and are safe for any goroutine.
	broker    *Services
	addresses addressBook
	counter   counter

	session *session

	header     protocol.RequestHeader
	clientID   string
	frameBytes int
	route      *route       // nil when the API or its version is not served
	request    kmsg.Request // nil until it is decoded
	principal  principal
	// view is the cluster as of the request's arrival, so that all parts of an answer agree.
	view      *View
	faults    injection
	stopwatch stopwatch
}

// refreshView follows a wait, or a change that the rest of the answer must show.
func (c *call) refreshView() { c.view = c.broker.View() }

// session is what a connection remembers from one request to the next. It belongs to the
// connection's goroutine.
type session struct {
	serial      uint64 // a later connection has a higher one
	security    *auth.Listener
	login       auth.Authenticator
	identity    auth.Identity // each call has a copy, in its principal
	quota       quota
	justCreated justCreated
	txn         txn.Connection

	softwareName, softwareVersion string // from ApiVersions
}

func orEmpty(text *string) string {
	if text == nil {
		return ""
	}
	return *text
}

func millis(count int32) time.Duration { return time.Duration(count) * time.Millisecond }

func isAnyOf(err error, kinds ...*kerr.Error) bool {
	for _, kind := range kinds {
		if errors.Is(err, kind) {
			return true
		}
	}
	return false
}
