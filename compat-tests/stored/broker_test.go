package stored

import (
	"context"
	"errors"
	"fmt"
	"net"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/sasl"
	"github.com/twmb/franz-go/pkg/sasl/scram"
	"go.uber.org/zap"
	"go.uber.org/zap/zaptest/observer"

	"github.com/klamm-io/klamm/broker/auth"
	"github.com/klamm-io/klamm/broker/config"
	"github.com/klamm-io/klamm/broker/node"
	"github.com/klamm-io/klamm/compat-tests/conformance/suite"
	"github.com/klamm-io/klamm/protocol/network"
	"github.com/klamm-io/klamm/storage/vfs"
)

const address, adminPassword = "broker:9092", "admin-password"

// broker is a node on a real directory and an in-memory network, with a super user's client.
type broker struct {
	t          *testing.T
	dir        string
	node       *node.Node
	network    *network.Memory
	complaints *observer.ObservedLogs
	client     *kgo.Client
	admin      *kadm.Client
}

func start(t *testing.T, dir string) *broker {
	b, err := tryStart(t, dir)
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, b.node.Close()) })
	b.client = b.newClient()
	b.admin = kadm.NewClient(b.client)
	return b
}

func tryStart(t *testing.T, dir string) (*broker, error) {
	settings, _, err := config.Load(config.FromMap(map[string]string{
		"log.dirs": dir, "listeners": "SASL_PLAINTEXT://" + address,
		"authorizer.class.name": config.StandardAuthorizer, "super.users": "User:admin", "delegation.token.secret.key": "token-key",
		"offsets.topic.num.partitions": "2", "transaction.state.log.num.partitions": "2", "share.coordinator.state.topic.num.partitions": "2",
	}, "the test"))
	require.NoError(t, err)
	core, complaints := observer.New(zap.WarnLevel)
	b := &broker{t: t, dir: dir, network: network.NewMemory(), complaints: complaints}
	b.node, err = node.Start(t.Context(), node.Options{
		Settings: settings, FS: vfs.NoSync(vfs.OS()), Network: b.network.Host("broker"), Logger: zap.New(core),
		Users: []auth.User{{Name: "admin", Password: adminPassword}},
	})
	return b, err
}

// newClient logs in as the super user.
func (b *broker) newClient(options ...kgo.Opt) *kgo.Client {
	return b.newClientAs(scram.Auth{User: "admin", Pass: adminPassword}.AsSha256Mechanism(), options...)
}

func (b *broker) newClientAs(login sasl.Mechanism, options ...kgo.Opt) *kgo.Client {
	host := b.network.Host("client")
	client, err := kgo.NewClient(append([]kgo.Opt{
		kgo.SeedBrokers(address), kgo.SASL(login), kgo.RecordPartitioner(kgo.ManualPartitioner()), kgo.MetadataMinAge(50 * time.Millisecond),
		kgo.Dialer(func(ctx context.Context, _, address string) (net.Conn, error) { return host.Dial(ctx, address) }),
	}, options...)...)
	require.NoError(b.t, err)
	b.t.Cleanup(client.Close)
	return client
}

// context bounds one step on the fake clock.
func (b *broker) context() context.Context {
	ctx, cancel := context.WithTimeout(b.t.Context(), time.Minute)
	b.t.Cleanup(cancel)
	return ctx
}

// send returns a response that has no error code anywhere.
func send[Response kmsg.Response](b *broker, request kmsg.Request) Response {
	b.t.Helper()
	response, err := b.client.Request(b.context(), request)
	require.NoError(b.t, err)
	require.Nil(b.t, suite.FirstError(response), "%+v", response)
	return response.(Response)
}

// must returns a result of kadm, and panics if it holds an error.
func must[T any](value T, err error) T {
	if failures, ok := any(value).(interface{ Error() error }); ok && err == nil {
		err = failures.Error()
	}
	if err != nil {
		panic(err)
	}
	return value
}

func (b *broker) createTopic(name string, partitions int32, settings map[string]string) {
	configs := map[string]*string{"retention.ms": new("-1")}
	for key, value := range settings {
		configs[key] = &value
	}
	must(b.admin.CreateTopics(b.context(), partitions, 1, configs, name))
}

func (b *broker) topicID(name string) [16]byte {
	return must(b.admin.ListTopics(b.context(), name))[name].ID
}

func (b *broker) produce(client *kgo.Client, records ...*kgo.Record) {
	b.t.Helper()
	require.NoError(b.t, client.ProduceSync(b.context(), records...).FirstErr())
}

// read returns all that a partition has to give.
func (b *broker) read(topic string, partition int32, options ...kgo.Opt) (records []*kgo.Record) {
	b.t.Helper()
	client := b.newClient(append(options, kgo.ConsumePartitions(map[string]map[int32]kgo.Offset{topic: {partition: kgo.NewOffset().AtStart()}}))...)
	defer client.Close()
	for {
		ctx, cancel := context.WithTimeout(b.t.Context(), time.Second) // The fake clock moves only when nothing else can.
		fetches := client.PollFetches(ctx)
		cancel()
		if errors.Is(fetches.Err0(), context.DeadlineExceeded) {
			return records
		}
		require.NoError(b.t, fetches.Err())
		records = append(records, fetches.Records()...)
	}
}

// summary writes each record as OFFSET:KEY=VALUE, and a tombstone as OFFSET:KEY.
func summary(records []*kgo.Record) (lines []string) {
	for _, r := range records {
		line := fmt.Sprintf("%d:%s", r.Offset, r.Key)
		if r.Value != nil {
			line += "=" + string(r.Value)
		}
		lines = append(lines, line)
	}
	return lines
}

func keyed(topic, key, value string) *kgo.Record {
	return &kgo.Record{Topic: topic, Key: []byte(key), Value: []byte(value)}
}

// A later version may add to what is written, but must then still check the archives that lack it.
func (b *broker) writeAll() {
	b.writeAccess()
	b.writeTopics()
	b.writeCompacted()
	b.writeMetadataSnapshot()
	b.writeGroups()
	b.writeShareGroup()
	b.writeTransactions()
}

func (b *broker) checkAll() {
	b.checkGroups() // before the members' sessions end
	b.checkShareGroup()
	b.checkTopics()
	b.checkRetryIsRecognized()
	b.checkCompacted()
	b.checkTransactions()
	b.checkAccess()
	b.checkToken()
}

func (b *broker) checkWhatNeverExpires() {
	time.Sleep(11 * time.Minute) // Retention, compaction and the expiry of producers and offsets have then run.
	b.checkTopics()
	b.checkCompacted()
	b.checkOpenTransactionTimedOut()
	b.checkAccess()
}
