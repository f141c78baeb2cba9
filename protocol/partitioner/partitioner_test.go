package partitioner

import (
	"hash/fnv"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"
	"pgregory.net/rapid"
)

// The client tests compare all three with real producers.
func TestAgreesWithFranzGo(t *testing.T) {
	sarama := kgo.SaramaCompatHasher(func(key []byte) uint32 {
		hash := fnv.New32a()
		hash.Write(key)
		return hash.Sum32()
	})
	rapid.Check(t, func(t *rapid.T) {
		key := append([]byte{}, rapid.SliceOf(rapid.Byte()).Draw(t, "key")...)
		count := rapid.Int32Range(1, 1<<31-1).Draw(t, "partitions")
		require.EqualValues(t, kgo.StickyKeyPartitioner(nil).ForTopic("").Partition(&kgo.Record{Key: key}, int(count)), Murmur2.Partition(key, count))
		require.EqualValues(t, sarama(key, int(count)), FNV1a.Partition(key, count))
	})
}
