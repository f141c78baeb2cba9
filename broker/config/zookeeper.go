package config

import (
	"cmp"
	"fmt"
	"net"
	"slices"
)

// This file reads the settings of the Kafka releases that ran with ZooKeeper.

const zooKeeperConnect = "zookeeper.connect"

var (
	hostName = define(areaNetwork, stringType, "host.name", "",
		"The older way to give the host of a PLAINTEXT listener, used if listeners is unset.", hidden)
	portNumber = define(areaNetwork, intType, "port", "",
		"The older way to give its port.", hidden, between(0, 65535))
	advertisedHostName = define(areaNetwork, stringType, "advertised.host.name", "",
		"The older way to give its advertised host, used if advertised.listeners is unset.", hidden)
	advertisedPort = define(areaNetwork, intType, "advertised.port", "",
		"The older way to give its advertised port.", hidden, between(0, 65535))
)

var olderAuthorizers = []string{"kafka.security.authorizer.AclAuthorizer", "kafka.security.auth.SimpleAclAuthorizer"}

// modernized returns an entry as today's Kafka would be given it.
func (e Entry) modernized() Entry {
	switch {
	case e.Name == AuthorizerClass.Name() && slices.Contains(olderAuthorizers, e.Value):
		e.Value = StandardAuthorizer
	case e.Name == "delegation.token.master.key":
		e.Name = TokenSecretKey.Name()
	}
	return e
}

// adoptOlderAddresses makes listeners of host.name, port and their advertised forms.
func (v *Values) adoptOlderAddresses() {
	adopt := func(setting *Setting[[]string], host, port Entry, defaultHost, defaultPort string) {
		given, isSet := v.static[setting.Name()]
		if host.Value+port.Value == "" || isSet && given.Origin != imageDefault {
			return
		}
		if isSet { // the image listens on every interface
			defaultHost = ""
		}
		address := plaintext + "://" + net.JoinHostPort(cmp.Or(host.Value, defaultHost), cmp.Or(port.Value, defaultPort))
		v.static[setting.Name()] = Entry{setting.Name(), address, cmp.Or(host.Origin, port.Origin)}
		v.parsed[setting.def.index] = []string{address}
	}
	port := v.static[portNumber.Name()]
	adopt(Listeners, v.static[hostName.Name()], port, "localhost", "9092")
	adopt(AdvertisedListeners, v.static[advertisedHostName.Name()], v.static[advertisedPort.Name()],
		"", cmp.Or(port.Value, "9092"))
}

// CheckIsAlone refuses a broker that expects to meet others through ZooKeeper. Each would
// otherwise found a cluster of its own and report ready. The others are not named in its
// settings, so it goes by their signs: replicas, or an id that is not the first of a series.
func (v *Values) CheckIsAlone() error {
	zooKeeper := v.static[zooKeeperConnect]
	if zooKeeper.Value == "" || v.MayHavePeers() || v.IsSet(quorumBootstrapServers.Name()) {
		return nil
	}
	var sign string
	if v.NodeID()%100 > 1 {
		sign = fmt.Sprintf("the broker id %d", v.NodeID())
	}
	for _, name := range []string{
		"default.replication.factor", "offsets.topic.replication.factor", "transaction.state.log.replication.factor",
	} {
		if v.IsSet(name) && as[int64](v.parsed[brokerSettings.byName[name].index]) > 1 {
			sign = v.cite(name)
		}
	}
	if sign == "" {
		return nil
	}
	return fmt.Errorf("%s (%s) and %s describe one of several brokers, which cannot meet through ZooKeeper here; "+
		"give each a listener CONTROLLER://:PORT, with its protocol in %s, and the same %s=ID@HOST:PORT,...; "+
		"or remove %[1]s to run this one alone",
		zooKeeperConnect, zooKeeper.Origin, sign, listenerProtocols.Name(), QuorumVoters.Name())
}
