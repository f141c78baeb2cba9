package chaos

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

const (
	metadataMinAge = 50 * time.Millisecond
	retryBackoff   = 20 * time.Millisecond
	askTimeout     = 2 * time.Second
)

// Client returns a client that ends with the test. It notices a new leader
// quickly, so that a pause in its work is the cluster's and not its own.
func (c *Cluster) Client(options ...kgo.Opt) *kgo.Client {
	c.t.Helper()
	client, err := c.newClient(c.Addrs(), options...)
	require.NoError(c.t, err)
	c.t.Cleanup(client.Close)
	return client
}

func (c *Cluster) newClient(addrs []string, options ...kgo.Opt) (*kgo.Client, error) {
	return kgo.NewClient(append([]kgo.Opt{
		kgo.SeedBrokers(addrs...),
		kgo.Dialer(c.Dial),
		kgo.MetadataMinAge(metadataMinAge),
		kgo.RetryBackoffFn(func(int) time.Duration { return retryBackoff }),
	}, options...)...)
}

// Ask sends one request to this very node, with no retry.
func (n *Node) Ask(req kmsg.Request, options ...kgo.Opt) (kmsg.Response, error) {
	client, err := n.cluster.newClient([]string{n.Addr}, options...)
	if err != nil {
		return nil, err
	}
	defer client.Close()
	ctx, cancel := context.WithTimeout(context.Background(), askTimeout+requestTimeout(req))
	defer cancel()
	return client.SeedBrokers()[0].Request(ctx, req)
}

func requestTimeout(req kmsg.Request) time.Duration {
	if timed, ok := req.(kmsg.TimeoutRequest); ok {
		return time.Duration(timed.Timeout()) * time.Millisecond
	}
	return 0
}

// Topic returns a topic as this node sees it.
func (n *Node) Topic(name string) (kmsg.MetadataResponseTopic, error) {
	req := kmsg.NewPtrMetadataRequest()
	req.Topics = []kmsg.MetadataRequestTopic{{Topic: &name}}
	resp, err := n.Ask(req)
	if err != nil {
		return kmsg.MetadataResponseTopic{}, err
	}
	topic := resp.(*kmsg.MetadataResponse).Topics[0]
	return topic, kerr.ErrorForCode(topic.ErrorCode)
}

func (c *Cluster) running() (nodes []*Node) {
	for _, n := range c.Nodes {
		if n.process != nil {
			nodes = append(nodes, n)
		}
	}
	return nodes
}

// CreateTopic makes a topic and waits until all its replicas are in sync.
// Settings come in pairs of name and value.
func (c *Cluster) CreateTopic(name string, partitions int32, replicas int16, settings ...string) {
	c.t.Helper()
	configs := map[string]*string{}
	for i := 0; i < len(settings); i += 2 {
		configs[settings[i]] = &settings[i+1]
	}
	ctx, cancel := context.WithTimeout(context.Background(), Patience)
	defer cancel()
	_, err := kadm.NewClient(c.Client()).CreateTopic(ctx, partitions, replicas, configs, name)
	require.NoError(c.t, err)
	c.AwaitISR(name, int(replicas))
}

// AwaitISR waits until the given nodes, or else all that run, see each
// partition of a topic with a leader and exactly size replicas in sync.
func (c *Cluster) AwaitISR(topic string, size int, witnesses ...*Node) {
	c.t.Helper()
	if len(witnesses) == 0 {
		witnesses = c.running()
	}
	for _, n := range witnesses {
		c.Await(fmt.Sprintf("node %d to see %d in-sync replicas of %s", n.ID, size, topic), func() error {
			seen, err := n.Topic(topic)
			for _, p := range seen.Partitions {
				if p.Leader < 0 || len(p.ISR) != size {
					return fmt.Errorf("partition %d has leader %d and ISR %v", p.Partition, p.Leader, p.ISR)
				}
			}
			return err
		})
	}
}

// Leader returns the node that leads a partition, as the first running node sees it.
func (c *Cluster) Leader(topic string, partition int32) (leader *Node) {
	c.t.Helper()
	c.Await("a leader", func() error {
		seen, err := c.running()[0].Topic(topic)
		for _, p := range seen.Partitions {
			if p.Partition == partition && p.Leader >= 0 {
				leader = c.Node(p.Leader)
				return nil
			}
		}
		return errors.Join(fmt.Errorf("partition %d of %s has none", partition, topic), err)
	})
	return leader
}

// Controller returns the active controller and its Raft term.
func (c *Cluster) Controller() (controller *Node, term int32) {
	c.t.Helper()
	c.Await("a controller", func() (err error) {
		controller, term, err = c.running()[0].controller()
		return err
	})
	return controller, term
}

func (n *Node) controller() (controller *Node, term int32, err error) {
	req := kmsg.NewPtrDescribeQuorumRequest()
	req.Topics = []kmsg.DescribeQuorumRequestTopic{{Topic: "__cluster_metadata", Partitions: []kmsg.DescribeQuorumRequestTopicPartition{{}}}}
	answer, err := n.Ask(req)
	if err != nil {
		return nil, 0, err
	}
	resp := answer.(*kmsg.DescribeQuorumResponse)
	if resp.ErrorCode != 0 {
		return nil, 0, kerr.ErrorForCode(resp.ErrorCode)
	}
	quorum := resp.Topics[0].Partitions[0]
	if quorum.LeaderID < 1 {
		return nil, 0, kerr.LeaderNotAvailable
	}
	return n.cluster.Node(quorum.LeaderID), quorum.LeaderEpoch, nil
}
