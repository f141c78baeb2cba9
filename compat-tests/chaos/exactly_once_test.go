package chaos

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"net"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/kversion"

	"github.com/klamm-io/klamm/coordinator"
	"github.com/klamm-io/klamm/protocol"
)

const (
	pipelineInput      = "input"
	pipelineOutput     = "output"
	pipelineGroup      = "pipeline"
	pipelinePartitions = 3
)

// TestExactlyOnce copies one topic to another through two transactional workers,
// while each party to their transactions is killed in turn.
func TestExactlyOnce(t *testing.T) {
	for name, versions := range map[string]*kversion.Versions{"older": kversion.V3_7_0(), "v2": kversion.Stable()} {
		t.Run(name, func(t *testing.T) {
			c := Start(t, Options{Nodes: 3, Settings: map[string]string{
				"offsets.topic.num.partitions": strconv.Itoa(pipelinePartitions), "transaction.state.log.num.partitions": strconv.Itoa(pipelinePartitions),
				"min.insync.replicas": "2",
			}})
			c.CreateTopic(pipelineInput, pipelinePartitions, 3)
			c.CreateTopic(pipelineOutput, pipelinePartitions, 3)
			load := c.StartLoad(pipelineInput, pipelinePartitions)
			output := startAudit(t, c)
			p := startPipeline(t, c, versions)
			p.awaitCommits()

			for round := range *kills {
				victim := p.workers[round%len(p.workers)]
				for _, targets := range []func() []*Node{
					func() []*Node { return coordinatorOf(c, protocol.TransactionStateTopic, victim.id) },
					func() []*Node { return []*Node{c.Leader(pipelineOutput, int32(round%pipelinePartitions))} },
					func() []*Node { return coordinatorOf(c, protocol.OffsetsTopic, pipelineGroup) },
					func() []*Node { return c.Nodes },
				} {
					p.killAndRecover(targets()...)
					victim.crash()
					p.awaitCommits()
				}
			}

			load.Finish()
			output.awaitAll(load)
			p.stop()
			requireNothingHangs(t, c)
			output.finish(load)
			require.Equal(t, name == "older", p.addedPartitions.Load(), "whether the clients added partitions themselves")
			t.Logf("%d records; %d commits, %d aborts, %d starts of a worker", output.total(), p.commits.Load(), p.aborts.Load(), p.starts.Load())
		})
	}
}

func coordinatorOf(c *Cluster, topic, key string) []*Node {
	return []*Node{c.Leader(topic, coordinator.PartitionFor(key, pipelinePartitions))}
}

type pipeline struct {
	cluster *Cluster
	workers []*worker
	stop    func()

	commits, aborts, starts atomic.Int64
	addedPartitions         atomic.Bool
}

func startPipeline(t *testing.T, c *Cluster, versions *kversion.Versions) *pipeline {
	ctx, cancel := context.WithCancel(t.Context())
	var running sync.WaitGroup
	p := &pipeline{cluster: c, stop: func() { cancel(); running.Wait() }}
	t.Cleanup(p.stop)
	for _, id := range []string{"worker-1", "worker-2"} {
		w := &worker{pipeline: p, id: id, versions: versions}
		p.workers = append(p.workers, w)
		running.Go(func() {
			for ctx.Err() == nil {
				if err := w.live(ctx); ctx.Err() == nil && !errors.Is(err, context.Canceled) {
					t.Logf("%s starts again after: %v", id, err)
				}
			}
		})
	}
	return p
}

// OnBrokerWrite shows which protocol is in use.
func (p *pipeline) OnBrokerWrite(_ kgo.BrokerMetadata, key int16, _ int, _, _ time.Duration, _ error) {
	if key == kmsg.AddPartitionsToTxn.Int16() {
		p.addedPartitions.Store(true)
	}
}

// awaitCommits waits until every worker has committed again.
func (p *pipeline) awaitCommits() {
	for _, w := range p.workers {
		want := w.commits.Load() + 3
		p.cluster.Await(w.id+" commits", func() error {
			if w.commits.Load() < want {
				return errors.New("too few commits")
			}
			return nil
		})
	}
}

func (p *pipeline) killAndRecover(nodes ...*Node) {
	c := p.cluster
	c.Kill(nodes...)
	if len(nodes) < len(c.Nodes) {
		p.awaitCommits()
	}
	c.Start(nodes...)
	for _, topic := range []string{pipelineInput, pipelineOutput, protocol.OffsetsTopic, protocol.TransactionStateTopic} {
		c.AwaitISR(topic, len(c.Nodes))
	}
	p.awaitCommits()
}

// worker is one instance of the application, which starts again whenever it dies.
type worker struct {
	*pipeline
	id       string
	versions *kversion.Versions
	commits  atomic.Int64
	die      atomic.Pointer[context.CancelFunc]
}

// crash is what kill -9 looks like to the brokers: the worker's connections close
// wherever it is, and it says nothing more.
func (w *worker) crash() { (*w.die.Load())() }

func (w *worker) live(ctx context.Context) error {
	life, die := context.WithCancel(ctx)
	w.die.Store(&die)
	w.starts.Add(1)
	dial := func(_ context.Context, network, address string) (net.Conn, error) {
		conn, err := new(net.Dialer).DialContext(life, network, address)
		if err == nil {
			context.AfterFunc(life, func() { conn.Close() })
		}
		return conn, err
	}
	session, err := kgo.NewGroupTransactSession(
		kgo.SeedBrokers(w.cluster.Addrs()...), kgo.MaxVersions(w.versions), kgo.Dialer(dial), kgo.WithContext(life), kgo.WithHooks(w.pipeline),
		kgo.MetadataMinAge(metadataMinAge), kgo.RetryBackoffFn(func(int) time.Duration { return retryBackoff }),
		kgo.TransactionalID(w.id), kgo.TransactionTimeout(5*time.Second), kgo.RecordPartitioner(kgo.ManualPartitioner()),
		kgo.ConsumerGroup(pipelineGroup), kgo.InstanceID(w.id), kgo.Balancers(kgo.RangeBalancer()), kgo.HeartbeatInterval(100*time.Millisecond),
		kgo.ConsumeTopics(pipelineInput), kgo.FetchIsolationLevel(kgo.ReadCommitted()), kgo.FetchMaxWait(100*time.Millisecond),
	)
	if err != nil {
		die()
		return err
	}
	// Only closing the client gives up records that were in flight.
	closeSession := sync.OnceFunc(session.Close)
	context.AfterFunc(life, closeSession)
	defer closeSession()
	defer die()
	// Taking the id over at once aborts what the last life left open, which may be
	// holding back the group's offsets.
	_, _, err = session.Client().ProducerID(life)
	for err == nil {
		err = w.transact(life, session)
	}
	return errors.Join(life.Err(), err)
}

// transact sends each record to the output partition that its offset picks, so
// that a transaction spans all brokers. One in eight is aborted on purpose.
func (w *worker) transact(ctx context.Context, session *kgo.GroupTransactSession) error {
	fetches := session.PollFetches(ctx)
	if err := errors.Join(ctx.Err(), fetches.Err()); err != nil || fetches.Empty() {
		return err
	}
	if err := session.Begin(); err != nil {
		return err
	}
	var copies []*kgo.Record
	for r := range fetches.RecordsAll() {
		copies = append(copies, &kgo.Record{
			Topic: pipelineOutput, Partition: int32(r.Offset % pipelinePartitions), Value: fmt.Append(nil, r.Partition, r.Offset),
		})
	}
	produced := session.ProduceSync(ctx, copies...).FirstErr() == nil
	committed, err := session.End(ctx, kgo.TransactionEndTry(produced && rand.IntN(8) > 0))
	if committed {
		w.commits.Add(1)
		w.pipeline.commits.Add(1)
	} else {
		w.aborts.Add(1)
	}
	return err
}

// outputAudit reads the output as it is written, so it also catches a record that is
// shown before its transaction aborts.
type outputAudit struct {
	t       *testing.T
	cluster *Cluster

	mu sync.Mutex
	// seen counts the records by input and output partition.
	seen [pipelinePartitions][pipelinePartitions]int
	// positions has the offset after the last record or marker of each output partition.
	positions [pipelinePartitions]int64
	err       error
}

func startAudit(t *testing.T, c *Cluster) *outputAudit {
	a := &outputAudit{t: t, cluster: c}
	client := c.Client(kgo.ConsumeTopics(pipelineOutput), kgo.FetchIsolationLevel(kgo.ReadCommitted()), kgo.KeepControlRecords(),
		kgo.FetchMaxWait(100*time.Millisecond))
	var reading sync.WaitGroup
	t.Cleanup(reading.Wait)
	reading.Go(func() {
		for t.Context().Err() == nil {
			client.PollFetches(t.Context()).EachRecord(a.check)
		}
	})
	return a
}

func (a *outputAudit) check(r *kgo.Record) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.positions[r.Partition] = r.Offset + 1; r.Attrs.IsControl() || a.err != nil {
		return
	}
	var source, offset int
	if _, a.err = fmt.Sscan(string(r.Value), &source, &offset); a.err != nil {
		return
	}
	count := &a.seen[source][r.Partition]
	if want := *count*pipelinePartitions + int(r.Partition); offset != want {
		a.err = fmt.Errorf("output %d at offset %d holds input %d at offset %d; want offset %d", r.Partition, r.Offset, source, offset, want)
	}
	*count++
}

func (a *outputAudit) copied(source int) (count int) {
	a.mu.Lock()
	defer a.mu.Unlock()
	require.NoError(a.t, a.err)
	for _, n := range a.seen[source] {
		count += n
	}
	return count
}

func (a *outputAudit) total() (count int) {
	for source := range pipelinePartitions {
		count += a.copied(source)
	}
	return count
}

func (a *outputAudit) awaitAll(load *Load) {
	for source := range pipelinePartitions {
		a.cluster.Await("every record is copied", func() error {
			if got, want := a.copied(source), load.Acknowledged(source); got != want {
				return fmt.Errorf("input %d: %d of %d", source, got, want)
			}
			return nil
		})
	}
}

// finish reads to the very end, where a duplicate could still be, and checks that
// the group's offsets moved with the output.
func (a *outputAudit) finish(load *Load) {
	admin := kadm.NewClient(a.cluster.Client())
	ends, err := admin.ListEndOffsets(a.t.Context(), pipelineOutput)
	require.NoError(a.t, errors.Join(err, ends.Error()))
	offsets, err := admin.FetchOffsets(a.t.Context(), pipelineGroup)
	require.NoError(a.t, err)
	for partition := range int32(pipelinePartitions) {
		a.cluster.Await("the output is read to its end", func() error {
			a.mu.Lock()
			defer a.mu.Unlock()
			if got, want := a.positions[partition], ends[pipelineOutput][partition].Offset; got < want {
				return fmt.Errorf("output %d: at %d of %d", partition, got, want)
			}
			return nil
		})
		require.EqualValues(a.t, load.Acknowledged(int(partition)), offsets[pipelineInput][partition].At)
	}
	a.awaitAll(load)
}

func requireNothingHangs(t *testing.T, c *Cluster) {
	admin := kadm.NewClient(c.Client())
	c.Await("every transaction has ended", func() error {
		open, err := admin.ListTransactions(t.Context(), nil, []string{"Ongoing", "PrepareCommit", "PrepareAbort"})
		if len(open) > 0 {
			return fmt.Errorf("still open: %+v", open)
		}
		return err
	})
	described, err := admin.DescribeProducers(t.Context(), kadm.TopicsSet{pipelineOutput: nil, protocol.OffsetsTopic: nil})
	require.NoError(t, err)
	require.NotEmpty(t, described.SortedProducers())
	for _, partition := range described.SortedPartitions() {
		require.NoError(t, partition.Err)
		for _, producer := range partition.ActiveProducers {
			require.EqualValues(t, -1, producer.CurrentTxnStartOffset, "a hanging transaction: %+v", producer)
		}
	}
}
