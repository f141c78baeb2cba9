package launch

import (
	"crypto/rand"
	"fmt"
	"path/filepath"
	"strconv"
	"strings"

	"go.uber.org/zap"

	"github.com/klamm-io/klamm/broker/auth"
	"github.com/klamm-io/klamm/broker/config"
	"github.com/klamm-io/klamm/broker/node"
)

const (
	maxBrokers = 64
	// maxVoters keeps a large cluster's metadata writes cheap. Further nodes are
	// only brokers.
	maxVoters = 5

	// brokerDirPrefix has no dash, or "broker-1" would read as a partition.
	brokerDirPrefix = "broker"
	clusterOrigin   = config.FromBrokersFlag
	// The controllers of a cluster in one process talk through memory, so this
	// listener opens no socket. Its port must be none of the brokers', or one that
	// listens on every interface would seem to have it already.
	controllerListener = "CONTROLLER"
	controllerPort     = 1
)

// clusterNodes plans nodes 1 to Brokers, on consecutive ports.
func (p *plan) clusterNodes() ([]node.Options, error) {
	for _, name := range []string{config.QuorumVoters.Name(), config.InitialControllers.Name()} {
		if p.given.IsSet(name) {
			return nil, fmt.Errorf("%s (%s) describes a cluster of separate processes; remove it, or run one broker",
				name, p.given.Origin(name))
		}
	}
	// It is a super user, so no token, certificate or stored user may be able to have its name.
	nodeUser := auth.User{Name: nodeUserName + "-" + rand.Text(), Password: rand.Text()}
	nodes := make([]node.Options, p.Brokers)
	for i := range nodes {
		id := i + 1
		options, err := p.nodeWith(p.entriesOf(id))
		if err != nil {
			return nil, err
		}
		options.ControllerNetwork = p.controllers.Host(hostOf(id))
		options.Logger = p.Logger.With(zap.Int("node", id))
		options.NodesInProcess, options.NodeUser = p.Brokers, nodeUser
		nodes[i] = options
	}
	return nodes, nil
}

func hostOf(id int) string { return "node-" + strconv.Itoa(id) }

func (p *plan) entriesOf(id int) []config.Entry {
	var voters []string
	for voter := 1; voter <= min(p.Brokers, maxVoters); voter++ {
		voters = append(voters, fmt.Sprintf("%d@%s:%d", voter, hostOf(voter), controllerPort))
	}
	roles, listeners := "broker", p.clientListenersOf(id, p.listeners)
	if id <= maxVoters {
		roles = "broker,controller"
		listeners = append(listeners, config.Listener{Name: controllerListener, Host: hostOf(id), Port: controllerPort})
	}
	var dataDirs []string
	for _, dir := range p.dataDirs {
		dataDirs = append(dataDirs, brokerDir(dir, id))
	}
	metadataDir := p.metadataDir
	if metadataDir != "" {
		metadataDir = brokerDir(metadataDir, id)
	}
	entries := dirEntries(dataDirs, metadataDir, clusterOrigin)
	set := func(name, value string) {
		entries = append(entries, config.Entry{Name: name, Value: value, Origin: clusterOrigin})
	}
	set(config.NodeID.Name(), strconv.Itoa(id))
	set(config.ProcessRoles.Name(), roles)
	set(config.QuorumVoters.Name(), strings.Join(voters, ","))
	set("controller.listener.names", controllerListener)
	set(config.Listeners.Name(), joinListeners(listeners))
	inMemory := config.Listener{Name: controllerListener, Protocol: "PLAINTEXT"}
	mapped := append(p.clientListenersOf(id, p.listeners), inMemory)
	entries = append(entries, config.ProtocolMapEntry(mapped, clusterOrigin))
	if advertised := p.clientListenersOf(id, p.given.AdvertisedListeners()); len(advertised) > 0 {
		set(config.AdvertisedListeners.Name(), joinListeners(advertised))
	}
	return entries
}

// clientListenersOf shifts node 1's ports to those of another node.
func (p *plan) clientListenersOf(id int, first []config.Listener) (shifted []config.Listener) {
	for _, l := range first {
		if p.given.IsControllerListener(l.Name) {
			continue
		}
		if l.Port != 0 {
			l.Port += id - 1
		}
		shifted = append(shifted, l)
	}
	return shifted
}

func brokerDir(parent string, id int) string {
	return filepath.Join(parent, brokerDirPrefix+strconv.Itoa(id))
}

// checkLayout refuses a directory written by another number of brokers, whose
// data would otherwise seem to have vanished.
func (p *plan) checkLayout() error {
	dir, wanted := p.dataDirs[0], max(p.Brokers, 1)
	stored := 0
	if p.holdsNode(dir) {
		stored = 1
	} else {
		for id := 1; id <= maxBrokers; id++ {
			if p.holdsNode(brokerDir(dir, id)) {
				stored = max(id, 2)
			}
		}
	}
	// Fewer than wanted is also what a wiped broker looks like, and that one rejoins.
	if stored > wanted || stored == 1 && wanted > 1 {
		return fmt.Errorf("%s holds the data of %d broker(s), not %d; start with --brokers %d, "+
			"or choose another data directory", dir, stored, wanted, stored)
	}
	return nil
}

func (p *plan) holdsNode(dir string) bool {
	_, err := p.FS.Stat(filepath.Join(dir, "meta.properties"))
	return err == nil
}
