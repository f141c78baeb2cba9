package config

import (
	"cmp"
	"fmt"
	"maps"
	"net"
	"os"
	"slices"
	"strconv"
	"strings"

	"github.com/klamm-io/klamm/protocol/network"
)

const (
	// meetingListener is the controller listener of brokers that met in ZooKeeper. Its port
	// goes by the id, as they may share a machine.
	meetingListener = "QUORUM"
	meetingBasePort = 19900
)

// Meeting is what the settings say of a broker that knows its peers only through ZooKeeper.
type Meeting struct {
	Self string // this broker as a voter, ID@HOST:PORT
	Host string // the HOST of Self
	// Plaintext is where another machine may find this broker without TLS or a login, or empty.
	Plaintext string
	// Least is the number of brokers that there must be. If it is above 1, Sign says why,
	// and NamesReplicas whether that is a replication factor, which all of them tend to share.
	Least         int
	Sign          string
	NamesReplicas bool
	// NeedsSoleVoter says that nodes may owe their rights to the absence of ACLs. That
	// counts only once the metadata has loaded, so voters could not elect the first leader.
	NeedsSoleVoter bool
}

// At returns the meeting of the same broker under another host name.
func (m Meeting) At(host string) Meeting {
	id, address, _ := strings.Cut(m.Self, "@")
	_, port, _ := net.SplitHostPort(address) // it was joined here
	m.Host, m.Self = host, id+"@"+net.JoinHostPort(host, port)
	return m
}

// IsFirstID reports whether an id may be the first of a series, as 0, 1, 101 and 1001 are.
func IsFirstID(id int32) bool { return id%100 <= 1 }

// Meeting returns false unless the settings have zookeeper.connect and name no controllers.
func (v *Values) Meeting() (Meeting, bool) {
	if zooKeeperConnect.Get(v) == "" || v.MayHavePeers() || v.IsSet(quorumBootstrapServers.Name()) {
		return Meeting{}, false
	}
	m := Meeting{Least: 1}
	m.NeedsSoleVoter = AuthorizerClass.Get(v) != "" && AllowIfNoACL.Get(v)
	bound, _ := findListener(v.listeners, v.interBroker)
	advertised, _ := findListener(v.advertised, v.interBroker)
	if m.Host = cmp.Or(advertised.Host, bound.Host); m.Host == "" || net.ParseIP(m.Host).IsUnspecified() {
		m.Host, _ = os.Hostname()
	}
	m.Self = fmt.Sprintf("%d@%s", v.NodeID(), net.JoinHostPort(m.Host, strconv.Itoa(v.meetingPort())))
	for _, l := range slices.Concat([]Listener{advertised}, v.advertised, v.listeners) {
		if l.Protocol == plaintext && m.Plaintext == "" && !network.IsLoopback(l.Host) {
			if network.IsWildcard(l.Host) {
				l.Host, _ = os.Hostname()
			}
			m.Plaintext = l.Address()
		}
	}
	if !IsFirstID(v.NodeID()) {
		m.Least, m.Sign = 2, fmt.Sprintf("the broker id %d", v.NodeID())
	}
	for _, name := range []string{
		"default.replication.factor", "offsets.topic.replication.factor", "transaction.state.log.replication.factor",
	} {
		if replicas := int(as[int64](v.parsed[brokerSettings.byName[name].index])); v.IsSet(name) && replicas > 1 {
			m.Least, m.Sign, m.NamesReplicas = max(m.Least, replicas), v.cite(name), true
		}
	}
	return m, true
}

func (v *Values) meetingPort() int { return meetingBasePort + int(v.NodeID())%100 }

// MeetingRemedy says how brokers do without a meeting.
const MeetingRemedy = "give each broker a listener CONTROLLER://:PORT, with its protocol in " +
	"listener.security.protocol.map, and the same controller.quorum.voters=ID@HOST:PORT,...; " +
	"or remove zookeeper.connect to run this one alone"

// CheckIsAlone refuses a broker that has not met the others that it expects. Each would
// otherwise found a cluster of its own and report ready.
func (v *Values) CheckIsAlone() error {
	if m, _ := v.Meeting(); m.Least > 1 {
		return fmt.Errorf("%s and %s describe one of several brokers, and it has not met the others; %s",
			v.Source(zooKeeperConnect.Name()), m.Sign, MeetingRemedy)
	}
	return nil
}

// WithoutMeeting returns the settings under which CheckIsAlone passes.
func (v *Values) WithoutMeeting() []Entry { return []Entry{{zooKeeperConnect.Name(), "", fromMeeting}} }

// AfterMeeting returns the settings that make this broker a node of the voters' cluster. Under
// ZooKeeper the controller spoke on the inter-broker listener, so its listener is secured as that one is.
func (v *Values) AfterMeeting(voters string) (entries []Entry) {
	set := func(name, value string) { entries = append(entries, Entry{name, value, fromMeeting}) }
	own, _ := findListener(v.listeners, v.interBroker)
	own.Name, own.Port = meetingListener, v.meetingPort()
	roles, listeners := "broker", slices.Clone(Listeners.Get(v))
	if parsed, _ := parseVoters(splitList(voters)); parsed[v.NodeID()] != "" { // Load reports bad voters
		roles, listeners = "broker,controller", append(listeners, own.Name+"://"+own.Address())
	}
	set(ProcessRoles.Name(), roles)
	set(Listeners.Name(), strings.Join(listeners, ","))
	set(QuorumVoters.Name(), voters)
	set(controllerListenerNames.Name(), meetingListener)
	set(interBrokerListenerName.Name(), v.interBroker)
	if v.IsSet(InterBrokerMechanism.Name()) {
		set(ControllerMechanism.Name(), InterBrokerMechanism.Get(v))
	}
	for _, name := range slices.Sorted(maps.Keys(v.static)) {
		if rest, ok := strings.CutPrefix(name, nameForListener(v.interBroker, "")); ok {
			set(nameForListener(meetingListener, rest), v.static[name].Value)
		}
	}
	return append(entries, ProtocolMapEntry(append(v.Listeners(), own), fromMeeting))
}
