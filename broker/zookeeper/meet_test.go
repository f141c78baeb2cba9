package zookeeper

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/go-zookeeper/zk"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/zap"

	"github.com/klamm-io/klamm/broker/config"
)

type memoryBoard struct {
	mu    sync.Mutex
	nodes map[string][]byte
}

func (b *memoryBoard) Create(path string, data []byte, flags int32, _ []zk.ACL) (string, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if flags == zk.FlagEphemeralSequential {
		path += fmt.Sprint(len(b.nodes))
	}
	if _, ok := b.nodes[path]; ok {
		return "", zk.ErrNodeExists
	}
	b.nodes[path] = data
	return path, nil
}

func (b *memoryBoard) Get(path string) ([]byte, *zk.Stat, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if data, ok := b.nodes[path]; ok {
		return data, nil, nil
	}
	return nil, nil, zk.ErrNoNode
}

func (b *memoryBoard) Children(path string) (names []string, _ *zk.Stat, _ error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	for node := range b.nodes {
		if name, ok := strings.CutPrefix(node, path+"/"); ok {
			names = append(names, name)
		}
	}
	return names, nil, nil
}

func entriesOf(id int, more ...string) (entries []config.Entry) {
	for _, setting := range append([]string{
		"zookeeper.connect=127.0.0.1:0", fmt.Sprint("broker.id=", id), fmt.Sprintf("listeners=PLAINTEXT://b%d:9092", id),
	}, more...) {
		name, value, _ := strings.Cut(setting, "=")
		entries = append(entries, config.Entry{Name: name, Value: value, Origin: "the test"})
	}
	return entries
}

func load(t *testing.T, entries []config.Entry) *config.Values {
	settings, _, err := config.Load(entries)
	require.NoError(t, err)
	return settings
}

func TestBrokersBecomeOneClusterOrRefuse(t *testing.T) {
	const one, three, replicas = "1@b1:19901", "1@b1:19901,2@b2:19902,3@b3:19903", "default.replication.factor=3"
	type arrival struct {
		id, second int
		want       string // the voters, or a part of the error
	}
	for name, c := range map[string]struct {
		setting  string
		arrivals []arrival
	}{
		"alone":             {"", []arrival{{1, 0, ""}}},
		"together":          {"", []arrival{{3, 0, three}, {1, 1, three}, {2, 2, three}, {4, 30, three}}},
		"two":               {"", []arrival{{1, 0, one}, {2, 0, one}}},
		"slow, with a sign": {replicas, []arrival{{1, 0, three}, {2, 10, three}, {3, 20, three}}},
		"too few":           {replicas, []arrival{{1, 0, "only these brokers came"}, {2, 0, "only these brokers came"}}},
		"late":              {"", []arrival{{0, 0, ""}, {1, 10, "broker 0 came before"}}},
		"without the first": {"", []arrival{{2, 0, "only these"}, {3, 0, "only these"}}},
		"an odd id":         {"", []arrival{{999, 0, ""}, {42, 30, "broker 999 came before"}}},
		"odd ids":           {"", []arrival{{11, 0, "11@b11:19911"}, {12, 10, "11@b11:19911"}}},
		"without their ids": {"", []arrival{{1, 0, "two have the id 1"}, {1, 1, "two have the id 1"}}},
	} {
		synctest.Test(t, func(t *testing.T) {
			board := &memoryBoard{nodes: map[string][]byte{}}
			ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
			defer cancel()
			var brokers sync.WaitGroup
			for _, a := range c.arrivals {
				wanted, _ := load(t, entriesOf(a.id, c.setting)).Meeting()
				brokers.Go(func() {
					time.Sleep(time.Duration(a.second) * time.Second)
					voters, err := meeting{wanted, board, "/klamm", nil}.attend(ctx)
					if strings.Contains(a.want, " ") {
						assert.ErrorContains(t, err, a.want, name)
					} else if assert.NoError(t, err, name) {
						assert.Equal(t, a.want, voters, name)
					}
				})
			}
			brokers.Wait()
		})
	}
}

func TestARestartNeedsNoZooKeeper(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "data")
	require.NoError(t, remember(dir, "1@b1:19901"))
	for id, isVoter := range map[int]bool{1: true, 2: false} {
		given := entriesOf(id, "listener.security.protocol.map=PLAINTEXT:SSL", "listener.name.plaintext.ssl.client.auth=required")
		more, err := Join(t.Context(), load(t, given), config.ZooKeeperAccess{}, dir, zap.NewNop())
		require.NoError(t, err)
		joined := load(t, append(given, more...))
		require.NoError(t, joined.CheckIsAlone())
		require.Equal(t, map[int32]string{1: "b1:19901"}, joined.Voters())
		require.Equal(t, isVoter, joined.HasRole("controller"))
		link := joined.ControllerProtocol()
		require.Equal(t, []string{"SSL", "required"}, []string{link.Protocol, config.ClientAuth.Get(joined.ForListener(link.Name))})
	}
	require.NoError(t, remember(dir, metNobody))
	more, err := Join(t.Context(), load(t, entriesOf(999)), config.ZooKeeperAccess{}, dir, zap.NewNop())
	require.NoError(t, err)
	require.NoError(t, load(t, append(entriesOf(999), more...)).CheckIsAlone())

	require.NoError(t, os.WriteFile(filepath.Join(dir, votersFile), []byte("klamm voters 2\nx\n"), 0o600))
	_, err = Join(t.Context(), load(t, entriesOf(1)), config.ZooKeeperAccess{}, dir, zap.NewNop())
	require.ErrorContains(t, err, "from a newer release")
}
