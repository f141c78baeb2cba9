package client

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/klamm-io/klamm/broker/brokertest"
	"github.com/klamm-io/klamm/broker/tools"
)

// withACLs checks ACLs, and lets clients without a login do anything.
var withACLs = []brokertest.Option{
	brokertest.Setting("authorizer.class.name", "org.apache.kafka.metadata.authorizer.StandardAuthorizer"),
	brokertest.Setting("super.users", "User:ANONYMOUS"),
}

// With -bootstrap, the cluster must be set up as withACLs is.
func TestAdministrationOfAnyKafka(t *testing.T) {
	t.Parallel()
	address := *bootstrap
	if address == "" {
		address = brokertest.Start(t, withACLs...).Addrs()[0]
	}
	for name, test := range map[string]func(shell){
		"topic settings": testTopicSettings, "other settings": testOtherSettings, "ACLs": testACLs, "quotas": testQuotas,
		"users": testUsers, "abort": testAbort, "copy catches up": testCopyCatchesUp, "habits": testHabits, "group": testConsumeInGroup,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(shell{T: t, address: address})
		})
	}
}

func testTopicSettings(s shell) {
	topic := s.topic(1, "segment.bytes=8MiB")
	value := func(name string) string { return tools.SettingValue(s.describe(topic).Settings, name) }
	require.Equal(s, "8388608", value("segment.bytes"))
	alter := []string{"topic", "alter", topic, "--setting", "retention.ms=1.5d", "--unset", "segment.bytes"}
	require.Regexp(s, `retention.ms +7d +36h\nsegment.bytes +8MiB +\(unset\)\nThis was a dry run`, s.ok(append(alter, "--dry-run")...))
	require.Equal(s, "604800000", value("retention.ms"))
	s.ok(alter...)
	require.Equal(s, "129600000", value("retention.ms"))
	require.Equal(s, "1073741824", value("segment.bytes"))

	s.fails(exitUsage, "one of d, h, m, s, ms", "topic", "alter", topic, "-c", "retention.ms=1M")
	s.fails(exitFailure, "no.such", "topic", "alter", topic, "-c", "no.such=1", "--dry-run")
	s.fails(exitNotFound, "there is no topic", "topic", "alter", uniqueName(), "--replicas", "1")
	s.fails(exitFailure, "needs 99 brokers", "topic", "alter", topic, "--replicas", "99")
}

func testOtherSettings(s shell) {
	group := uniqueName()
	s.ok("group", "alter", group, "-c", "consumer.session.timeout.ms=50s")
	require.Regexp(s, `consumer.session.timeout.ms +50s +group`, s.ok("group", "settings", group))

	disks := decode[[]tools.Disk](s, "broker", "disks")
	require.NotEmpty(s, disks[0].Path)
	id := fmt.Sprint(disks[0].Broker)
	s.ok("broker", "alter", "-c", "log.cleaner.delete.retention.ms=2d")
	require.Regexp(s, `log.cleaner.delete.retention.ms +2d +cluster`, s.ok("broker", "settings", id))
	s.ok("broker", "alter", id, "-c", "log.cleaner.delete.retention.ms=3d")
	require.Regexp(s, `log.cleaner.delete.retention.ms +3d +broker`, s.ok("broker", "settings", id))
	s.ok("broker", "alter", "--unset", "log.cleaner.delete.retention.ms")
	require.NotContains(s, s.ok("broker", "settings"), "log.cleaner.delete.retention.ms")
	s.fails(exitNotFound, "no running broker 77", "broker", "settings", "77")
	require.NotContains(s, s.run("broker", "alter", id, "-c", "listener.name.x.ssl.key.password=hush", "--dry-run").out, "hush")
}

func testACLs(s shell) {
	user := uniqueName()
	listed := func(filter ...string) (rules []string) {
		for _, r := range decode[[]tools.ACL](s, append([]string{"acl", "list", user}, filter...)...) {
			rules = append(rules, strings.Join([]string{r.Permission, r.Operation, r.Resource, r.Name, r.Pattern, r.Host}, " "))
		}
		return rules
	}
	s.ok("acl", "add", user, "--producer", "--topic", "orders", "--dry-run")
	require.Empty(s, listed())
	s.ok("acl", "add", user, "--consumer", "--topic", "orders", "--group", "*")
	s.ok("acl", "add", user, "--deny", "--operation", "alter-configs", "--topic", "o", "--prefix", "--cluster", "--host", "10.0.0.1")
	require.Equal(s, []string{
		"deny alter-configs cluster kafka-cluster literal 10.0.0.1", "allow read group * literal *",
		"deny alter-configs topic o prefixed 10.0.0.1", "allow describe topic orders literal *", "allow read topic orders literal *",
	}, listed())
	require.Len(s, listed("--deny"), 2)

	s.fails(exitUsage, "a role that uses it", "acl", "add", user, "--producer", "--topic", "orders", "--group", "g")
	s.fails(exitUsage, `no operation "reed"`, "acl", "add", user, "--operation", "reed", "--cluster")
	s.fails(exitFailure, "nothing was changed", "acl", "delete", user)
	s.pipe("y\n").ok("acl", "delete", user, "--operation", "read")
	require.Len(s, listed(), 3)
	s.ok("acl", "delete", user, "--yes")
	s.fails(exitNotFound, "no rule matches", "acl", "delete", user)
}

func testQuotas(s shell) {
	entity := "user=CN=" + uniqueName() + ",OU=x,client-id"
	limits := func() map[string]float64 {
		parsed, err := tools.ParseQuotaEntity(entity)
		require.NoError(s, err)
		require.Len(s, parsed, 2)
		return tools.LimitsOf(decode[[]tools.Quota](s, "quota", "list"), parsed)
	}
	s.ok("quota", "set", entity, "producer_byte_rate=1MiB", "--dry-run")
	require.Empty(s, limits())
	s.ok("quota", "set", entity, "producer_byte_rate=1MiB", "consumer_byte_rate=2MB")
	require.Equal(s, map[string]float64{"producer_byte_rate": 1 << 20, "consumer_byte_rate": 2e6}, limits())
	s.ok("quota", "delete", entity, "consumer_byte_rate")
	require.Len(s, limits(), 1)
	s.ok("quota", "delete", entity)
	s.fails(exitNotFound, "no such quota", "quota", "delete", entity)
	s.ok("quota", "set", entity, "request_percentage=12.5", "controller_mutation_rate=1000")
	require.Equal(s, map[string]float64{"request_percentage": 12.5, "controller_mutation_rate": 1000}, limits())
	s.ok("quota", "set", "ip=192.0.2.7", "connection_creation_rate=20")
	s.ok("quota", "delete", "ip=192.0.2.7")
	s.fails(exitUsage, "names nobody", "quota", "set", "alice", "producer_byte_rate=1")
}

func testUsers(s shell) {
	user := uniqueName()
	s.fails(exitFailure, "needs a name and a password", "user", "set", user)
	s.pipe("secret\n").ok("user", "set", user)
	require.Contains(s, decode[[]tools.User](s, "user", "list"), tools.User{Name: user, Mechanisms: []string{"SCRAM-SHA-256", "SCRAM-SHA-512"}})
	s.ok("user", "delete", user)
	s.fails(exitNotFound, "there is no user", "user", "delete", user)
}

func TestASetPasswordLogsIn(t *testing.T) {
	s, _ := newShell(t, brokertest.User("admin", "secret"))
	s.pipe("first\n").ok("user", "set", "alice", "--user", "admin:secret")
	s.pipe("second one\r\n").ok("user", "set", "alice", "--user", "alice:first")
	for _, mechanism := range []string{"SCRAM-SHA-256", "SCRAM-SHA-512"} {
		s.ok("topic", "list", "--user", "alice:second one", "--sasl-mechanism", mechanism)
	}
}

func testAbort(s shell) {
	topic, id := s.topic(1), uniqueName()
	s.begin(id, topic, "doomed")
	s.pipe("held\n").ok("produce", topic)
	require.Regexp(s, id+` +Ongoing .* 10m0s +`+topic+":0", s.ok("transaction", "list"))
	s.fails(exitNotFound, "no transaction hangs", "transaction", "abort", "--hanging", topic, "--yes")
	s.ok("txn", "abort", id, "--dry-run")
	require.Empty(s, s.ok("consume", topic))
	s.ok("txn", "abort", id, "--yes")
	s.eventually(func(t *assert.CollectT) { assert.Equal(t, "held\n", s.run("consume", topic).out) })
	s.fails(exitNotFound, "there is no transaction", "txn", "abort", id)
}

func TestAHangingTransactionIsFoundAndAborted(t *testing.T) {
	s, _ := newShell(t, withACLs[0], brokertest.Setting("allow.everyone.if.no.acl.found", "true"))
	topic, id := s.topic(1), uniqueName()
	s.begin(id, topic, "doomed")
	s.pipe("held\n").ok("produce", topic)
	// To a user who may not see its id, a transaction looks just like one that no coordinator knows.
	s.ok("acl", "add", "nobody", "--transactional-id", id, "--operation", "all")
	require.Regexp(t, `- +Hanging .* `+topic+":0", s.ok("transaction", "list"))
	s.ok("transaction", "abort", "--hanging", topic, "--yes")
	require.Equal(t, "held\n", s.ok("consume", topic))
}

func testCopyCatchesUp(s shell) {
	source, target := s.topic(1), uniqueName()
	s.pipe("before\n").ok("produce", source)
	end := s.begin(uniqueName(), source, "open")
	s.fails(exitFailure, "wait behind an open transaction", "topic", "copy", source, uniqueName(), "--wait=0")
	copying := s.start("topic", "copy", source, target, "--wait", patience.String())
	s.eventually(func(t *assert.CollectT) { assert.Equal(t, "before\n", s.run("consume", target).out) })
	s.pipe("during\n").ok("produce", source)
	end(kgo.TryCommit)
	require.Zero(s, (<-copying).status)
	require.Equal(s, "before\nopen\nduring\n", s.ok("consume", target))
	s.fails(exitFailure, "is the cluster's own", "topic", "grow", "__transaction_state", "--partitions", "99")
}

func testHabits(s shell) {
	topic := uniqueName()
	s.ok("topic", "create", topic, "-p", "1", "-r", "1", "-c", "retention.ms=1d")
	require.Contains(s, s.ok("topic", "ls"), topic)
	s.pipe("a\nb\nc\n").ok("produce", topic, "-k", "key", "-z", "zstd", "-H", "x=1", "-H", "y=2")
	for flags, want := range map[string]string{
		"-n 1": "a\n", "-o beginning -n 2": "a\nb\n", "-o -1": "c\n", "-o 1": "b\nc\n", "-o 1:2": "b\n", "-o :end": "a\nb\nc\n",
		`-o 2 --format %t/%p@%o\t%k=%v%s[%h]%%\n`: topic + "/0@2\tkey=cc[x=1,y=2]%\n",
	} {
		require.Equal(s, want, s.ok(append([]string{"consume", topic}, strings.Fields(flags)...)...), flags)
	}
	require.True(s, json.Valid([]byte(s.ok("consume", topic, "-n", "1", "--format", "json"))))
	s.fails(exitUsage, "after % comes one of", "consume", topic, "--format", "%v%")
	s.fails(exitUsage, "do not go together", "consume", topic, "-g", "g", "--last", "1")
}

func testConsumeInGroup(s shell) {
	topic, group := s.topic(1), uniqueName()
	s.pipe("a\nb\nc\nd\n").ok("produce", topic)
	require.Equal(s, "a\nb\n", s.ok("consume", topic, "-g", group, "-n", "2"))
	require.Equal(s, "c\n", s.ok("consume", topic, "-g", group, "-n", "1"))

	ctx, interrupt := context.WithCancel(s.Context())
	ended := make(chan outcome)
	go func() { ended <- s.stream(ctx, io.Discard, "consume", topic, "-g", group) }()
	s.awaitGroup(group, func(g tools.Group) bool { return len(g.Offsets) == 1 && g.Offsets[0].Committed == 4 })
	interrupt()
	require.Zero(s, (<-ended).status)
}
