package main

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/sasl/scram"

	"github.com/klamm-io/klamm/compat-tests/ports"
	"github.com/klamm-io/klamm/compat-tests/reference"
)

type brokerKind string

const (
	klamm brokerKind = "klamm"
	kafka brokerKind = "kafka"

	setUpTimeout = 3 * time.Minute
	pollInterval = 50 * time.Millisecond
)

// node has two listeners for clients: PLAINTEXT, which the brokers use too, and SECOND.
type node struct {
	addr, secondAddr, controllerAddr string
	settings                         map[string]string
}

// freeNodes returns nodes on free ports, each with its own copy of the settings.
func freeNodes(count int, settings map[string]string) ([]node, error) {
	nodes := make([]node, count)
	for i := range nodes {
		n := &nodes[i]
		n.settings = maps.Clone(settings)
		for _, addr := range []*string{&n.addr, &n.secondAddr, &n.controllerAddr} {
			var err error
			if *addr, err = ports.FreeAddr(); err != nil {
				return nil, err
			}
		}
	}
	return nodes, nil
}

// properties returns all that the node with this index is told but its directory. Both brokers get the same.
func properties(nodes []node, index int) map[string]string {
	var voters []string
	for i, n := range nodes {
		voters = append(voters, fmt.Sprintf("%d@%s", i+1, n.controllerAddr))
	}
	n := nodes[index]
	settings := map[string]string{
		"process.roles":                  "broker,controller",
		"node.id":                        strconv.Itoa(index + 1),
		"listeners":                      "PLAINTEXT://" + n.addr + ",SECOND://" + n.secondAddr + ",CONTROLLER://" + n.controllerAddr,
		"listener.security.protocol.map": "PLAINTEXT:PLAINTEXT,SECOND:PLAINTEXT,CONTROLLER:PLAINTEXT",
		"controller.listener.names":      "CONTROLLER",
		"controller.quorum.voters":       strings.Join(voters, ","),
	}
	maps.Copy(settings, n.settings)
	return settings
}

// saslSettings make the second listener ask for a login.
func saslSettings() map[string]string {
	const scramModule = "org.apache.kafka.common.security.scram.ScramLoginModule required;"
	return map[string]string{
		"listener.security.protocol.map":                      "PLAINTEXT:PLAINTEXT,SECOND:SASL_PLAINTEXT,CONTROLLER:PLAINTEXT",
		"sasl.enabled.mechanisms":                             "SCRAM-SHA-256,SCRAM-SHA-512",
		"listener.name.second.scram-sha-256.sasl.jaas.config": scramModule,
		"listener.name.second.scram-sha-512.sasl.jaas.config": scramModule,
	}
}

// startCluster returns once every node lists all the brokers.
func (j *job) startCluster(ctx context.Context, nodes []node) error {
	if j.Options.Broker == kafka {
		return j.startKafka(ctx, nodes)
	}
	for i := range nodes {
		args := []string{"serve", "--http", "off", "--data-dir", filepath.Join(j.Options.WorkDir, fmt.Sprint(j.Suite, "-data-", i+1))}
		for name, value := range properties(nodes, i) {
			args = append(args, "--override", name+"="+value)
		}
		cmd := exec.Command(j.Options.program("klamm"), args...)
		cmd.Env = []string{} // KAFKA_ variables would be settings.
		if err := j.launch(fmt.Sprint("node-", i+1), cmd); err != nil {
			return err
		}
	}
	for _, n := range nodes {
		if err := await(ctx, func() error { return listsBrokers(ctx, len(nodes), kgo.SeedBrokers(n.addr)) }); err != nil {
			return err
		}
	}
	return nil
}

func (j *job) startKafka(ctx context.Context, nodes []node) error {
	opts := reference.Options{Nodes: len(nodes)}
	for i, n := range nodes {
		opts.PerNode = append(opts.PerNode, reference.NodeOptions{Addr: n.addr, Settings: properties(nodes, i)})
	}
	cluster, err := reference.Start(ctx, opts)
	if err != nil {
		return err
	}
	j.stops = append(j.stops, func() (err error) {
		for _, n := range cluster.Nodes {
			err = errors.Join(err, os.WriteFile(j.logPath(fmt.Sprint("node-", n.ID)), []byte(n.Output()), 0o644))
		}
		return errors.Join(err, cluster.Close())
	})
	return nil
}

func listsBrokers(ctx context.Context, count int, opts ...kgo.Opt) error {
	admin, err := kadm.NewOptClient(append(opts, kgo.RequestRetries(0))...)
	if err != nil {
		return err
	}
	defer admin.Close()
	brokers, err := admin.ListBrokers(ctx)
	if err == nil && len(brokers) < count {
		err = fmt.Errorf("%d brokers of %d are listed", len(brokers), count)
	}
	return err
}

// addUser stores a SCRAM user, and returns once every node lets it in.
func addUser(ctx context.Context, nodes []node, name, password string, mechanism kadm.ScramMechanism) error {
	admin, err := kadm.NewOptClient(kgo.SeedBrokers(nodes[0].addr))
	if err != nil {
		return err
	}
	defer admin.Close()
	user := kadm.UpsertSCRAM{User: name, Password: password, Mechanism: mechanism, Iterations: 4096}
	err = await(ctx, func() error {
		altered, err := admin.AlterUserSCRAMs(ctx, nil, []kadm.UpsertSCRAM{user})
		return errors.Join(err, altered.Error())
	})
	login := scram.Auth{User: name, Pass: password}.AsSha256Mechanism()
	if mechanism == kadm.ScramSha512 {
		login = scram.Auth{User: name, Pass: password}.AsSha512Mechanism()
	}
	for _, n := range nodes {
		if err == nil {
			err = await(ctx, func() error { return listsBrokers(ctx, len(nodes), kgo.SeedBrokers(n.secondAddr), kgo.SASL(login)) })
		}
	}
	return err
}

// await repeats a step of the set-up until it succeeds.
func await(ctx context.Context, step func() error) error {
	ctx, cancel := context.WithTimeout(ctx, setUpTimeout)
	defer cancel()
	for {
		err := step()
		if err == nil {
			return nil
		}
		select {
		case <-ctx.Done():
			return fmt.Errorf("setting up: %w", errors.Join(ctx.Err(), err))
		case <-time.After(pollInterval):
		}
	}
}
