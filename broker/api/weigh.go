package api

import (
	"errors"
	"fmt"
	"slices"
	"sync"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/protocol"
)

const (
	// unweighedBytes is the size up to which no request can cost more than a
	// connection may hold anyway. Most requests are below it.
	unweighedBytes = 512
	// bytesPerElement is about what a list entry costs by the time it is answered.
	bytesPerElement = 512
	// shortListElements keep a reply within what a connection may hold.
	shortListElements = 500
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

// Weigh counts a request's list entries, since those and not its bytes are what
// costs memory. Decode does so for a Produce, whose bytes are not copied.
func (c *caller) Weigh(frame []byte) (decodeBytes int, err error) {
	if len(frame) <= unweighedBytes || c.login.isBare || c.route == nil || c.header.Key == kmsg.Produce.Int16() {
		return 0, nil
	}
	layout := layoutOf(c.header.Key, c.header.Version)
	body, err := c.decodeHeader(frame, layout.IsFlexible())
	if err != nil {
		return 0, err
	}
	count, ok := layout.CountEntries(body)
	switch {
	case !ok:
		return 0, errors.New("the request cannot be parsed: it ends before its last field")
	case count > c.Limits.elements:
		return 0, fmt.Errorf("the request's lists have %d entries; the limit is %d", count, c.Limits.elements)
	}
	return len(body) + count*bytesPerElement, nil
}

// AnswersAtLength picks out the requests that list what the cluster holds, and
// those that are long themselves. The ones that keep clients running pass freely.
func (c *caller) AnswersAtLength() bool {
	switch request := c.request.(type) {
	case *kmsg.FetchRequest, *kmsg.ShareFetchRequest, *kmsg.JoinGroupRequest, *kmsg.SyncGroupRequest:
		return false // these wait as a matter of course
	case *kmsg.MetadataRequest:
		return c.describesManyPartitions(request)
	case *kmsg.OffsetFetchRequest:
		asksForAll := func(g kmsg.OffsetFetchRequestGroup) bool { return g.Topics == nil }
		if request.Version < 8 && request.Topics == nil || slices.ContainsFunc(request.Groups, asksForAll) {
			return true
		}
	case *kmsg.DescribeConfigsRequest, *kmsg.ListConfigResourcesRequest, *kmsg.DescribeTopicPartitionsRequest,
		*kmsg.DescribeLogDirsRequest, *kmsg.ListPartitionReassignmentsRequest, *kmsg.DescribeProducersRequest,
		*kmsg.ListGroupsRequest, *kmsg.DescribeGroupsRequest, *kmsg.ConsumerGroupDescribeRequest,
		*kmsg.ShareGroupDescribeRequest, *kmsg.DescribeShareGroupOffsetsRequest,
		*kmsg.ListTransactionsRequest, *kmsg.DescribeTransactionsRequest,
		*kmsg.DescribeACLsRequest, *kmsg.DescribeClientQuotasRequest,
		*kmsg.DescribeUserSCRAMCredentialsRequest, *kmsg.DescribeDelegationTokenRequest:
		return true
	}
	return c.frameBytes > smallRequestBytes
}

func (c *caller) describesManyPartitions(request *kmsg.MetadataRequest) bool {
	count := len(request.Topics)
	for topic := range c.describedTopics(request) {
		if count += len(topic.Partitions); count > shortListElements {
			break
		}
	}
	return count > shortListElements
}
