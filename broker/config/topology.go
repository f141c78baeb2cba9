package config

import (
	"fmt"
	"maps"
	"net"
	"net/netip"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
)

// topology is the node's place in its cluster, worked out from several settings.
type topology struct {
	listeners        []Listener
	advertised       []Listener
	interBroker      string
	toControllers    Listener
	spelledOut       []string // the listeners whose protocol the operator chose
	voters           map[int32]string
	hasDynamicQuorum bool
}

// NodeID returns the node's id, under whichever name it was set.
func (v *Values) NodeID() int32 { return int32(NodeID.Get(v)) }

// HasRole reports whether the node is a "broker" or a "controller".
func (v *Values) HasRole(role string) bool { return slices.Contains(ProcessRoles.Get(v), role) }

// Voters returns each controller's address by id. For a cluster of one that is
// the node itself, with an empty address if it has no controller listener. There
// are none yet on a node that is to ask its BootstrapControllers.
func (v *Values) Voters() map[int32]string { return maps.Clone(v.voters) }

// WithVoters returns the settings with the voters that a controller has named.
func (v *Values) WithVoters(voters map[int32]string) *Values {
	next := *v
	next.voters = maps.Clone(voters)
	return &next
}

// MayHavePeers reports whether other nodes are expected, or can join.
func (v *Values) MayHavePeers() bool {
	return v.IsSet(QuorumVoters.Name()) || v.NamesOtherControllers() || !v.HasRole("broker") || QuorumStandalone.Get(v)
}

// Dirs returns the data directories, at least one.
func (v *Values) Dirs() []string { return slices.Clone(v.dirsSetting().Get(v)) }

func (v *Values) dirsSetting() *Setting[[]string] {
	if v.IsSet(LogDirs.Name()) {
		return LogDirs
	}
	return logDir
}

// fault returns an error that cites a setting and goes on to say what is wrong with it.
func (v *Values) fault(setting interface{ Name() string }, format string, args ...any) error {
	return fmt.Errorf("%s %w", v.cite(setting.Name()), fmt.Errorf(format, args...))
}

// resolveTopology returns the outcome of each check that could be made.
func (v *Values) resolveTopology() []error {
	v.adoptOlderAddresses()
	idErr, listenersErr := v.resolveID(), v.resolveListeners()
	outcomes := []error{idErr, v.checkDirs(), listenersErr}
	if idErr == nil && listenersErr == nil {
		outcomes = append(outcomes, v.resolveVoters())
	}
	return outcomes
}

func (v *Values) resolveID() error {
	if old := brokerID.Get(v); old >= 0 {
		if v.IsSet(NodeID.Name()) && old != NodeID.Get(v) {
			return v.fault(brokerID, "disagrees with %s; remove it", v.cite(NodeID.Name()))
		}
		v.parsed[NodeID.def.index] = int64(old)
	}
	v.parsed[brokerID.def.index] = v.parsed[NodeID.def.index]
	return nil
}

func (v *Values) checkDirs() error {
	seen := map[string]bool{}
	for _, dir := range v.Dirs() {
		if strings.ContainsFunc(dir, func(r rune) bool { return r < ' ' }) {
			return v.fault(v.dirsSetting(),
				"has a control character; in a properties file, write a backslash as \\\\ or use /")
		}
		if hint := slipHint(dir); hint != "" {
			return v.fault(v.dirsSetting(), "does not look like a path%s", hint)
		}
		if seen[filepath.Clean(dir)] {
			return v.fault(v.dirsSetting(), "names %q twice", dir)
		}
		seen[filepath.Clean(dir)] = true
	}
	return nil
}

func (v *Values) resolveVoters() (err error) {
	if v.voters, err = parseVoters(QuorumVoters.Get(v)); err != nil {
		return v.fault(QuorumVoters, "%w", err)
	}
	if len(v.voters) == 0 {
		if err := v.resolveFounders(); err != nil {
			return err
		}
	}
	_, votes := v.voters[v.NodeID()]
	_, listens := v.ControllerListener()
	isController := v.HasRole("controller")
	switch {
	case isController && !votes && !v.hasDynamicQuorum:
		return v.fault(QuorumVoters, "lacks this controller, %s; add it, give %s instead, or set %s=broker",
			v.cite(NodeID.Name()), quorumBootstrapServers.Name(), ProcessRoles.Name())
	case !isController && QuorumAutoJoin.Get(v):
		return v.fault(QuorumAutoJoin, "is for a controller: %s", v.cite(ProcessRoles.Name()))
	case !isController && votes:
		return v.fault(QuorumVoters, "lists %s, but the node is no controller: %s",
			v.cite(NodeID.Name()), v.cite(ProcessRoles.Name()))
	case !isController && listens:
		return v.fault(Listeners, "has a controller listener, but the node is no controller: %s",
			v.cite(ProcessRoles.Name()))
	case isController && !listens && v.NamesOtherControllers():
		return v.fault(Listeners, "needs a listener for the other controllers, named in %s",
			v.cite(controllerListenerNames.Name()))
	}
	return nil
}

// isOwnController looks no name up. One that stands for several controllers, as a
// headless service does, would seem the first one's own until the others are up.
func (v *Values) isOwnController(address string) bool {
	host, port, err := parseAddress(address)
	if err != nil {
		return false
	}
	for _, l := range slices.Concat(v.listeners, v.advertised) {
		bound, named := net.ParseIP(l.Host), net.ParseIP(host)
		isOtherIP := bound != nil && named != nil && !bound.IsUnspecified() && !bound.Equal(named)
		if v.IsControllerListener(l.Name) && l.Port == port && !isOtherIP &&
			(strings.EqualFold(l.Host, host) || isThisMachine(host)) {
			return true
		}
	}
	return false
}

func isThisMachine(host string) bool {
	if ip, err := netip.ParseAddr(host); err == nil {
		return ip.IsLoopback()
	}
	name, _ := os.Hostname()
	return strings.EqualFold(host, "localhost") || strings.EqualFold(host, name)
}

func parseVoters(items []string) (map[int32]string, error) {
	voters := make(map[int32]string, len(items))
	for _, item := range items {
		idText, address, _ := strings.Cut(item, "@")
		id, idErr := strconv.ParseUint(idText, 10, 31)
		host, port, err := parseAddress(address)
		if idErr != nil || err != nil || host == "" {
			return nil, fmt.Errorf("has %q, which is not ID@HOST:PORT%s", item, slipHint(item))
		}
		address = net.JoinHostPort(host, strconv.Itoa(port))
		for otherID, otherAddress := range voters {
			if otherID == int32(id) || otherAddress == address {
				return nil, fmt.Errorf("repeats the id or the address of %q", item)
			}
		}
		voters[int32(id)] = address
	}
	return voters, nil
}
