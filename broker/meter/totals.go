package meter

import (
	"encoding/binary"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// Totals sum up a broker's traffic since it started, deleted topics included.
type Totals struct {
	ProducedRecords, ProducedBytes, FetchedBytes uint64
}

func (t *Totals) add(topic *Topic) {
	t.ProducedRecords += topic.ProducedRecords.Load()
	t.ProducedBytes += topic.ProducedBytes.Load()
	t.FetchedBytes += topic.FetchedBytes.Load()
}

// Totals returns the sums, none of which ever falls.
func (t *Traffic) Totals() Totals {
	t.mu.Lock()
	defer t.mu.Unlock()
	totals := t.deleted
	totals.add(&t.Other)
	for _, topic := range t.Topics() {
		totals.add(topic)
	}
	return totals
}

// tagTotals is a tagged field of DescribeCluster, by which one node's console
// learns the throughput of the others. It is empty in the request. The response
// has Totals as big-endian integers, after which later releases may add more.
const tagTotals = 10_100

// TotalsRequest returns a request that Klamm answers with its Totals.
func TotalsRequest() *kmsg.DescribeClusterRequest {
	request := kmsg.NewPtrDescribeClusterRequest()
	request.UnknownTags.Set(tagTotals, nil)
	return request
}

// AsksForTotals recognizes a TotalsRequest.
func AsksForTotals(request *kmsg.DescribeClusterRequest) (asks bool) {
	request.UnknownTags.Each(func(tag uint32, _ []byte) { asks = asks || tag == tagTotals })
	return asks
}

// AddTo answers a TotalsRequest.
func (t Totals) AddTo(response *kmsg.DescribeClusterResponse) {
	encoded, _ := binary.Append(nil, binary.BigEndian, t) // its size is fixed
	response.UnknownTags.Set(tagTotals, encoded)
}

// TotalsIn reads the answer to a TotalsRequest.
func TotalsIn(response *kmsg.DescribeClusterResponse) (totals Totals, found bool) {
	response.UnknownTags.Each(func(tag uint32, data []byte) {
		if tag == tagTotals {
			_, err := binary.Decode(data, binary.BigEndian, &totals)
			found = err == nil
		}
	})
	return totals, found
}
