package node

import (
	"context"
	"fmt"
	"strings"
	"time"

	"go.uber.org/zap"

	"github.com/klamm-io/klamm/broker/config"
	"github.com/klamm-io/klamm/replica/control/quorum"
)

// quietDiscovery is how long a broker may look for its controllers without saying so.
const quietDiscovery = 3 * time.Second

// discoverVoters completes the settings of a broker that knows only where some controllers are.
func (n *Node) discoverVoters(ctx context.Context) error {
	if len(n.Settings.Voters()) > 0 || n.Settings.HasRole("controller") {
		return nil
	}
	addresses, timeout := n.Settings.BootstrapControllers(), config.InitialRegistrationTimeout.Get(n.Settings)
	defer time.AfterFunc(quietDiscovery, func() {
		n.Logger.Warn("waiting for a controller", zap.Strings("addresses", addresses))
	}).Stop()
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	voters, err := quorum.Discover(ctx, n.id, addresses, n.security.ControllerDialer(n.ControllerNetwork.Dial))
	if err != nil {
		return fmt.Errorf("no controller in controller.quorum.bootstrap.servers answered within %s (%s); "+
			"start one, or raise %s",
			timeout, strings.ReplaceAll(err.Error(), "\n", "; "), config.InitialRegistrationTimeout.Name())
	}
	if address, isTaken := voters[n.id]; isTaken {
		return fmt.Errorf("the controller at %s is node %d too; give this broker its own node.id", address, n.id)
	}
	n.Settings = n.Settings.WithVoters(voters)
	return nil
}
