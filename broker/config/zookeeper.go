package config

import (
	"cmp"
	"net"
	"slices"
)

// This file reads the settings of the Kafka releases that ran with ZooKeeper.

var (
	zooKeeperConnect = define(areaQuorum, stringType, "zookeeper.connect", "",
		"Used if no controllers are named. Brokers meet in this ZooKeeper at their first start, to choose controllers "+
			"among themselves. Nothing else is kept there.", hidden)
	hostName = define(areaNetwork, stringType, "host.name", "",
		"The older way to give the host of a PLAINTEXT listener, used if listeners is unset.", hidden)
	portNumber = define(areaNetwork, intType, "port", "",
		"The older way to give its port.", hidden, between(0, 65535))
	advertisedHostName = define(areaNetwork, stringType, "advertised.host.name", "",
		"The older way to give its advertised host, used if advertised.listeners is unset.", hidden)
	advertisedPort = define(areaNetwork, intType, "advertised.port", "",
		"The older way to give its advertised port.", hidden, between(0, 65535))
)

// ZooKeeper returns zookeeper.connect.
func (v *Values) ZooKeeper() string { return zooKeeperConnect.Get(v) }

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
