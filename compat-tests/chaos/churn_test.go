package chaos

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/kversion"
)

const (
	// Cycles start at a fixed rate, since the state that awaits expiry is in
	// proportion to it. On a busy machine more of them overlap.
	churnInterval  = 500 * time.Millisecond
	maxOverlap     = 40
	churnRecords   = 20
	churnIdleConns = 5
	// steadyTopic outlives the churn, and so collects the state of all its producers.
	steadyTopic = "steady"
)

// churn makes and abandons topics, groups, transactional ids and connections,
// and never uses a name twice. A cycle's number decides what it does, so that
// every stretch of a run has the same mix.
type churn struct {
	cluster                *Cluster
	control                *kgo.Client
	admin                  *kadm.Client
	started, cycles, dials atomic.Int64
}

// run returns when ctx ends, or at the first error.
func (c *churn) run(ctx context.Context) error {
	ctx, fail := context.WithCancelCause(ctx)
	defer fail(nil)
	var tasks sync.WaitGroup
	ticks := time.Tick(churnInterval)
	for range maxOverlap {
		tasks.Go(func() {
			for {
				select {
				case <-ticks:
				case <-ctx.Done():
					return
				}
				number := c.started.Add(1)
				if err := c.cycle(ctx, number); err != nil {
					fail(fmt.Errorf("cycle %d: %w", number, err))
				}
			}
		})
	}
	tasks.Wait()
	if cause := context.Cause(ctx); !errors.Is(cause, ctx.Err()) {
		return cause
	}
	return nil
}

func (c *churn) cycle(ctx context.Context, number int64) error {
	ctx, cancel := context.WithTimeoutCause(ctx, 2*Patience, errors.New("it took too long"))
	defer cancel()
	name := fmt.Sprint("churn", number, "-", rand.Uint32()) // so that its coordinator does not follow from its kind
	if _, err := c.admin.CreateTopic(ctx, 2, 3, nil, name); err != nil {
		return fmt.Errorf("creating a topic: %w", err)
	}
	if err := c.write(ctx, name, number); err != nil {
		return fmt.Errorf("writing: %w", err)
	}
	if err := c.read(ctx, name, number); err != nil {
		return fmt.Errorf("reading: %w", err)
	}
	if _, err := c.admin.DeleteTopic(ctx, name); err != nil {
		return fmt.Errorf("deleting a topic: %w", err)
	}
	c.cycles.Add(1)
	return c.dropConnections(ctx)
}

// connect returns a client, and a way to make it vanish without a word.
func (c *churn) connect(ctx context.Context, options ...kgo.Opt) (*kgo.Client, context.CancelFunc, error) {
	ctx, crash := context.WithCancel(ctx)
	client, err := c.cluster.newClient(c.cluster.Addrs(), append(options,
		kgo.WithContext(ctx), kgo.WithHooks(c), kgo.UnknownTopicRetries(-1), kgo.FetchMaxWait(250*time.Millisecond))...)
	return client, crash, err
}

func (c *churn) OnBrokerConnect(kgo.BrokerMetadata, time.Duration, net.Conn, error) { c.dials.Add(1) }

// write commits a transaction, and sometimes leaves another to time out.
func (c *churn) write(ctx context.Context, name string, number int64) error {
	options := []kgo.Opt{kgo.TransactionalID(name), kgo.TransactionTimeout(Patience / 2), kgo.ProducerLinger(0)}
	if number%2 == 0 {
		options = append(options, kgo.MaxVersions(kversion.V3_7_0()))
	}
	client, crash, err := c.connect(ctx, options...)
	defer crash()
	if err != nil {
		return err
	}
	defer client.Close()
	var records []*kgo.Record
	for i := range churnRecords {
		records = append(records, &kgo.Record{Topic: name, Key: fmt.Append(nil, i)}, &kgo.Record{Topic: steadyTopic, Value: make([]byte, 500)})
	}
	err = errors.Join(client.BeginTransaction(), client.ProduceSync(ctx, records...).FirstErr(), client.EndTransaction(ctx, kgo.TryCommit))
	if err != nil || number%5 != 0 {
		return err
	}
	return errors.Join(client.BeginTransaction(), client.ProduceSync(ctx, &kgo.Record{Topic: steadyTopic}, &kgo.Record{Topic: name}).FirstErr())
}

// read takes every committed record in a new group. A share group is deleted,
// since it would never expire. The others are left to, some with a dead member.
func (c *churn) read(ctx context.Context, name string, number int64) error {
	if number%3 == 0 {
		return c.readShared(ctx, name)
	}
	options := []kgo.Opt{
		kgo.ConsumerGroup(name), kgo.ConsumeTopics(name), kgo.FetchIsolationLevel(kgo.ReadCommitted()), kgo.DisableAutoCommit(), kgo.SessionTimeout(20 * time.Second),
	}
	if number%3 == 1 {
		options = append(options, kgo.ServerSideBalancer())
	}
	client, crash, err := c.connect(ctx, options...)
	defer crash()
	if err != nil {
		return err
	}
	defer client.Close()
	if err := pollAll(ctx, client); err != nil {
		return err
	}
	// An offset in the steady topic is one that only expiry removes.
	offsets := map[string]map[int32]kgo.EpochOffset{name: {0: {Epoch: -1, Offset: 1}}, steadyTopic: {0: {Epoch: -1}}}
	client.CommitOffsetsSync(ctx, offsets, func(_ *kgo.Client, _ *kmsg.OffsetCommitRequest, _ *kmsg.OffsetCommitResponse, failed error) {
		err = failed
	})
	if number%4 == 0 {
		crash()
	}
	return err
}

func pollAll(ctx context.Context, client *kgo.Client) error {
	seen := map[string]bool{}
	for len(seen) < churnRecords {
		for record := range client.PollFetches(ctx).RecordsAll() {
			if record.Key == nil {
				return errors.New("a record of an open transaction was delivered")
			}
			seen[string(record.Key)] = true
		}
		if ctx.Err() != nil {
			return fmt.Errorf("after %d records: %w", len(seen), context.Cause(ctx))
		}
	}
	return nil
}

func (c *churn) readShared(ctx context.Context, name string) error {
	if err := c.configureShareGroup(ctx, name, kmsg.IncrementalAlterConfigOpSet); err != nil {
		return err
	}
	client, crash, err := c.connect(ctx, kgo.ShareGroup(name), kgo.ConsumeTopics(name))
	defer crash()
	if err != nil {
		return err
	}
	err = pollAll(ctx, client)
	client.Close()
	if err != nil {
		return err
	}
	for { // its member may be gone only when its session ends
		if _, err = c.admin.DeleteGroup(ctx, name); !errors.Is(err, kerr.NonEmptyGroup) {
			break
		}
		time.Sleep(retryBackoff)
	}
	return errors.Join(err, c.configureShareGroup(ctx, name, kmsg.IncrementalAlterConfigOpDelete))
}

// configureShareGroup asks every node, since each has the settings once it has answered.
func (c *churn) configureShareGroup(ctx context.Context, name string, op kmsg.IncrementalAlterConfigOp) error {
	req := kmsg.NewPtrIncrementalAlterConfigsRequest()
	req.Resources = []kmsg.IncrementalAlterConfigsRequestResource{{
		ResourceType: kmsg.ConfigResourceTypeGroupConfig, ResourceName: name,
		Configs: []kmsg.IncrementalAlterConfigsRequestResourceConfig{
			{Name: "share.auto.offset.reset", Op: op, Value: new("earliest")}, {Name: "share.isolation.level", Op: op, Value: new("read_committed")},
		},
	}}
	for _, n := range c.cluster.Nodes {
		resp, err := req.RequestWith(ctx, c.control.Broker(int(n.ID)))
		if err == nil {
			err = kerr.ErrorForCode(resp.Resources[0].ErrorCode)
		}
		if err != nil {
			return fmt.Errorf("configuring a group through node %d: %w", n.ID, err)
		}
	}
	return nil
}

// dropConnections hangs up before, or in the middle of, a first request.
func (c *churn) dropConnections(ctx context.Context) error {
	start := []byte{0, 0, 1, 0, 0, 3, 0, 1} // of a Metadata request of 256 bytes
	for i := range churnIdleConns {
		conn, err := c.cluster.Dial(ctx, "tcp", c.cluster.Nodes[i%len(c.cluster.Nodes)].Addr)
		if err != nil {
			return err
		}
		c.dials.Add(1)
		_, err = conn.Write(start[:2*i])
		if err := errors.Join(err, conn.Close()); err != nil {
			return err
		}
	}
	return nil
}
