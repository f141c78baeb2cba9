package differential

import (
	"maps"
	"slices"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/compat-tests/conformance/suite"
)

// The types of acknowledgement.
const (
	ackGap int8 = iota
	ackAccept
	ackRelease
	ackReject
	ackRenew
)

const (
	closingEpoch = -1
	// firstWithRenewal is also the first version of ShareFetch that has acquire modes.
	firstWithRenewal = 2
)

type ackBatch = kmsg.ShareAcknowledgeRequestTopicPartitionAcknowledgementBatch

// deliveryTheme is about two members of a share group that read one partition.
var deliveryTheme = theme{"delivery", prepareDelivery, slices.Concat(
	times(12, fetchShares, acknowledgeShares),
	times(5, appendShares),
	times(2, closeShareSession, describeShareLag),
)}

// shareReader is a member's share session. Brokers do not ask whether the member is in the group.
type shareReader struct {
	id   string
	conn *suite.Conn
	// epoch is that of its next request.
	epoch int32
	// held has the delivery count of each offset that it has acquired and not acknowledged.
	held map[int64]int16
}

// prepareDelivery has a third member take the first record and stay. Kafka loads a partition in the
// background, so a fetch that does not wait would miss records, and unloads it when the last session ends.
func prepareDelivery(w *world) {
	for _, id := range []string{"a", "b", "keeper"} {
		w.readers = append(w.readers, &shareReader{id: id, conn: w.t.Dial(), held: map[int64]int16{}})
	}
	w.setShareOffsets(map[string][]int32{w.topics[0].Name: {0}})
	w.t.Append(w.topics[0], 0, suite.NewBatch("first"))
	keeper := w.readers[2]
	req := keeper.fetchRequest(w)
	req.MaxWaitMillis = 15_000
	suite.OK(keeper.conn, req)
	keeper.epoch++
	suite.OK(keeper.conn, keeper.ackRequest(w, []ackBatch{{AcknowledgeTypes: []int8{ackAccept}}}))
	w.t.Append(w.topics[0], 0, suite.NewBatch("a", "b", "c"))
	w.readers = w.readers[:2]
}

func appendShares(w *world) {
	w.t.Append(w.topics[0], 0, suite.NewBatch(make([]string, pick(w, 1, 1, 2, 3, 6))...))
}

func (r *shareReader) fetchRequest(w *world) *kmsg.ShareFetchRequest {
	return &kmsg.ShareFetchRequest{
		GroupID: &w.groups[0], MemberID: &r.id, ShareSessionEpoch: r.epoch,
		MinBytes: 1, MaxBytes: 1 << 20, MaxRecords: 100, BatchSize: 100,
		Topics: []kmsg.ShareFetchRequestTopic{{TopicID: w.topics[0].ID, Partitions: []kmsg.ShareFetchRequestTopicPartition{{}}}},
	}
}

func (r *shareReader) ackRequest(w *world, batches []ackBatch) *kmsg.ShareAcknowledgeRequest {
	return &kmsg.ShareAcknowledgeRequest{
		GroupID: &w.groups[0], MemberID: &r.id, ShareSessionEpoch: r.epoch,
		Topics: []kmsg.ShareAcknowledgeRequestTopic{{
			TopicID: w.topics[0].ID, Partitions: []kmsg.ShareAcknowledgeRequestTopicPartition{{AcknowledgementBatches: batches}},
		}},
	}
}

// drawAcks acknowledges some of what the member holds, and now and then what it does not.
func (r *shareReader) drawAcks(w *world, types ...int8) (batches []ackBatch) {
	isMixed, isPartial, only := w.oneIn(3), w.oneIn(3), pick(w, types...)
	for _, offset := range slices.Sorted(maps.Keys(r.held)) {
		if isPartial && w.oneIn(2) {
			continue
		}
		if n := len(batches); n == 0 || batches[n-1].LastOffset != offset-1 {
			batches = append(batches, ackBatch{FirstOffset: offset})
		}
		b := &batches[len(batches)-1]
		if b.LastOffset = offset; isMixed {
			b.AcknowledgeTypes = append(b.AcknowledgeTypes, pick(w, types...))
		} else {
			b.AcknowledgeTypes = []int8{only}
		}
	}
	if w.oneIn(8) {
		first, more := w.rng.Int64N(12), pick[int64](w, 0, 0, 1, 2, -1)
		if len(r.held) == 0 { // Kafka throws if a range crosses the start offset while nothing is in flight
			more = min(more, 0)
		}
		batches = append(batches[:w.rng.IntN(len(batches)+1)], ackBatch{
			FirstOffset: first, LastOffset: first + more,
			AcknowledgeTypes: usually(w, []int8{only}, nil, []int8{9}, []int8{only, only}),
		})
	}
	return batches
}

func (r *shareReader) noteAcknowledged(batches []ackBatch) {
	for _, b := range batches {
		for offset := b.FirstOffset; offset <= b.LastOffset; offset++ {
			if b.AcknowledgeTypes[int(offset-b.FirstOffset)%len(b.AcknowledgeTypes)] != ackRenew {
				delete(r.held, offset)
			}
		}
	}
}

// noteAnswered moves the epoch on, unless the whole request was refused.
func (r *shareReader) noteAnswered(sentEpoch int32, errorCode int16) {
	if errorCode == 0 {
		r.epoch = sentEpoch + 1
	}
}

func fetchShares(w *world) {
	r := pick(w, w.readers...)
	req := r.fetchRequest(w)
	req.MaxRecords, req.BatchSize = pick[int32](w, 1, 2, 4, 100, 100), pick[int32](w, 1, 3, 100, 100)
	req.ShareAcquireMode, req.ShareSessionEpoch = pick[int8](w, 0, 0, 1), usually(w, r.epoch, r.epoch+1, 0)
	var batches []ackBatch
	if w.oneIn(4) { // none is a release, which on Kafka would race with the fetch
		batches = r.drawAcks(w, ackAccept, ackReject)
	}
	for _, b := range batches {
		p := &req.Topics[0].Partitions[0]
		p.AcknowledgementBatches = append(p.AcknowledgementBatches, kmsg.ShareFetchRequestTopicPartitionAcknowledgementBatch(b))
	}
	switch w.rng.IntN(16) {
	case 0:
		req.Topics[0].Partitions = append(req.Topics[0].Partitions, kmsg.ShareFetchRequestTopicPartition{Partition: 9})
	case 1:
		req.Topics = append(req.Topics, kmsg.ShareFetchRequestTopic{
			TopicID: w.topics[2].ID, Partitions: []kmsg.ShareFetchRequestTopicPartition{{}},
		})
	case 2, 3, 4:
		req.ForgottenTopicsData = []kmsg.ShareFetchRequestForgottenTopicsData{
			{TopicID: w.topics[0].ID, Partitions: []int32{9}}, {TopicID: w.topics[2].ID, Partitions: []int32{0}},
		}
	case 5, 6:
		if req.ShareSessionEpoch > 0 { // the session has the partition
			req.Topics, batches = nil, nil
		}
	}
	resp := suite.SendAt(r.conn, w.version(req, 0, newest), req).Wait()
	if r.noteAnswered(req.ShareSessionEpoch, resp.ErrorCode); !w.t.Cluster.Klamm {
		dropUnacquiredBatches(resp)
	}
	for _, topic := range resp.Topics {
		for _, p := range topic.Partitions {
			if topic.TopicID == w.topics[0].ID && p.Partition == 0 && p.AcknowledgeErrorCode == 0 {
				r.noteAcknowledged(batches)
			}
			for _, acquired := range p.AcquiredRecords {
				for offset := acquired.FirstOffset; offset <= acquired.LastOffset; offset++ {
					r.held[offset] = acquired.DeliveryCount
				}
			}
		}
	}
}

// acknowledge reports whether the request as a whole was taken.
func (r *shareReader) acknowledge(w *world, epoch int32, mayRenew bool) bool {
	types, firstVersion := []int8{ackRelease, ackRelease, ackRelease, ackRelease, ackAccept, ackReject, ackGap}, int16(0)
	if mayRenew {
		types, firstVersion = []int8{ackRenew, ackRenew, ackAccept, ackRelease}, firstWithRenewal
	}
	batches := r.drawAcks(w, types...)
	req := r.ackRequest(w, batches)
	req.ShareSessionEpoch, req.IsRenewAck = epoch, mayRenew && !w.oneIn(8)
	resp := suite.SendAt(r.conn, w.version(req, firstVersion, newest), req).Wait()
	if r.noteAnswered(epoch, resp.ErrorCode); suite.FirstError(resp) == nil {
		r.noteAcknowledged(batches)
	}
	return resp.ErrorCode == 0
}

func acknowledgeShares(w *world) {
	r := pick(w, w.readers...)
	if len(r.held) == 0 && !w.oneIn(6) {
		fetchShares(w)
		return
	}
	r.acknowledge(w, usually(w, r.epoch, r.epoch, r.epoch+1, 0), w.oneIn(6))
}

// closeShareSession waits until the share coordinator has the release of what the member still held.
func closeShareSession(w *world) {
	r := pick(w, w.readers...)
	if !r.acknowledge(w, closingEpoch, false) {
		return
	}
	read := &kmsg.ReadShareGroupStateRequest{GroupID: w.groups[0], Topics: []kmsg.ReadShareGroupStateRequestTopic{{
		TopicID: w.topics[0].ID, Partitions: []kmsg.ReadShareGroupStateRequestTopicPartition{{}},
	}}}
	w.t.Unrecorded(func() {
		w.t.Await("a closed session's records are released", func() bool {
			state := suite.OK(w.t, read).Topics[0].Partitions[0]
			maps.DeleteFunc(r.held, func(offset int64, deliveries int16) bool {
				return offset < state.StartOffset || slices.ContainsFunc(state.StateBatches,
					func(b kmsg.ReadShareGroupStateResponseTopicPartitionStateBatch) bool {
						return b.FirstOffset <= offset && offset <= b.LastOffset && b.DeliveryCount >= deliveries
					})
			})
			return len(r.held) == 0
		})
		// Kafka frees them on hearing so. This answer reaches it later, by the same way.
		suite.OK(w.t, w.allShareOffsets())
	})
}

// describeShareLag blanks the start offset, which Kafka reports a write late and Klamm deliberately at once.
func describeShareLag(w *world) {
	const firstWithLag = 1
	sendBetween(w, firstWithLag, newest, w.allShareOffsets()).Groups[0].Topics[0].Partitions[0].StartOffset = 0
}

func (w *world) allShareOffsets() *kmsg.DescribeShareGroupOffsetsRequest {
	return &kmsg.DescribeShareGroupOffsetsRequest{Groups: []kmsg.DescribeShareGroupOffsetsRequestGroup{{GroupID: w.groups[0]}}}
}
