package client

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/klamm-io/klamm/broker/config"
	"github.com/klamm-io/klamm/broker/zookeeper"
)

// With --zookeeper, Kafka's older scripts changed the cluster without a broker. Here they have to find one.

// zooKeeper returns the value of --zookeeper.
func (s *session) zooKeeper() string { return s.cmd.Flags().Lookup("zookeeper").Value.String() }

// zooKeeperAccess protects what a script writes if it has a login, as Kafka's do.
func (s *session) zooKeeperAccess() (config.ZooKeeperAccess, error) {
	login, err := config.NewEnvironment(os.Environ()).ZooKeeperLogin()
	return config.ZooKeeperAccess{Address: s.zooKeeper(), Login: login, SetsACL: login.Name != ""}, err
}

// followZooKeeper takes the brokers that have come to the ZooKeeper, unless others are given.
func (s *session) followZooKeeper(patience time.Duration) error {
	if s.zooKeeper() == "" || s.connection.bootstrap != "" {
		return nil
	}
	if own := brokerOf(s.zooKeeper()); own != nil {
		s.connection.actAsNode(own)
		return nil
	}
	ctx, cancel := context.WithTimeout(s.ctx, patience)
	defer cancel()
	at, err := s.zooKeeperAccess()
	if err != nil {
		return err
	}
	brokers, err := zookeeper.FindBrokers(ctx, at)
	if err == nil && len(brokers) == 0 {
		err = errors.New("its brokers have no plaintext listener")
	}
	if err != nil {
		return fmt.Errorf("--zookeeper: %w; give --bootstrap-server, with any login in --command-config", err)
	}
	s.connection.bootstrap = strings.Join(brokers, ",")
	return nil
}

// brokerOf returns the settings of the broker in this container, if there is one and it has the ZooKeeper.
func brokerOf(zooKeeper string) *config.Values {
	env := config.NewEnvironment(os.Environ())
	entries, _ := config.Sources{Environment: env}.Gather() // none if they are bad
	settings, _, err := config.Load(entries)
	if err != nil || settings.ZooKeeper() != zooKeeper {
		return nil
	}
	// A container for init commands is often given zookeeper.connect alone, which its image demanded.
	if len(settings.AdvertisedListeners()) == 0 && env["KAFKA_LISTENERS"] == "" && !env.IsBitnamis() {
		return nil
	}
	return settings
}

// actAsNode connects as that broker does to its peers, with secrets that this container has anyway.
func (c *connection) actAsNode(settings *config.Values) {
	isLink := func(l config.Listener) bool { return l.Name == settings.InterBrokerListener() }
	at := slices.IndexFunc(settings.Listeners(), isLink)
	if at < 0 {
		return
	}
	link := settings.Listeners()[at]
	link.Host = cmp.Or(link.Host, "localhost")
	own := settings.ForListener(link.Name)
	mechanism := cmp.Or(config.InterBrokerMechanism.Get(settings), "PLAIN")
	module, _ := settings.JAAS(link.Name, mechanism)
	c.bootstrap, c.file = link.Address(), clientProperties{
		"security.protocol": link.Protocol, "sasl.mechanism": mechanism, "sasl.jaas.config": module,
		config.EndpointIdentification.Name(): "", // its certificate need not name the address that it binds
	}
	for _, store := range []*config.Setting[string]{
		config.KeyStoreLocation, config.KeyStorePassword, config.KeyPassword, config.KeyStoreKey, config.KeyStoreChain,
		config.TrustStoreLocation, config.TrustStorePassword, config.TrustStoreCertificates,
	} {
		c.file[store.Name()] = store.Get(own)
	}
}
