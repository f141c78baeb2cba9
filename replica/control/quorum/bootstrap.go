package quorum

import (
	"context"
	"errors"
	"fmt"

	"github.com/klamm-io/klamm/protocol"
	"github.com/klamm-io/klamm/protocol/network"
	"github.com/klamm-io/klamm/protocol/wait"
)

// Discover asks the controllers at some addresses for all the voters, on behalf of
// an observer that has only controller.quorum.bootstrap.servers. It goes on until one
// answers or ctx ends, and then says why each did not.
func Discover(ctx context.Context, nodeID int32, addresses []string, dial network.DialFunc) (map[int32]string, error) {
	self := status{raftID: newRaftID(nodeID), incarnation: protocol.NewUUID()}
	failures := make([]error, len(addresses))
	for delay := firstRedialDelay; ; delay = min(2*delay, maxRedialDelay) {
		for i, address := range addresses {
			voters, err := askForVoters(ctx, self, address, dial)
			if err == nil {
				return voters, nil
			}
			if ctx.Err() == nil || failures[i] == nil {
				failures[i] = fmt.Errorf("%s: %w", address, err)
			}
		}
		if wait.Sleep(ctx, delay) != nil {
			return nil, errors.Join(failures...)
		}
	}
}

func askForVoters(ctx context.Context, self status, address string, dial network.DialFunc) (map[int32]string, error) {
	ctx, cancel := context.WithTimeout(ctx, defaultElectionTimeout)
	defer cancel()
	conn, err := dial(ctx, address)
	if err != nil {
		return nil, err
	}
	defer conn.Close()
	context.AfterFunc(ctx, func() { conn.Close() })
	if err := writeGreeting(conn, self); err != nil {
		return nil, err
	}
	peer, err := readGreeting(conn)
	if err != nil {
		return nil, fmt.Errorf("no greeting from what must be a controller listener: %w", err)
	}
	if _, votes := peer.addresses[peer.nodeID()]; !votes {
		return nil, fmt.Errorf("node %d is no controller", peer.nodeID())
	}
	// A sole voter knows itself only by what it listens on. The address that
	// worked may be a name for any of several, so it replaces no other's.
	if len(peer.addresses) == 1 {
		peer.addresses[peer.nodeID()] = address
	}
	return peer.addresses, nil
}
