package conformance

import (
	"encoding/binary"
	"slices"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/compat-tests/conformance/suite"
)

func init() {
	add("handshake",
		suite.Wire("lists its APIs", listsAPIs, kmsg.ApiVersions),
		suite.Wire("answers a newer ApiVersions in the v0 layout", answersNewerAPIVersions),
		suite.Wire("rejects malformed software names", rejectsSoftwareNames, kmsg.ApiVersions).From(3),
		suite.Wire("checks the cluster and node id", checksIdentity, kmsg.ApiVersions).From(5),
		suite.Wire("keeps the versions that old clients send", keepsOldVersions),
		suite.Wire("offers whole releases", offersWholeReleases),
		suite.Wire("closes on an unserved key or version", closesOnUnserved),
		suite.Wire("closes on an unparsable body", closesOnUnparsable, kmsg.Metadata).From(1),
		suite.Wire("ignores spare bytes after a body", ignoresSpareBytes, kmsg.Metadata),
		suite.Wire("answers pipelined requests in order", answersInOrder),
	)
}

func apiVersions() *kmsg.ApiVersionsRequest {
	req := kmsg.NewPtrApiVersionsRequest()
	req.ClientSoftwareName, req.ClientSoftwareVersion = "compat-tests", "1.0"
	return req
}

// A tag byte in the reply's header would make it undecodable here.
func listsAPIs(t *suite.T) {
	resp := suite.OK(t, apiVersions())
	require.Len(t, resp.ApiKeys, len(t.Cluster.Advertised))
}

func answersNewerAPIVersions(t *suite.T) {
	c := t.Dial()
	req := apiVersions()
	req.Version = 3
	resp, _ := c.Write(req, withHeader(kmsg.ApiVersions.Int16(), 99)).ReadAs(0).(*kmsg.ApiVersionsResponse)
	require.NotNil(t, resp, "the connection must stay open")
	require.Equal(t, kerr.UnsupportedVersion.Code, resp.ErrorCode)
	require.Len(t, resp.ApiKeys, 1)
	require.Equal(t, kmsg.ApiVersions.Int16(), resp.ApiKeys[0].ApiKey)
	suite.OK(c, suite.Metadata())
}

func withHeader(key, version int16) func([]byte) []byte {
	return func(frame []byte) []byte {
		binary.BigEndian.PutUint16(frame, uint16(key))
		binary.BigEndian.PutUint16(frame[2:], uint16(version))
		return frame
	}
}

func rejectsSoftwareNames(t *suite.T) {
	for _, bad := range []string{"", "two words", "-leading", "trailing."} {
		req := apiVersions()
		req.ClientSoftwareName = bad
		suite.Fails(t, req, kerr.InvalidRequest)
		req = apiVersions()
		req.ClientSoftwareVersion = bad
		suite.Fails(t, req, kerr.InvalidRequest)
	}
}

func checksIdentity(t *suite.T) {
	clusterID, otherID := suite.OK(t, suite.Metadata()).ClusterID, kmsg.StringPtr("another-cluster")
	check := func(clusterID *string, nodeID int32, want *kerr.Error) {
		req := apiVersions()
		req.ClusterID, req.NodeID = clusterID, nodeID
		suite.Fails(t, req, want)
	}
	check(clusterID, t.Home.ID, nil)
	check(otherID, t.Home.ID, kerr.RebootstrapRequired)
	check(clusterID, t.Home.ID+1000, kerr.RebootstrapRequired)
	check(clusterID, -1, kerr.InvalidRequest)
	check(nil, t.Home.ID, kerr.InvalidRequest)
}

// Old librdkafka turns features on by finding these exact versions, and kafka-go sends them without looking.
func keepsOldVersions(t *suite.T) {
	for key, floor := range map[kmsg.Key]int16{
		kmsg.Produce: 0, kmsg.Fetch: 4, kmsg.ListOffsets: 1, kmsg.Metadata: 0, kmsg.OffsetCommit: 2, kmsg.OffsetFetch: 1,
		kmsg.FindCoordinator: 0, kmsg.JoinGroup: 0, kmsg.SyncGroup: 0, kmsg.Heartbeat: 0, kmsg.LeaveGroup: 0, kmsg.InitProducerID: 0,
	} {
		t.Version(key)
		require.LessOrEqual(t, t.Cluster.Advertised[key].Min, floor, key.Name())
	}
	topic := t.Topic(1)
	for version := range int16(3) {
		suite.Closes(t, version, suite.Produce(topic, 0, suite.NewBatch("a").Bytes()))
	}
}

// Some clients guess a release from one API and take the other versions from the guess.
func offersWholeReleases(t *suite.T) {
	if t.Version(kmsg.Produce) < 8 {
		t.Missing("Produce v8 is not advertised")
	}
	for key, asOfKafka24 := range map[kmsg.Key]int16{
		kmsg.Fetch: 11, kmsg.ListOffsets: 5, kmsg.Metadata: 9, kmsg.OffsetCommit: 8, kmsg.OffsetFetch: 6,
		kmsg.FindCoordinator: 3, kmsg.JoinGroup: 6, kmsg.Heartbeat: 4, kmsg.LeaveGroup: 4, kmsg.SyncGroup: 4,
		kmsg.DescribeGroups: 5, kmsg.ListGroups: 3, kmsg.ApiVersions: 3, kmsg.CreateTopics: 5, kmsg.DeleteTopics: 4,
		kmsg.InitProducerID: 2, kmsg.OffsetForLeaderEpoch: 3, kmsg.DescribeConfigs: 2, kmsg.AlterConfigs: 1,
	} {
		require.GreaterOrEqual(t, t.Version(key), asOfKafka24, key.Name())
	}
}

func closesOnUnserved(t *suite.T) {
	for _, header := range [][2]int16{
		{9999, 0}, {-1, 0}, {kmsg.Metadata.Int16(), 99}, {kmsg.Metadata.Int16(), -1}, {kmsg.BrokerHeartbeat.Int16(), 0},
	} {
		require.Nil(t, t.Dial().Write(suite.Metadata(), withHeader(header[0], header[1])).Read(), "key and version %v", header)
	}
	for _, key := range []kmsg.Key{kmsg.Fetch, kmsg.ListOffsets, kmsg.OffsetCommit, kmsg.OffsetFetch} {
		if floor := t.Cluster.Advertised[key].Min; floor > 0 {
			suite.Closes(t, floor-1, key.Request())
		}
	}
	suite.OK(t, suite.Metadata())
}

func closesOnUnparsable(t *suite.T) {
	req := suite.Metadata(t.MissingTopic().Name)
	req.Version = t.Version(kmsg.Metadata)
	suite.OK(t, suite.Metadata())
	require.Nil(t, t.Dial().Write(req, func(frame []byte) []byte { return frame[:len(frame)-8] }).Read())
	suite.OK(t, suite.Metadata())
}

func ignoresSpareBytes(t *suite.T) {
	req := suite.Metadata(t.Topic(1).Name)
	req.Version = t.Version(kmsg.Metadata)
	resp := t.Dial().Write(req, func(frame []byte) []byte { return slices.Concat(frame, []byte{1, 2, 3}) }).Read()
	require.NotNil(t, resp)
	require.Nil(t, suite.FirstError(resp))
}

func answersInOrder(t *suite.T) {
	topic := t.Topic(2)
	slow := suite.Fetch(topic, 1, 0)
	slow.MinBytes, slow.MaxWaitMillis = 1, 200
	fetch := suite.Send(t, slow)
	var produces []suite.Pending[*kmsg.ProduceResponse]
	for range 10 {
		produces = append(produces, suite.Send(t, suite.Produce(topic, 0, suite.NewBatch("a").Bytes())))
	}
	end := suite.Send(t, suite.ListOffsets(topic, 0, suite.Latest))

	fetch.OK()
	for i, produce := range produces {
		require.EqualValues(t, i, produce.OK().Topics[0].Partitions[0].BaseOffset)
	}
	require.EqualValues(t, len(produces), end.OK().Topics[0].Partitions[0].Offset)
}
