package internaltopics

import (
	"fmt"

	"github.com/twmb/franz-go/pkg/kbin"

	"github.com/klamm-io/klamm/broker/config"
	"github.com/klamm-io/klamm/coordinator"
	"github.com/klamm-io/klamm/coordinator/share"
	"github.com/klamm-io/klamm/protocol"
	"github.com/klamm-io/klamm/protocol/record"
	"github.com/klamm-io/klamm/replica/control"
	"github.com/klamm-io/klamm/replica/metadata"
	"github.com/klamm-io/klamm/storage"
)

// An internal topic is of use only with a partition count under which each key hashes to the
// partition that holds it. Its folders do not tell the count, since a partition without records
// has none. But the keys do: any count that places all of them where they are serves as well
// as the one that was lost.

// mostPartitions ends the search for a count.
const mostPartitions = 10_000

// Recover works out how to serve a stopped node's folders of an internal topic, when the metadata has
// forgotten it. The result has no partitions if no count fits.
func Recover(offline *storage.Offline, name string) (control.TopicShape, error) {
	defaults, _, err := config.Load(nil)
	if err != nil {
		return control.TopicShape{}, err
	}
	for _, d := range []Definition{Offsets, TransactionState, ShareState} {
		if d.name != name {
			continue
		}
		homes, least, err := readHomes(offline, name)
		topic := d.fitted(defaults, metadata.Empty())
		delete(topic.Settings, minISRName) // The cluster's default follows the replicas.
		return control.TopicShape{Partitions: fitCount(homes, least, int(topic.Partitions)), Settings: topic.Settings}, err
	}
	return control.TopicShape{}, nil
}

// home is a key, and the partition that holds it.
type home struct {
	key       string
	partition int32
}

// readHomes also returns the least count that takes in every folder.
func readHomes(offline *storage.Offline, topic string) (homes map[home]bool, least int, err error) {
	homes = map[home]bool{}
	for _, tp := range offline.Partitions() {
		if tp.Topic != topic {
			continue
		}
		least = max(least, int(tp.Partition)+1)
		note := func(r *record.Record) error {
			key, err := hashedKey(topic, r.Key)
			homes[home{key, tp.Partition}] = true
			return err
		}
		report, err := offline.Verify(tp)
		if err == nil {
			err = offline.EachBatch(report, func(b record.Batch) error {
				if b.IsControl() {
					return nil
				}
				return b.Each(note)
			})
		}
		if err != nil {
			return nil, 0, fmt.Errorf("%v: %w", tp, err)
		}
	}
	return homes, least, nil
}

// hashedKey relies on Kafka's formats, in which the group or the transactional id follows the key's kind.
func hashedKey(topic string, recordKey []byte) (string, error) {
	if topic == protocol.ShareStateTopic {
		return share.CoordinatorKeyOf(recordKey)
	}
	reader := kbin.Reader{Src: recordKey}
	reader.Int16()
	key := reader.String()
	if !reader.Ok() {
		return "", fmt.Errorf("a record's key, %q, is cut short", recordKey)
	}
	return key, nil
}

func fitCount(homes map[home]bool, least, usual int) int {
	fits := func(count int) bool {
		for h := range homes {
			if coordinator.PartitionFor(h.key, count) != h.partition {
				return false
			}
		}
		return count >= least
	}
	if fits(usual) {
		return usual
	}
	for count := max(least, 1); count <= mostPartitions; count++ {
		if fits(count) {
			return count
		}
	}
	return 0
}
