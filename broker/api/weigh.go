package api

import (
	"errors"
	"fmt"
	"sync"

	"github.com/klamm-io/klamm/protocol"
)

const (
	// unweighedBytes is the size up to which no request can cost more than a
	// connection may hold anyway. Most requests are below it.
	unweighedBytes = 512
	// bytesPerElement is about what a list entry costs by the time it is answered.
	bytesPerElement = 512
)

// layouts holds a *protocol.Layout for each API key and version that has been weighed.
var layouts sync.Map

func layoutOf(key, version int16) *protocol.Layout {
	id := int32(key)<<16 | int32(version)
	layout, known := layouts.Load(id)
	if !known {
		layout, _ = layouts.LoadOrStore(id, protocol.LayoutOf(key, version))
	}
	return layout.(*protocol.Layout)
}

// weigh returns about what a request costs in memory. It counts list entries, since a few bytes
// on the wire become a struct in the request, and another in the response.
func weigh(layout *protocol.Layout, body []byte, maxEntries int) (bytes int, err error) {
	count, ok := layout.CountEntries(body)
	switch {
	case !ok:
		return 0, errTruncated
	case count > maxEntries:
		return 0, fmt.Errorf("the request's lists have %d entries; the limit is %d", count, maxEntries)
	}
	return len(body) + count*bytesPerElement, nil
}

var errTruncated = errors.New("the request cannot be parsed: it ends before its last field")

// isLongRequest is the hasLongReply of an API whose reply is in proportion to its request.
func isLongRequest(c *call) bool { return c.frameBytes > smallRequestBytes }
