package control

import (
	"context"
	"net"
	"strconv"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/protocol"
	"github.com/klamm-io/klamm/replica/control/quorum"
)

// metadataTopic is the name under which Kafka's tools ask about the quorum's log.
const metadataTopic = "__cluster_metadata"

// describeQuorum reports Raft's indexes as offsets: entry 1 is at offset 0, so
// the last index is the exclusive end.
func describeQuorum(d quorumView, req *kmsg.DescribeQuorumRequest) *kmsg.DescribeQuorumResponse {
	resp := kmsg.NewPtrDescribeQuorumResponse()
	isMetadataLog := len(req.Topics) == 1 && req.Topics[0].Topic == metadataTopic &&
		len(req.Topics[0].Partitions) == 1 && req.Topics[0].Partitions[0].Partition == 0
	for _, asked := range req.Topics {
		topic := kmsg.NewDescribeQuorumResponseTopic()
		topic.Topic = asked.Topic
		for _, askedPartition := range asked.Partitions {
			p := kmsg.NewDescribeQuorumResponseTopicPartition()
			p.Partition = askedPartition.Partition
			if isMetadataLog {
				p.LeaderID, p.LeaderEpoch, p.HighWatermark = d.LeaderID, int32(d.Term), int64(d.Committed)
				p.CurrentVoters, p.Observers = d.describeReplicas(d.Voters), d.describeReplicas(d.Observers)
			} else {
				err := protocol.Errorf(kerr.UnknownTopicOrPartition,
					"ask for partition 0 of %s and nothing else", metadataTopic)
				p.ErrorCode, p.ErrorMessage = protocol.Code(err), protocol.Message(err)
			}
			topic.Partitions = append(topic.Partitions, p)
		}
		resp.Topics = append(resp.Topics, topic)
	}
	if isMetadataLog {
		resp.Nodes = d.describeNodes()
	}
	return resp
}

func (v quorumView) describeReplicas(
	replicas []quorum.Replica,
) (states []kmsg.DescribeQuorumResponseTopicPartitionReplicaState) {
	for _, r := range replicas {
		s := kmsg.NewDescribeQuorumResponseTopicPartitionReplicaState()
		s.ReplicaID, s.LogEndOffset = r.NodeID, int64(r.Index)
		s.LastFetchTimestamp, s.LastCaughtUpTimestamp = r.HeardAtMs, r.CaughtUpAtMs
		s.ReplicaDirectoryID = r.Directory
		if c, _ := v.roster.Find(r.NodeID); r.Directory.IsZero() {
			s.ReplicaDirectoryID = c.Directory
		}
		states = append(states, s)
	}
	return states
}

// describeNodes gives the voters' addresses, as Kafka does. The command line needs those of the
// other controllers too, to make voters of them.
func (v quorumView) describeNodes() (nodes []kmsg.DescribeQuorumResponseNode) {
	for _, c := range v.roster.Controllers {
		node := kmsg.NewDescribeQuorumResponseNode()
		node.NodeID = c.ID
		host, portText, _ := net.SplitHostPort(c.Address)
		if port, err := strconv.ParseUint(portText, 10, 16); err == nil { // a lone node has no address
			listener := kmsg.NewDescribeQuorumResponseNodeListener()
			listener.Name, listener.Host, listener.Port = v.options.ListenerName, host, uint16(port)
			node.Listeners = append(node.Listeners, listener)
		}
		nodes = append(nodes, node)
	}
	return nodes
}

// Voters returns the nodes that this one takes for the voters, in order.
func (p *Plane) Voters() []int32 { return p.node.Reach().Voters }

// ConfirmController reports whether a majority of the voters stands behind a controller
// that this node reaches, before ctx ends. The question waits behind no decision, so a
// busy controller is not taken for a lost one.
func (p *Plane) ConfirmController(ctx context.Context) (reach quorum.Reach, isConfirmed bool) {
	if !p.node.IsMajorityGone() {
		_, err := p.ask(ctx, askIndex, nil)
		isConfirmed = err == nil
	}
	return p.node.Reach(), isConfirmed
}
