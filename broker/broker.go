// Package broker runs Klamm, a Kafka-compatible broker, inside a Go program. It
// is the same server that the klamm command runs. Tests will find package
// brokertest more convenient.
package broker

import (
	"context"
	"fmt"
	"io"
	"maps"
	"math"
	"os"
	"slices"

	"go.uber.org/zap"

	"github.com/klamm-io/klamm/broker/auth"
	"github.com/klamm-io/klamm/broker/config"
	"github.com/klamm-io/klamm/broker/launch"
	"github.com/klamm-io/klamm/broker/logging"
	"github.com/klamm-io/klamm/broker/node"
)

// Config says what to run. The zero value is one broker on localhost:9092 that
// keeps its data in ./klamm-data. Name the fields that you set: more may come.
type Config struct {
	// Listen is the HOST:PORT for clients. Port 0 picks a free one.
	Listen string
	// DataDir is where the data is kept.
	DataDir string
	// Ephemeral keeps nothing after Close. It excludes DataDir.
	Ephemeral bool
	// Brokers runs a whole cluster, on consecutive ports with node ids from 1.
	Brokers int
	// Topics are created, unless they exist, before Start returns.
	Topics []Topic
	// Settings are broker settings by their Kafka names. The fields above beat them.
	Settings map[string]string
	// Users maps names to passwords. With any, every client must log in with SASL.
	Users map[string]string
	// Log receives warnings and errors, one to a line. Nil means standard error.
	Log io.Writer
}

// Topic is a topic to create. A count of zero means the broker's default.
type Topic struct {
	Name       string
	Partitions int
	Replicas   int
	// Settings are topic settings by their Kafka names.
	Settings map[string]string
}

// Broker is a running broker or cluster.
type Broker struct {
	cluster *launch.Cluster
}

// Start returns once clients can connect. ctx bounds only the start; the broker
// runs until Close.
func Start(ctx context.Context, c Config) (*Broker, error) {
	if c.Log == nil {
		c.Log = os.Stderr
	}
	options := launch.Options{
		Settings:  config.FromMap(c.Settings, "Config.Settings"),
		Listen:    c.Listen,
		DataDir:   c.DataDir,
		Ephemeral: c.Ephemeral,
		Brokers:   c.Brokers,
		Faults:    new(false), // nothing here could ask for one
		Logger:    logging.New(c.Log, logging.Text, zap.WarnLevel),
	}
	for _, name := range slices.Sorted(maps.Keys(c.Users)) {
		options.Users = append(options.Users, auth.User{Name: name, Password: c.Users[name]})
	}
	for _, t := range c.Topics {
		if t.Partitions < 0 || t.Partitions > math.MaxInt32 || t.Replicas < 0 || t.Replicas > math.MaxInt16 {
			return nil, fmt.Errorf("the topic %q cannot have %d partitions and %d replicas",
				t.Name, t.Partitions, t.Replicas)
		}
		options.Topics = append(options.Topics, node.Topic{
			Name: t.Name, Partitions: int32(t.Partitions), Replicas: int16(t.Replicas), Settings: t.Settings,
		})
	}
	cluster, err := launch.Start(ctx, options)
	if err != nil {
		return nil, err
	}
	return &Broker{cluster: cluster}, nil
}

// Addrs returns the HOST:PORT of each broker, to give a client as its bootstrap servers.
func (b *Broker) Addrs() []string { return b.cluster.Addresses() }

// Failed delivers the reason if the broker can no longer run, such as the loss of
// the disk that holds its metadata. Close it then. The channel is never closed.
func (b *Broker) Failed() <-chan error { return b.cluster.Failed() }

// Close stops serving, syncs the data, and returns when every goroutine has
// ended. It may be called more than once.
func (b *Broker) Close() error {
	b.cluster.HandOver(context.Background())
	return b.cluster.Close()
}
