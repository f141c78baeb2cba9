package conformance

import (
	"net"
	"strconv"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/compat-tests/conformance/suite"
)

// Cases share their cluster, so these change no voter. The tests of kafka-metadata-quorum.sh do.
func init() {
	for _, c := range []suite.Case{
		suite.Wire("only a running observer can be added", refusesVoters, kmsg.AddRaftVoter),
		suite.Wire("only a voter can be removed", refusesRemovals, kmsg.RemoveRaftVoter),
	} {
		add("voters", c.Level("kraft.version", 1))
	}
	add("voters", suite.Wire("an unknown or active controller cannot be unregistered", refusesUnregistering, kmsg.UnregisterController))
}

const unknownNode = 9999

var unknownDirectory = [16]byte{7: 7}

func currentQuorum(t *suite.T) (quorum kmsg.DescribeQuorumResponseTopicPartition) {
	t.Unrecorded(func() { quorum = suite.SendAt(t, 2, describeQuorum(metadataTopic, 0)).OK().Topics[0].Partitions[0] })
	return quorum
}

func refusesVoters(t *suite.T) {
	refused := func(want *kerr.Error, change func(*kmsg.AddRaftVoterRequest)) {
		req := kmsg.NewPtrAddRaftVoterRequest()
		req.TimeoutMillis, req.VoterID, req.VoterDirectoryID = 300, unknownNode, unknownDirectory
		req.Listeners = []kmsg.AddRaftVoterRequestListener{ownListener(t)}
		change(req)
		suite.Fails(t, req, want)
	}
	type request = kmsg.AddRaftVoterRequest
	refused(kerr.InconsistentClusterID, func(r *request) { r.ClusterID = new("other") })
	refused(kerr.InvalidRequest, func(r *request) { r.VoterID = -1 })
	refused(kerr.InvalidRequest, func(r *request) { r.VoterDirectoryID = [16]byte{} })
	refused(kerr.InvalidRequest, func(r *request) { r.Listeners = nil })
	refused(kerr.InvalidRequest, func(r *request) { r.Listeners[0].Name = "OTHER" })
	refused(kerr.DuplicateVoter, func(r *request) { r.VoterID = 1 })
}

func ownListener(t *suite.T) kmsg.AddRaftVoterRequestListener {
	host, portText, err := net.SplitHostPort(t.Home.Addr)
	require.NoError(t, err)
	port, err := strconv.ParseUint(portText, 10, 16)
	require.NoError(t, err)
	return kmsg.AddRaftVoterRequestListener{Name: "CONTROLLER", Host: host, Port: uint16(port)}
}

func refusesRemovals(t *suite.T) {
	type request = kmsg.RemoveRaftVoterRequest
	suite.Fails(t, &request{ClusterID: new("other"), VoterID: 1, VoterDirectoryID: unknownDirectory}, kerr.InconsistentClusterID)
	suite.Fails(t, &request{VoterID: -1, VoterDirectoryID: unknownDirectory}, kerr.InvalidRequest)
	suite.Fails(t, &request{VoterID: 1}, kerr.InvalidRequest)
	suite.Fails(t, &request{VoterID: unknownNode, VoterDirectoryID: unknownDirectory}, kerr.VoterNotFound)
	suite.Fails(t, &request{VoterID: 1, VoterDirectoryID: unknownDirectory}, kerr.VoterNotFound)

	voters := currentQuorum(t).CurrentVoters
	require.NotZero(t, voters[0].ReplicaDirectoryID)
	if len(voters) == 1 {
		suite.Fails(t, &request{VoterID: voters[0].ReplicaID, VoterDirectoryID: voters[0].ReplicaDirectoryID}, kerr.VoterNotFound)
	}
}

func refusesUnregistering(t *suite.T) {
	suite.Fails(t, &kmsg.UnregisterControllerRequest{ControllerID: unknownNode}, kerr.ControllerIDNotRegistered)
	suite.Fails(t, &kmsg.UnregisterControllerRequest{ControllerID: currentQuorum(t).LeaderID}, kerr.InvalidRequest)
}
