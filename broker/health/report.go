package health

import (
	"encoding/json"
	"maps"
	"slices"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// Report is what a node knows of itself that Kafka's protocol has no words for.
type Report struct {
	NodeID int32  `json:"node"`
	Quorum Quorum `json:"quorum"`
	// MetadataIndex tells which of several nodes has the newest view.
	MetadataIndex uint64 `json:"metadata_index"`
	// Replicas counts those assigned to the node, of all topics.
	Replicas int `json:"replicas"`
	// Refusals holds the reason of each log directory that refuses writes, and
	// Unwritable the replicas that are in one.
	Refusals   []string   `json:"refusals,omitempty"`
	Unwritable Partitions `json:"unwritable,omitempty"`
	// Stalled holds the partitions that the node leads and that commit nothing.
	Stalled Partitions `json:"stalled,omitempty"`
}

// Partitions holds partitions' numbers by topic.
type Partitions map[string][]int32

// KeepTopics drops the topics that may not be shown.
func (r *Report) KeepTopics(mayShow func(topic string) bool) {
	for _, set := range []Partitions{r.Unwritable, r.Stalled} {
		maps.DeleteFunc(set, func(topic string, _ []int32) bool { return !mayShow(topic) })
	}
}

// Hear adds a node's report to facts that were taken from the metadata.
func (c *Cluster) Hear(r *Report) {
	if i := slices.IndexFunc(c.Brokers, func(b Broker) bool { return b.ID == r.NodeID }); i >= 0 {
		c.Brokers[i].Contact, c.Brokers[i].Replicas, c.Brokers[i].Refusals = r.Quorum.Contact, r.Replicas, r.Refusals
	}
	for _, t := range c.Topics {
		t.each(r.Unwritable[t.Name], func(p *Partition) { p.Unwritable = append(p.Unwritable, r.NodeID) })
		// A deposed leader that has not heard of it stalls too, but that is not the partition's fault.
		t.each(r.Stalled[t.Name], func(p *Partition) { p.IsStalled = p.IsStalled || p.Leader == r.NodeID })
	}
}

func (t Topic) each(numbers []int32, do func(*Partition)) {
	for _, number := range numbers {
		if number >= 0 && int(number) < len(t.Partitions) {
			do(&t.Partitions[number])
		}
	}
}

// tagReport is a tagged field of DescribeCluster, which other brokers skip. It is
// empty in the request. The response has a Report as JSON, which only gains fields.
const tagReport = 10_101

// ReportRequest returns a request that Klamm answers with its Report.
func ReportRequest() *kmsg.DescribeClusterRequest {
	request := kmsg.NewPtrDescribeClusterRequest()
	request.UnknownTags.Set(tagReport, nil)
	return request
}

// AsksForReport recognizes a ReportRequest.
func AsksForReport(request *kmsg.DescribeClusterRequest) (asks bool) {
	request.UnknownTags.Each(func(tag uint32, _ []byte) { asks = asks || tag == tagReport })
	return asks
}

// AddTo answers a ReportRequest.
func (r *Report) AddTo(response *kmsg.DescribeClusterResponse) {
	encoded, _ := json.Marshal(r) // it has only numbers and text
	response.UnknownTags.Set(tagReport, encoded)
}

// ReportIn reads the answer to a ReportRequest. It returns nil if there is none.
func ReportIn(response *kmsg.DescribeClusterResponse) (report *Report) {
	response.UnknownTags.Each(func(tag uint32, data []byte) {
		if tag == tagReport && json.Unmarshal(data, &report) != nil {
			report = nil
		}
	})
	return report
}
