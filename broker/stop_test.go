package broker_test

import (
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/klamm-io/klamm/broker"
)

type transcript struct {
	mu   sync.Mutex
	text strings.Builder
}

func (l *transcript) Write(line []byte) (int, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.text.Write(line)
}

// take returns what was written since the last call.
func (l *transcript) take() string {
	l.mu.Lock()
	defer l.mu.Unlock()
	defer l.text.Reset()
	return l.text.String()
}

func TestClosingAClusterIsQuiet(t *testing.T) {
	for _, brokers := range []int{3, 3, 3, 7} { // seven include brokers that do not vote
		var log transcript
		b, err := broker.Start(t.Context(), broker.Config{
			Listen: "127.0.0.1:0", Ephemeral: true, Brokers: brokers, Log: &log,
			Topics: []broker.Topic{{Name: "orders", Partitions: brokers, Replicas: 3}},
		})
		require.NoError(t, err)
		log.take()
		require.NoError(t, b.Close())
		require.Empty(t, log.take(), "%d brokers", brokers)
	}
}
