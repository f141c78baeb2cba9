package brokertest

import (
	"fmt"
	"math"
	"strconv"
	"time"

	"github.com/klamm-io/klamm/broker/auth"
	"github.com/klamm-io/klamm/broker/config"
	"github.com/klamm-io/klamm/broker/launch"
	"github.com/klamm-io/klamm/broker/node"
	"github.com/klamm-io/klamm/broker/tools/transfer"
	"github.com/klamm-io/klamm/protocol/network"
	"github.com/klamm-io/klamm/storage/vfs"
)

// Option changes what Start runs.
type Option func(*options)

type options struct {
	brokers       int
	topics        []topic
	topicSettings map[string]map[string]string
	settings      map[string]string
	users         []auth.User
	backup        string
	isInMemory    bool
}

type topic struct {
	name       string
	partitions int
}

// Brokers runs a cluster of so many brokers. The default is one.
func Brokers(count int) Option {
	return func(o *options) { o.brokers = count }
}

// Topic creates a topic before Start returns, and again at each Reset. It has a
// replica on every broker, up to three.
func Topic(name string, partitions int) Option {
	return func(o *options) { o.topics = append(o.topics, topic{name, partitions}) }
}

// TopicSetting gives a topic of [Topic] a setting, by its Kafka name.
func TopicSetting(topic, name, value string) Option {
	return func(o *options) {
		if o.topicSettings[topic] == nil {
			o.topicSettings[topic] = map[string]string{}
		}
		o.topicSettings[topic][name] = value
	}
}

// Restore starts from a file that klamm backup wrote, and so does each Reset: its topics with
// every offset, and its groups' offsets. The records never expire. ACLs and quotas are left out.
func Restore(path string) Option {
	return func(o *options) { o.backup = path }
}

// Setting gives every broker a setting, by its Kafka name.
func Setting(name, value string) Option {
	return func(o *options) { o.settings[name] = value }
}

// User adds a user, and so makes every client log in with SASL: PLAIN,
// SCRAM-SHA-256 or SCRAM-SHA-512.
func User(name, password string) Option {
	return func(o *options) { o.users = append(o.users, auth.User{Name: name, Password: password}) }
}

// InMemory gives the cluster a network and a disk in memory, so that it can run
// under the fake clock of [testing/synctest]. Clients connect with [Cluster.Dial].
func InMemory() Option {
	return func(o *options) { o.isInMemory = true }
}

// SlowTimers stretches the brokers' heartbeats, elections and replication polls from
// seconds to minutes and hours. Several brokers then pass days on a fake clock at
// little cost, but take hours of it to notice one that is isolated. It is for use
// with [InMemory].
func SlowTimers() Option {
	return func(o *options) {
		for name, timer := range map[string]time.Duration{
			config.BrokerHeartbeatInterval.Name(): 30 * time.Minute,
			config.BrokerSessionTimeout.Name():    2 * time.Hour,
			config.QuorumElectionTimeout.Name():   2 * time.Hour,
			config.ReplicaFetchWaitMax.Name():     30 * time.Minute,
			config.ReplicaLagTimeMax.Name():       2 * time.Hour,
			config.ReplicaSocketTimeout.Name():    2 * time.Hour,
			config.ConnectionsMaxIdle.Name():      4 * time.Hour,
		} {
			o.settings[name] = strconv.FormatInt(timer.Milliseconds(), 10)
		}
	}
}

const (
	maxTopicReplicas = 3
	// memoryHost is a name that never resolves, so a client that was not given
	// Dial cannot reach some other broker by mistake.
	memoryHost = "brokertest.invalid"
)

func launchOptions(with []Option) (launch.Options, error) {
	o := options{brokers: 1, settings: map[string]string{}, topicSettings: map[string]map[string]string{}}
	for _, apply := range with {
		apply(&o)
	}
	l := launch.Options{
		Brokers: o.brokers, Users: o.users, Settings: config.FromMap(o.settings, "brokertest.Setting"),
		Faults: new(true),
		Listen: "127.0.0.1:0", Ephemeral: true, Network: network.TCP{},
	}
	if o.isInMemory {
		l.Listen, l.Network = memoryHost+":9092", network.NewMemory().Host(memoryHost)
		l.Ephemeral, l.DataDir, l.FS = false, "data", vfs.NewMem()
		l.Settings = launch.WithoutSync(l.Settings, "brokertest")
	}
	if o.backup != "" {
		transfer.StartFrom(o.backup, &l)
	}
	if o.brokers < 1 {
		return l, fmt.Errorf("a cluster cannot have %d brokers", o.brokers)
	}
	for _, t := range o.topics {
		if t.partitions < 0 || t.partitions > math.MaxInt32 {
			return l, fmt.Errorf("the topic %q cannot have %d partitions", t.name, t.partitions)
		}
		l.Topics = append(l.Topics, node.Topic{
			Name: t.name, Partitions: int32(t.partitions), Replicas: int16(min(o.brokers, maxTopicReplicas)),
			Settings: o.topicSettings[t.name],
		})
		delete(o.topicSettings, t.name)
	}
	for name := range o.topicSettings {
		return l, fmt.Errorf("a TopicSetting names %q, but no Topic does", name)
	}
	return l, nil
}
