package tools

import (
	"context"
	"errors"
	"fmt"
	"net"
	"slices"
	"strconv"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/protocol"
)

// Controller is a member of the metadata quorum, or an observer of it.
type Controller struct {
	ID      int32 `json:"id"`
	IsVoter bool  `json:"voter"`
	// Address is empty if the cluster does not tell it. Kafka tells only those of voters.
	Address   string `json:"address"`
	Directory string `json:"directory_id"`

	directory protocol.UUID
	listener  string // the name of the quorum's
	isRunning bool
}

// controllerSilence is how long the active controller must have missed another for that to count as stopped.
const controllerSilence = 4 * time.Second

// DescribeController returns an error that matches ErrNotFound if the quorum does not know the node.
func DescribeController(ctx context.Context, client *kgo.Client, id int32) (Controller, error) {
	var reply *kmsg.DescribeQuorumResponse
	err := retry(ctx, client, func() (err error) {
		reply, err = describeQuorum(ctx, client)
		return err
	})
	if err != nil {
		return Controller{}, fmt.Errorf("describe the quorum: %w", err)
	}
	c, isKnown, log := Controller{ID: id}, false, reply.Topics[0].Partitions[0]
	var nowMs, heardAtMs int64 // by the leader's clock
	for i, member := range slices.Concat(log.CurrentVoters, log.Observers) {
		nowMs = max(nowMs, member.LastFetchTimestamp)
		// A node that was wiped is listed twice. Its place as a voter counts, or else the later.
		if member.ReplicaID == id && !c.IsVoter && (!isKnown || member.LastFetchTimestamp > heardAtMs) {
			isKnown, heardAtMs = true, member.LastFetchTimestamp
			c.IsVoter, c.directory = i < len(log.CurrentVoters), member.ReplicaDirectoryID
		}
	}
	c.Directory, c.isRunning = c.directory.String(), heardAtMs > nowMs-controllerSilence.Milliseconds()
	for _, node := range reply.Nodes {
		if len(node.Listeners) == 0 {
			continue
		}
		l := node.Listeners[0]
		if c.listener = l.Name; node.NodeID == id {
			isKnown, c.Address = true, net.JoinHostPort(l.Host, strconv.Itoa(int(l.Port)))
		}
	}
	if !isKnown {
		return c, notFoundError(fmt.Sprintf("the quorum knows no node %d; start it with the controller role "+
			"and controller.quorum.bootstrap.servers", id))
	}
	return c, nil
}

// describeQuorum returns a reply that has the metadata log, and no error.
func describeQuorum(ctx context.Context, from kmsg.Requestor) (*kmsg.DescribeQuorumResponse, error) {
	request := kmsg.NewPtrDescribeQuorumRequest()
	request.Topics = []kmsg.DescribeQuorumRequestTopic{{
		Topic: "__cluster_metadata", Partitions: []kmsg.DescribeQuorumRequestTopicPartition{{Partition: 0}},
	}}
	reply, err := request.RequestWith(ctx, from)
	switch {
	case err != nil:
		return nil, err
	case reply.ErrorCode != 0:
		return nil, kerr.ErrorForCode(reply.ErrorCode)
	case len(reply.Topics) != 1 || len(reply.Topics[0].Partitions) != 1:
		return nil, errors.New("the broker did not describe the metadata log")
	}
	return reply, kerr.ErrorForCode(reply.Topics[0].Partitions[0].ErrorCode)
}

// AddVoter gives a controller a vote. It waits for that one to catch up.
func AddVoter(ctx context.Context, client *kgo.Client, c Controller) error {
	host, portText, _ := net.SplitHostPort(c.Address)
	port, err := strconv.ParseUint(portText, 10, 16)
	if err != nil {
		return fmt.Errorf("the address of controller %d is %q, and must be HOST:PORT", c.ID, c.Address)
	}
	request := kmsg.NewPtrAddRaftVoterRequest()
	request.VoterID, request.VoterDirectoryID = c.ID, c.directory
	request.TimeoutMillis = int32(min(patience(client), time.Minute).Milliseconds())
	request.Listeners = []kmsg.AddRaftVoterRequestListener{{Name: c.listener, Host: host, Port: uint16(port)}}
	err = retry(ctx, client, func() error {
		reply, err := request.RequestWith(ctx, client)
		if err != nil {
			return err
		}
		return refusedCode(reply.ErrorCode, reply.ErrorMessage)
	})
	if errors.Is(err, kerr.DuplicateVoter) { // an earlier attempt was stored
		err = awaitStanding(ctx, client, c.ID, true, err)
	}
	if err != nil {
		return fmt.Errorf("make controller %d a voter: %w", c.ID, err)
	}
	return nil
}

// RemoveVoter takes a controller's vote.
func RemoveVoter(ctx context.Context, client *kgo.Client, c Controller) error {
	request := kmsg.NewPtrRemoveRaftVoterRequest()
	request.VoterID, request.VoterDirectoryID = c.ID, c.directory
	if c.directory.IsZero() {
		request.VoterDirectoryID = protocol.NewUUID() // any will do for a voter that has never been seen
	}
	err := retry(ctx, client, func() error {
		reply, err := request.RequestWith(ctx, client)
		if err != nil {
			return err
		}
		return refusedCode(reply.ErrorCode, reply.ErrorMessage)
	})
	if errors.Is(err, kerr.VoterNotFound) {
		err = awaitStanding(ctx, client, c.ID, false, err)
	}
	if err != nil {
		return fmt.Errorf("take the vote of controller %d: %w", c.ID, err)
	}
	return nil
}

// awaitStanding returns the refusal, unless the controller soon has the wanted standing anyway.
func awaitStanding(ctx context.Context, client *kgo.Client, id int32, isVoter bool, refusal error) error {
	ctx, cancel := context.WithTimeout(ctx, controllerSilence)
	defer cancel()
	if Poll(ctx, func() (bool, error) {
		c, err := DescribeController(ctx, client, id)
		return c.IsVoter == isVoter, err
	}) != nil {
		return refusal
	}
	return nil
}

// IsFollowing reports whether the active controller still hears from a node.
func IsFollowing(ctx context.Context, client *kgo.Client, id int32) (bool, error) {
	c, err := DescribeController(ctx, client, id)
	if errors.Is(err, ErrNotFound) {
		return false, nil
	}
	return c.isRunning, err
}

// UnregisterController has the cluster forget a controller that has no vote, and has stopped for good.
// Kafka before 4.4 cannot, and keeps a registration that does no harm.
func UnregisterController(ctx context.Context, client *kgo.Client, id int32) error {
	versions, err := kmsg.NewPtrApiVersionsRequest().RequestWith(ctx, client)
	request := kmsg.NewPtrUnregisterControllerRequest()
	request.ControllerID = id
	isOffered := func(api kmsg.ApiVersionsResponseApiKey) bool { return api.ApiKey == request.Key() }
	if err == nil && slices.ContainsFunc(versions.ApiKeys, isOffered) {
		err = retry(ctx, client, func() error {
			reply, err := request.RequestWith(ctx, client)
			if err != nil {
				return err
			}
			return refusedCode(reply.ErrorCode, reply.ErrorMessage)
		})
	}
	if err != nil && !errors.Is(err, kerr.ControllerIDNotRegistered) {
		return fmt.Errorf("unregister controller %d: %w", id, err)
	}
	return nil
}
