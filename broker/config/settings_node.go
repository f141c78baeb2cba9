package config

import "strings"

const (
	areaNode    = "Node"
	areaNetwork = "Listeners and requests"
	areaQuorum  = "Controller quorum"
)

// Identity and storage. Read the roles, id and directories through the methods of Values.
var (
	ProcessRoles = define(areaNode, listType, "process.roles", "broker,controller",
		"What the node does: a broker holds partitions and serves clients, a controller votes on metadata.",
		notEmpty, listOf("broker", "controller"))
	NodeID = define(areaNode, intType, "node.id", "1",
		"The node's number, unique in its cluster.", atLeast(0))
	brokerID = define(areaNode, intType, "broker.id", "-1",
		"The older name of node.id. If both are set they must agree.", atLeast(-1))
	ClusterID = define(areaNode, stringType, "cluster.id", "",
		"The id to found the cluster with, and to expect from then on. Random if unset. "+
			"Kafka takes it from its format step.",
		hidden, satisfying("up to 255 letters, digits and punctuation", func(id string) bool {
			return len(id) <= 255 && !strings.ContainsFunc(id, func(r rune) bool { return r <= ' ' || r > '~' })
		}))
	BrokerRack = define(areaNode, stringType, "broker.rack", "",
		"The broker's rack or zone. A partition's replicas are spread over racks.")
	LogDirs = define(areaNode, listType, "log.dirs", "",
		"The directories that hold the data, one for each disk. If unset, log.dir applies.",
		nullable, notEmpty, noBlankItems)
	logDir = define(areaNode, listType, "log.dir", "./klamm-data",
		"The data directory when log.dirs is unset.", notEmpty, noBlankItems)
	MetadataLogDir = define(areaNode, stringType, "metadata.log.dir", "",
		"The directory for the cluster's metadata. If unset, the data directory that has it, or the first.")
	ControlledShutdownEnable = define(areaNode, boolType, "controlled.shutdown.enable", "true",
		"Whether a stopping broker first hands the partitions that it leads to other replicas.")
)

// Listeners and requests. Read the listeners through the methods of Values.
var (
	Listeners = define(areaNetwork, listType, "listeners", "PLAINTEXT://localhost:9092",
		"Where to listen, as NAME://HOST:PORT. An empty host means every interface, and port 0 any free port.",
		notEmpty, noBlankItems)
	AdvertisedListeners = define(areaNetwork, listType, "advertised.listeners", "",
		"The address that clients are told for each listener, as NAME://HOST:PORT. "+
			"If unset, a client is given one that it can reach.",
		nullable, noBlankItems)
	publishedAddress = define(areaNetwork, stringType, "published.address", "",
		"In a container, the HOST or HOST:PORT that is told to clients which come through a published port, "+
			"for listeners with no advertised host. "+
			"The port is that of the first client listener. Klamm's images set localhost. Kafka has no such setting.",
		hidden, satisfying("HOST or HOST:PORT", func(address string) bool {
			_, _, ok := parsePublished(address)
			return ok
		}))
	listenerProtocols = define(areaNetwork, stringType, "listener.security.protocol.map",
		"SASL_SSL:SASL_SSL,PLAINTEXT:PLAINTEXT,SSL:SSL,SASL_PLAINTEXT:SASL_PLAINTEXT",
		"The security protocol of each listener, as NAME:PROTOCOL.")
	interBrokerListenerName = define(areaNetwork, stringType, "inter.broker.listener.name", "",
		"The listener on which brokers reach each other. "+
			"If unset, the one named by security.inter.broker.protocol, else the first.")
	interBrokerProtocol = define(areaNetwork, stringType, "security.inter.broker.protocol", plaintext,
		"Names the listener between brokers by its protocol, when inter.broker.listener.name is unset.",
		oneOf(securityProtocols...))
	SocketRequestMaxBytes = define(areaNetwork, intType, "socket.request.max.bytes", "104857600",
		"The largest request. A larger one closes its connection.", atLeast(1))
	QueuedMaxRequestBytes = define(areaNetwork, longType, "queued.max.request.bytes", "-1",
		"The memory for requests being served, over all connections. Reading pauses while it is used up. "+
			"At -1 Klamm chooses the bound.")
	ConnectionsMaxIdle = define(areaNetwork, longMillis, "connections.max.idle.ms", "600000",
		"How long a connection may be idle before it is closed. Negative means no limit.")
	FetchMaxBytes = define(areaNetwork, intType, "fetch.max.bytes", "57671680",
		"The most record bytes in one fetch reply, whatever the client asks for. The first batch is always sent whole.",
		atLeast(1024))
	FetchSessionCacheSlots = define(areaNetwork, intType, "max.incremental.fetch.session.cache.slots", "1000",
		"How many incremental fetch sessions the broker keeps.", atLeast(0))
	MaxRequestPartitionSizeLimit = define(areaNetwork, intType, "max.request.partition.size.limit", "2000",
		"The most partitions in one page of a DescribeTopicPartitions reply.", atLeast(1))
)

// The quorum and membership. Read the voters through Values.Voters.
var (
	controllerListenerNames = define(areaQuorum, listType, "controller.listener.names", "CONTROLLER",
		"The listeners that carry controller traffic rather than clients. Nodes use the first.", noBlankItems)
	QuorumVoters = define(areaQuorum, listType, "controller.quorum.voters", "",
		"The controllers, as ID@HOST:PORT, the same on every node. If unset, the node is a cluster of one. "+
			"Once a request has changed the voters, this only says where to look for them.",
		noBlankItems)
	quorumBootstrapServers = define(areaQuorum, listType, "controller.quorum.bootstrap.servers", "",
		"Used if controller.quorum.voters is unset, as HOST:PORT. "+
			"The node asks these controllers for the voters. A controller that finds only itself here founds a "+
			"cluster, and any other joins one without a vote.",
		noBlankItems)
	QuorumElectionTimeout = define(areaQuorum, intMillis, "controller.quorum.fetch.timeout.ms", "2000",
		"How long a controller waits to hear from a leader before it stands for election.", atLeast(1))
	BrokerHeartbeatInterval = define(areaQuorum, intMillis, "broker.heartbeat.interval.ms", "2000",
		"How often a broker reports to the controller.", atLeast(1))
	BrokerSessionTimeout = define(areaQuorum, intMillis, "broker.session.timeout.ms", "9000",
		"How long a broker may be silent before its partitions get other leaders.",
		atLeast(1), notBelow(BrokerHeartbeatInterval))
	InitialRegistrationTimeout = define(areaQuorum, intMillis, "initial.broker.registration.timeout.ms", "60000",
		"How long a starting broker waits to join its cluster before it gives up.", atLeast(1))
)
