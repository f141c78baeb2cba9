package seed

import (
	"context"
	"fmt"
	"math/rand/v2"
	"net"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
	"go.uber.org/zap"

	"github.com/klamm-io/klamm/broker/config"
	"github.com/klamm-io/klamm/broker/launch"
	"github.com/klamm-io/klamm/protocol/network"
	"github.com/klamm-io/klamm/storage/vfs"
)

const threePartitions = `topics:
- name: t
  partitions: 3
  replicas: %d
  settings: {retention.ms: 86400000}
  records: [a, b, {value: c, partition: 1}, {value: d, partition: 2}, {value: e, partition: 2}]
`

var threePartitionsHold = []string{"0@0 a", "0@1 b", "1@0 c", "2@0 d", "2@1 e"}

// world is machines named n1, n2 and so on, on a network in memory.
type world struct {
	*testing.T
	network *network.Memory
}

func inWorld(t *testing.T, test func(w world)) {
	synctest.Test(t, func(t *testing.T) { test(world{t, network.NewMemory()}) })
}

func (w world) options(id int, disk vfs.FS, file *File, settings ...string) launch.Options {
	host := "n" + strconv.Itoa(id)
	options := launch.Options{
		Listen: host + ":9092", DataDir: "/data", FS: disk, Network: w.network.Host(host), Logger: zap.NewNop(),
		Settings: slices.Clone(file.Settings), Topics: file.Topics(),
		Prepare: func(ctx context.Context, c *launch.Cluster) error { return file.Apply(ctx, c.Nodes()) },
	}
	for _, setting := range append(settings, "node.id="+strconv.Itoa(id)) {
		name, value, _ := strings.Cut(setting, "=")
		options.Settings = append(options.Settings, config.Entry{Name: name, Value: value})
	}
	return options
}

func (w world) start(options launch.Options) *launch.Cluster {
	cluster, err := launch.Start(w.Context(), options)
	require.NoError(w, err)
	w.Cleanup(func() { _ = cluster.Close() }) // its disk may have crashed
	return cluster
}

func (w world) client(options ...kgo.Opt) *kgo.Client {
	dial := func(ctx context.Context, _, address string) (net.Conn, error) {
		return w.network.Host("client").Dial(ctx, address)
	}
	client, err := kgo.NewClient(append(options, kgo.SeedBrokers("n1:9092"), kgo.Dialer(dial))...)
	require.NoError(w, err)
	w.Cleanup(client.Close)
	return client
}

// records returns all that the topic t holds, until a second passes with no more.
func (w world) records() (records []*kgo.Record) {
	client := w.client(kgo.ConsumeTopics("t"))
	defer client.Close()
	for {
		ctx, cancel := context.WithTimeout(w.Context(), time.Second)
		fetched := client.PollFetches(ctx).Records()
		if cancel(); len(fetched) == 0 {
			return records
		}
		records = append(records, fetched...)
	}
}

func (w world) contents() (contents []string) {
	for _, r := range w.records() {
		contents = append(contents, fmt.Sprintf("%d@%d %s", r.Partition, r.Offset, r.Value))
	}
	slices.Sort(contents)
	return contents
}

func TestACrashAtAnyStepNeitherLosesNorRepeatsRecords(t *testing.T) {
	file := mustParse(t, fmt.Sprintf(threePartitions, 1))
	for steps, isDone := int64(0), false; !isDone; steps++ {
		for _, losesPower := range []bool{false, true} {
			inWorld(t, func(w world) {
				disk := vfs.NewMem()
				crash := sync.OnceValue(func() *vfs.Mem {
					if losesPower {
						return disk.PowerLoss(rand.New(rand.NewPCG(1, uint64(steps))))
					}
					return disk.Kill()
				})
				var taken atomic.Int64
				cluster, err := launch.Start(w.Context(), w.options(1, vfs.WithFaults(disk, func(op vfs.Op) error {
					if op.Mutates() && taken.Add(1) > steps {
						crash()
					}
					return nil
				}), file))
				isDone = taken.Load() <= steps
				survivor := crash()
				if err == nil {
					_ = cluster.Close() // its disk has crashed
				}
				w.start(w.options(1, survivor, file))
				require.Equal(w, threePartitionsHold, w.contents(), "crashed after %d steps, losing power: %t", steps, losesPower)
			})
		}
	}
}

func TestNodesApplyOneFileTogether(t *testing.T) {
	file := mustParse(t, fmt.Sprintf(threePartitions, 3))
	for name, files := range map[string][]*File{"on all": {file, file, file}, "on one": {{}, file, {}}} {
		t.Run(name, func(t *testing.T) {
			inWorld(t, func(w world) {
				// With a delay, all the nodes see a partition empty before any has written to it.
				w.network.SetDelay(func(_, _ string) time.Duration { return 5 * time.Millisecond })
				disks := []vfs.FS{vfs.NewMem(), vfs.NewMem(), vfs.NewMem()}
				for range 2 {
					clusters := make([]*launch.Cluster, len(files))
					var starting sync.WaitGroup
					for i := range files {
						starting.Go(func() {
							var err error
							clusters[i], err = launch.Start(w.Context(), w.options(i+1, disks[i], files[i], "min.insync.replicas=2",
								"controller.quorum.voters=1@n1:9093,2@n2:9093,3@n3:9093", "listeners=PLAINTEXT://:9092,CONTROLLER://:9093"))
							assert.NoError(w, err)
						})
					}
					starting.Wait()
					time.Sleep(time.Minute) // on the fake clock, for elections to end
					assert.Equal(w, threePartitionsHold, w.contents())
					for _, cluster := range slices.DeleteFunc(clusters, func(c *launch.Cluster) bool { return c == nil }) {
						assert.NoError(w, cluster.Close())
					}
				}
			})
		})
	}
}

func TestRecordsAreWrittenOnceInATopicsLife(t *testing.T) {
	inWorld(t, func(w world) {
		disk := vfs.NewMem()
		cluster := w.start(w.options(1, disk, mustParse(t, fmt.Sprintf(threePartitions, 1))))
		_, err := kadm.NewClient(w.client()).UpdatePartitions(w.Context(), 4, "t")
		require.NoError(w, err)
		require.NoError(w, cluster.Close())

		edited := mustParse(t, "topics: [{name: t, partitions: 4, settings: {retention.ms: 7200000}, records: [{value: a, partition: 3}]}]")
		cluster = w.start(w.options(1, disk, edited))
		require.Equal(w, threePartitionsHold, w.contents())
		admin := kadm.NewClient(w.client())
		described, err := admin.DescribeTopicConfigs(w.Context(), "t")
		require.NoError(w, err)
		at := slices.IndexFunc(described[0].Configs, func(c kadm.Config) bool { return c.Key == "retention.ms" })
		require.Equal(w, "7200000", described[0].Configs[at].MaybeValue())

		_, err = admin.DeleteTopic(w.Context(), "t")
		require.NoError(w, err)
		require.NoError(w, cluster.Close())
		cluster = w.start(w.options(1, disk, edited))
		require.Equal(w, []string{"3@0 a"}, w.contents())

		require.NoError(w, cluster.Reset(w.Context()))
		require.Equal(w, []string{"3@0 a"}, w.contents())
	})
}

func TestAWaitingClientComesAfterTheSeed(t *testing.T) {
	inWorld(t, func(w world) {
		options := w.options(1, vfs.NewMem(), mustParse(t, fmt.Sprintf(threePartitions, 1)))
		apply := options.Prepare
		options.Prepare = func(ctx context.Context, c *launch.Cluster) error {
			time.Sleep(3 * time.Second) // on the fake clock, for the client to try
			return apply(ctx, c)
		}
		client := w.client(kgo.AllowAutoTopicCreation(), kgo.RecordPartitioner(kgo.ManualPartitioner()))
		client.Produce(w.Context(), &kgo.Record{Topic: "t", Partition: 2, Value: []byte("late")}, nil)
		w.start(options)
		require.NoError(w, client.Flush(w.Context()))
		require.Equal(w, append(slices.Clone(threePartitionsHold), "2@2 late"), w.contents())
	})
}

func TestKeysGoWhereAClientPutsThem(t *testing.T) {
	inWorld(t, func(w world) {
		w.start(w.options(1, vfs.NewMem(), mustParse(t, `topics:
- name: t
  partitions: 16
  records: [{key: order-1, value: null, headers: {a: 1, b: ""}, timestamp: 946684800123}]`)))
		require.NoError(w, w.client().ProduceSync(w.Context(), &kgo.Record{Topic: "t", Key: []byte("order-1")}).FirstErr())
		records := w.records()
		require.Len(w, records, 2)
		require.Equal(w, records[1].Partition, records[0].Partition)
		require.Nil(w, records[0].Value)
		require.EqualValues(w, 946684800123, records[0].Timestamp.UnixMilli())
		require.Equal(w, []kgo.RecordHeader{{Key: "a", Value: []byte("1")}, {Key: "b", Value: []byte{}}}, records[0].Headers)
	})
}

func TestWhatOnlyTheClusterCanRefuseNamesALineToo(t *testing.T) {
	for text, want := range map[string]string{
		"topics:\n- {name: t, replicas: 2}":                                    `f line 2: cannot create the topic "t"`,
		"topics:\n- name: t\n  records:\n  - {value: v, partition: 1}":         "line 4 names partition 1, and the topic has 0 to 0",
		"topics:\n- {name: t, settings: {max.message.bytes: 9}, records: [v]}": `f line 2: cannot write the first records of "t": those of partition 0 are written as one batch`,
		"settings:\n  num.partitions: many":                                    "(f line 2)",
	} {
		inWorld(t, func(w world) {
			_, err := launch.Start(w.Context(), w.options(1, vfs.NewMem(), mustParse(t, text)))
			require.ErrorContains(w, err, want)
		})
	}
}
