// Package brokertest starts Klamm clusters for Go tests: on free ports, gone when
// the test ends, and safe to use from parallel tests.
//
//	c := brokertest.Start(t, brokertest.Topic("orders", 6))
//	client, err := kgo.NewClient(kgo.SeedBrokers(c.Addrs()...))
package brokertest

import (
	"testing"

	"github.com/klamm-io/klamm/broker"
)

// Option changes what Start runs.
type Option func(*options)

type options struct{ broker.Config }

// Brokers runs a cluster of so many brokers, with node ids from 1. The default is one.
func Brokers(count int) Option {
	return func(o *options) { o.Brokers = count }
}

// Topic creates a topic before Start returns. It has a replica on every broker,
// up to three.
func Topic(name string, partitions int) Option {
	return func(o *options) { o.Topics = append(o.Topics, broker.Topic{Name: name, Partitions: partitions}) }
}

// Setting gives every broker a setting, by its Kafka name.
func Setting(name, value string) Option {
	return func(o *options) { o.Settings[name] = value }
}

// Cluster is the brokers of one test.
type Cluster struct {
	broker *broker.Broker
}

const maxTopicReplicas = 3

// Start returns a cluster that is ready for clients, or fails the test. The
// brokers' log goes to the test's output.
func Start(t testing.TB, with ...Option) *Cluster {
	t.Helper()
	o := options{broker.Config{Listen: "127.0.0.1:0", Ephemeral: true, Brokers: 1, Settings: map[string]string{}, Log: t.Output()}}
	for _, apply := range with {
		apply(&o)
	}
	for i := range o.Topics {
		o.Topics[i].Replicas = min(o.Brokers, maxTopicReplicas)
	}
	b, err := broker.Start(t.Context(), o.Config)
	if err != nil {
		t.Fatalf("start Klamm: %v", err)
	}
	t.Cleanup(func() {
		if err := b.Close(); err != nil {
			t.Errorf("stop Klamm: %v", err)
		}
	})
	return &Cluster{broker: b}
}

// Addrs returns the HOST:PORT of each broker, in order of node id.
func (c *Cluster) Addrs() []string { return c.broker.Addrs() }
