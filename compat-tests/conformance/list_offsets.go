package conformance

import (
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/compat-tests/conformance/suite"
)

func init() {
	add("list offsets",
		suite.Wire("finds both ends", findsEnds, kmsg.ListOffsets),
		suite.Wire("finds the first record at or after a time", findsByTime, kmsg.ListOffsets),
		suite.Wire("knows the special timestamps of its version", specialTimestamps, kmsg.ListOffsets),
		suite.Wire("reports unknown and repeated partitions", listOffsetsErrors, kmsg.ListOffsets),
		suite.Wire("checks the leader epoch", listOffsetsChecksEpoch, kmsg.ListOffsets).From(4),
		suite.Wire("finds where an epoch ends", findsEpochEnd, kmsg.OffsetForLeaderEpoch),
	)
}

func requireListed(t *suite.T, req *kmsg.ListOffsetsRequest, offset, timestamp int64) {
	p := suite.OK(t, req).Topics[0].Partitions[0]
	require.Equal(t, [2]int64{offset, timestamp}, [2]int64{p.Offset, p.Timestamp}, "offset and timestamp for %s", suite.Describe(req))
}

func findsEnds(t *suite.T) {
	topic := t.Topic(1)
	for _, end := range []int64{0, 2} {
		for isolation := range int8(2) {
			earliest, latest := suite.ListOffsets(topic, 0, suite.Earliest), suite.ListOffsets(topic, 0, suite.Latest)
			earliest.IsolationLevel, latest.IsolationLevel = isolation, isolation
			requireListed(t, earliest, 0, -1)
			requireListed(t, latest, end, -1)
		}
		t.Append(topic, 0, suite.NewBatch("a", "b"))
	}
}

// unorderedTimes returns a topic whose records are 10, 30, 20, 50, 40, 50 and 45 ms after BaseTime.
func unorderedTimes(t *suite.T) suite.Topic {
	topic, base := t.Topic(1), suite.BaseTime
	t.Append(topic, 0, suite.NewBatch("a", "b", "c").At(base+10, base+30, base+20))
	t.Append(topic, 0, suite.NewBatch("d", "e").At(base+50, base+40).Compressed(kgo.CodecGzip))
	t.Append(topic, 0, suite.NewBatch("f", "g").At(base+50, base+45))
	return topic
}

func findsByTime(t *suite.T) {
	requireListed(t, suite.ListOffsets(t.Topic(1), 0, 0), -1, -1)
	topic, base := unorderedTimes(t), suite.BaseTime
	requireListed(t, suite.ListOffsets(topic, 0, 0), 0, base+10)
	requireListed(t, suite.ListOffsets(topic, 0, base+10), 0, base+10)
	requireListed(t, suite.ListOffsets(topic, 0, base+20), 1, base+30)
	requireListed(t, suite.ListOffsets(topic, 0, base+40), 3, base+50)
	requireListed(t, suite.ListOffsets(topic, 0, base+51), -1, -1)
}

func specialTimestamps(t *suite.T) {
	empty, topic := t.Topic(1), unorderedTimes(t)
	untimed := t.Topic(1)
	t.Append(untimed, 0, suite.NewBatch("a", "b").At(-1, -1))
	if t.Version(kmsg.ListOffsets) >= 7 {
		requireListed(t, suite.ListOffsets(untimed, 0, suite.MaxTimestamp), 0, -1)
	}
	for _, special := range []struct {
		timestamp         int64
		firstVersion      int16
		offset, foundTime int64
	}{
		{suite.MaxTimestamp, 7, 3, suite.BaseTime + 50},
		{-4, 8, 0, -1},   // the earliest local offset
		{-5, 9, -1, -1},  // the latest tiered offset
		{-6, 11, -1, -1}, // the earliest offset that awaits upload
		{-7, 99, 0, 0},
	} {
		req := suite.ListOffsets(topic, 0, special.timestamp)
		if t.Version(kmsg.ListOffsets) < special.firstVersion {
			suite.Fails(t, req, kerr.UnsupportedVersion)
			continue
		}
		requireListed(t, req, special.offset, special.foundTime)
		suite.OK(t, suite.ListOffsets(empty, 0, special.timestamp))
	}
}

func listOffsetsErrors(t *suite.T) {
	topic := t.Topic(2)
	suite.Fails(t, suite.ListOffsets(t.MissingTopic(), 0, suite.Latest), kerr.UnknownTopicOrPartition)
	suite.Fails(t, suite.ListOffsets(topic, 2, suite.Latest), kerr.UnknownTopicOrPartition)
	suite.Fails(t, suite.ListOffsets(topic, -1, suite.Latest), kerr.UnknownTopicOrPartition)

	req := suite.ListOffsets(topic, 0, suite.Latest)
	for _, more := range []*kmsg.ListOffsetsRequest{suite.ListOffsets(topic, 0, suite.Earliest), suite.ListOffsets(topic, 1, suite.Latest)} {
		req.Topics[0].Partitions = append(req.Topics[0].Partitions, more.Topics[0].Partitions...)
	}
	for _, p := range suite.Fails(t, req, kerr.InvalidRequest).Topics[0].Partitions {
		require.Equal(t, p.Partition == 0, p.ErrorCode != 0)
	}
}

func listOffsetsChecksEpoch(t *suite.T) {
	topic := t.Topic(1)
	for _, check := range epochChecks {
		req := suite.ListOffsets(topic, 0, suite.Latest)
		req.Topics[0].Partitions[0].CurrentLeaderEpoch = check.claimed
		suite.Fails(t, req, check.want)
	}
}

func findsEpochEnd(t *suite.T) {
	topic := t.Topic(1)
	end := func(epoch int32) int64 {
		return suite.OK(t, suite.OffsetForLeaderEpoch(topic, 0, -1, epoch)).Topics[0].Partitions[0].EndOffset
	}
	require.EqualValues(t, 0, end(0))
	t.Append(topic, 0, suite.NewBatch("a", "b"))
	require.EqualValues(t, 2, end(0))
	require.EqualValues(t, -1, end(1))
	require.EqualValues(t, -1, end(-1))
	for _, check := range epochChecks {
		suite.Fails(t, suite.OffsetForLeaderEpoch(topic, 0, check.claimed, 0), check.want)
	}
	suite.Fails(t, suite.OffsetForLeaderEpoch(topic, 1, -1, 0), kerr.UnknownTopicOrPartition)
	suite.Fails(t, suite.OffsetForLeaderEpoch(t.MissingTopic(), 0, -1, 0), kerr.UnknownTopicOrPartition)
}
