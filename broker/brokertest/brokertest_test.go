package brokertest_test

import (
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"os/exec"
	"path"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/sasl/scram"

	"github.com/klamm-io/klamm/broker/brokertest"
)

func TestTheLogIsShownOnlyIfTheTestFails(t *testing.T) {
	for _, fails := range []bool{false, true} {
		ended := runOwnTest(func(t testing.TB) {
			brokertest.Start(t).Crash(t, 1)
			if fails {
				t.Errorf("wrong")
			}
		})
		if fails {
			require.Contains(t, ended.log, "crashing on request")
		} else {
			require.Empty(t, ended.log+ended.failures)
		}
	}
}

func TestABadOptionFailsTheTestAndSaysWhy(t *testing.T) {
	for reason, option := range map[string]brokertest.Option{
		"cannot have 0 brokers":      brokertest.Brokers(0),
		"cannot run 100 brokers":     brokertest.Brokers(100),
		"cannot have -1 partitions":  brokertest.Topic("orders", -1),
		`create the topic "a b"`:     brokertest.Topic("a b", 1),
		`names "typo", but no Topic`: brokertest.TopicSetting("typo", "retention.ms", "1"),
		"brokertest.Setting":         brokertest.Setting("num.partitions", "many"),
	} {
		require.Contains(t, failureOf(func(t testing.TB) { brokertest.Start(t, option) }), reason)
	}
}

func TestAWeekOfRetentionPassesOnAFakeClock(t *testing.T) {
	passAWeek(t, 1)
	passAWeek(t, 3, brokertest.SlowTimers())
}

func passAWeek(t *testing.T, brokers int, with ...brokertest.Option) {
	inMemory(t, brokers, func(t *testing.T, c *brokertest.Cluster) {
		producer := connect(t, c)
		produce(t, producer, 0, "old")
		producer.Close()
		start := func() int64 {
			admin := kadm.NewClient(connect(t, c))
			defer admin.Close()
			listed, err := admin.ListStartOffsets(within(t), "orders")
			require.NoError(t, err)
			return listed["orders"][0].Offset
		}
		time.Sleep(7*24*time.Hour - time.Hour)
		require.Zero(t, start())
		time.Sleep(2 * time.Hour)
		require.EqualValues(t, 1, start())
	}, with...)
}

func TestUsersAndTopicSettings(t *testing.T) {
	inMemory(t, 3, func(t *testing.T, c *brokertest.Cluster) {
		require.Error(t, connect(t, c).Ping(within(t)))
		c.Pretend(t, "1.0") // the brokers' own logins are newer than that

		client := connect(t, c, kgo.SASL(scram.Auth{User: "app", Pass: "secret"}.AsSha512Mechanism()), kgo.ProducerBatchCompression(kgo.NoCompression()))
		c.Crash(t, 1)
		c.Restart(t)
		c.MoveLeader(t, "orders", 0, 1)
		produce(t, client, 0, "small")
		require.ErrorContains(t, client.ProduceSync(within(t), &kgo.Record{Value: make([]byte, 2000)}).FirstErr(), "MESSAGE_TOO_LARGE")
	}, brokertest.User("app", "secret"), brokertest.TopicSetting("orders", "max.message.bytes", "1000"))
}

func TestImportsStaySmall(t *testing.T) {
	const module = "github.com/klamm-io/klamm/"
	neither := []string{"spf13/", "prometheus", "progressbar", "testify", "go-jose", "oauth2", "keystore-go", "youmark", "net/http/pprof", module + "broker/web/", module + "compat-tests"}
	// Tests get these for Restore and RegistryURL.
	onlyForTests := []string{"/kgo", "/kadm", "protocompile", module + "broker/tools", module + "broker/web", module + "broker/registry"}
	for offered, unwanted := range map[string][]string{"broker": append(onlyForTests, neither...), "broker/brokertest": neither} {
		listed, err := exec.Command("go", "list", "-deps", module+offered).Output()
		require.NoError(t, err)
		require.Contains(t, string(listed), module+"broker/launch")
		for imported := range strings.FieldsSeq(string(listed)) {
			for _, part := range unwanted {
				require.NotContains(t, imported, part, "%s must not pull it in", offered)
			}
			require.False(t, offered == "broker" && imported == "testing")
		}
	}
}

func TestNoTypeOfAnotherPackageOfOursShows(t *testing.T) {
	own, _ := filepath.Glob("*.go")
	parent, _ := filepath.Glob("../*.go")
	for _, name := range append(own, parent...) {
		if strings.HasSuffix(name, "_test.go") {
			continue
		}
		file, err := parser.ParseFile(token.NewFileSet(), name, nil, 0)
		require.NoError(t, err)
		ours := map[string]bool{}
		for _, spec := range file.Imports {
			imported, _ := strconv.Unquote(spec.Path.Value)
			ours[path.Base(imported)] = strings.Contains(imported, ".")
		}
		ast.FileExports(file)
		ast.Inspect(file, func(n ast.Node) bool {
			if selector, ok := n.(*ast.SelectorExpr); ok {
				require.False(t, ours[fmt.Sprint(selector.X)], "%s shows %s.%s", name, selector.X, selector.Sel)
			}
			_, isBody := n.(*ast.BlockStmt)
			return !isBody
		})
	}
}

// cleanups lets a benchmark close each cluster outside its timer.
type cleanups struct {
	testing.TB
	pending []func()
}

func (c *cleanups) Cleanup(cleanup func()) { c.pending = append(c.pending, cleanup) }

// BenchmarkStart times Start with one topic, on real ports and files.
func BenchmarkStart(b *testing.B) {
	for _, brokers := range []int{1, 3} {
		b.Run(fmt.Sprint("brokers=", brokers), func(b *testing.B) {
			for b.Loop() {
				t := &cleanups{TB: b}
				brokertest.Start(t, brokertest.Brokers(brokers), brokertest.Topic("orders", 6))
				b.StopTimer()
				for _, cleanup := range t.pending {
					cleanup()
				}
				b.StartTimer()
			}
		})
	}
}
