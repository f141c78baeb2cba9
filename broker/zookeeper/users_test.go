package zookeeper

import (
	"context"
	"errors"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
	"go.uber.org/zap"

	"github.com/klamm-io/klamm/broker/config"
	"github.com/klamm-io/klamm/protocol/scram"
)

func TestUsersFollowZooKeeper(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const path = "/kafka/config/users/ann%40a%20shop"
		b, readings := &memoryBoard{nodes: map[string][]byte{}}, 0
		var outage error
		users := newUsers(config.ZooKeeperAccess{}, zap.NewNop())
		users.open = func(context.Context) (map[string]userNode, error) {
			if readings++; outage != nil {
				return nil, outage
			}
			return readUsers(b, "/kafka")
		}
		opens := func(hash scram.Mechanism, password string) bool {
			keys, ok := users.Keys(t.Context(), "ann@a shop", hash)
			return ok && hash.Matches(password, keys)
		}
		require.False(t, opens(scram.SHA512, "secret"))
		require.False(t, opens(scram.SHA512, ""))
		require.Equal(t, 1, readings)

		var err error
		b.nodes[path], err = withPasswords([]byte(`{"version":1,"config":{"producer_byte_rate":"1","SCRAM-SHA-256":"salt=,"}}`),
			map[scram.Mechanism]string{scram.SHA512: "secret"})
		require.NoError(t, err)
		require.Contains(t, string(b.nodes[path]), "producer_byte_rate")
		time.Sleep(usersMaxAge)
		require.True(t, opens(scram.SHA512, "secret"))
		require.False(t, opens(scram.SHA512, "guess"))
		require.False(t, opens(scram.SHA256, "secret"))

		outage = errors.New("ZooKeeper does not answer")
		time.Sleep(usersMaxAge)
		require.False(t, opens(scram.SHA512, "secret"), "the user may have been deleted")
	})
}

func TestAScriptFindsTheBrokerThatComesLater(t *testing.T) {
	for plaintext, want := range map[string][]string{"kafka:9092": {"kafka:9092"}, "": nil} {
		synctest.Test(t, func(t *testing.T) {
			b := &memoryBoard{nodes: map[string][]byte{}}
			go func() {
				time.Sleep(time.Minute)
				wanted := config.Meeting{Self: "1@kafka:19901", Least: 1, Plaintext: plaintext}
				_, _ = meeting{wanted, b, "/klamm", nil}.attend(t.Context()) // It is cut short.
			}()
			brokers, err := awaitBrokers(t.Context(), b, "/klamm")
			require.NoError(t, err)
			require.Equal(t, want, brokers)
		})
	}
}
