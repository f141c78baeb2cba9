package config

import (
	"cmp"
	"net"
	"os"
	"slices"
	"strconv"
	"strings"

	"github.com/klamm-io/klamm/protocol/network"
)

// How a quorum begins and grows. The first two stand for the options of Kafka's format step.
var (
	QuorumStandalone = define(areaQuorum, boolType, "controller.quorum.standalone", "false",
		"Whether this controller founds a cluster alone, if no bootstrap server knows of one. "+
			"Set it on one node only. Kafka has --standalone in its format step.")
	InitialControllers = define(areaQuorum, listType, "controller.quorum.initial.controllers", "",
		"Used if controller.quorum.voters is unset, as ID@HOST:PORT[:DIRECTORY_ID]. A controller that is not "+
			"listed joins without a vote. Kafka has --initial-controllers in its format step.", noBlankItems)
	QuorumAutoJoin = define(areaQuorum, boolType, "controller.quorum.auto.join.enable", "false",
		"Whether this controller becomes a voter by itself once it has caught up. One that was removed does not.")
)

// NamesControllers reports whether the settings tell of a quorum, which may have other processes.
func (v *Values) NamesControllers() bool {
	return v.IsSet(QuorumVoters.Name()) || v.IsSet(InitialControllers.Name()) || v.IsSet(quorumBootstrapServers.Name())
}

// HasDynamicQuorum reports whether Voters serves only to found or find the cluster, and never changes its voters.
func (v *Values) HasDynamicQuorum() bool { return v.hasDynamicQuorum }

// BootstrapControllers returns where this node asks for the voters. It leaves itself out.
func (v *Values) BootstrapControllers() []string {
	if len(QuorumVoters.Get(v)) > 0 {
		return nil
	}
	return slices.DeleteFunc(slices.Clone(quorumBootstrapServers.Get(v)), v.isOwnController)
}

// NamesOtherControllers reports whether this node may have to dial a controller.
func (v *Values) NamesOtherControllers() bool {
	_, votes := v.voters[v.NodeID()]
	return len(v.voters) > 1 || !votes || len(v.BootstrapControllers()) > 0
}

// ControllerAddress returns where other nodes reach this controller, or "" if they cannot.
// One that founds a cluster alone may leave the host out, and learns it from the next to join.
func (v *Values) ControllerAddress() string {
	bound, listens := v.ControllerListener()
	listed, votes := v.voters[v.NodeID()]
	if !listens || votes && !v.hasDynamicQuorum {
		return listed
	}
	own, isAdvertised := findListener(v.advertised, bound.Name)
	if !isAdvertised {
		own = bound
	}
	if network.IsWildcard(own.Host) && !votes {
		own.Host, _ = os.Hostname()
	}
	return net.JoinHostPort(own.Host, strconv.Itoa(cmp.Or(own.Port, bound.Port)))
}

// resolveFounders works out the voters of a node whose settings have no controller.quorum.voters.
func (v *Values) resolveFounders() (err error) {
	servers := quorumBootstrapServers.Get(v)
	for _, server := range servers {
		if host, _, err := parseAddress(server); err != nil || host == "" {
			return v.fault(quorumBootstrapServers, "has %q, which is not HOST:PORT%s", server, slipHint(server))
		}
	}
	if v.voters, err = parseVoters(withoutDirectories(InitialControllers.Get(v))); err != nil {
		return v.fault(InitialControllers, "%w", err)
	}
	_, votes := v.voters[v.NodeID()]
	isController := v.HasRole("controller")
	v.hasDynamicQuorum = len(v.voters) == 0 || isController && !votes
	switch {
	case QuorumStandalone.Get(v) && len(v.voters) > 0:
		return v.fault(QuorumStandalone, "contradicts %s; remove one", v.cite(InitialControllers.Name()))
	case QuorumStandalone.Get(v) && !isController:
		return v.fault(QuorumStandalone, "is for a controller: %s", v.cite(ProcessRoles.Name()))
	case len(v.voters) > 0:
	case !isController && len(servers) == 0:
		return v.fault(ProcessRoles,
			"leaves the node without a controller; list the controllers as ID@HOST:PORT in controller.quorum.voters")
	case isController && (QuorumStandalone.Get(v) || len(v.BootstrapControllers()) == 0):
		v.voters[v.NodeID()] = ""
		if own, ok := v.ControllerListener(); ok {
			v.voters[v.NodeID()] = own.Address()
		}
	}
	return nil
}

// withoutDirectories cuts each ID@HOST:PORT:DIRECTORY_ID short. Klamm's directories choose their own ids.
func withoutDirectories(controllers []string) (voters []string) {
	for _, c := range controllers {
		shorter := c[:max(strings.LastIndex(c, ":"), 0)]
		if _, err := parseVoters([]string{shorter}); err == nil {
			c = shorter
		}
		voters = append(voters, c)
	}
	return voters
}
