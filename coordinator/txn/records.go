package txn

import (
	"encoding/binary"
	"errors"
	"fmt"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/coordinator"
)

// Records of __transaction_state are Kafka's TransactionLogKey and
// TransactionLogValue. Each holds the whole state of one id.
const (
	keyVersion   = 0
	valueVersion = 1

	// previousEpochTag is our one addition: a tagged int16, which Kafka's readers
	// skip. Kafka holds that epoch only in memory, and so fences a producer whose
	// retried InitProducerId meets a new coordinator.
	previousEpochTag = 10_000
)

func encodeKey(id string) []byte {
	key := kmsg.TxnMetadataKey{Version: keyVersion, TransactionalID: id}
	return key.AppendTo(nil)
}

func encode(id string, t transaction) coordinator.Record {
	value := kmsg.NewTxnMetadataValue()
	value.Version = valueVersion
	value.ProducerID, value.ProducerEpoch = t.producer.ID, t.producer.Epoch
	value.PreviousProducerID, value.NextProducerID = t.previousID, t.nextID
	value.State, value.ClientTransactionVersion = t.state, int16(t.protocol)
	value.TimeoutMillis, value.StartTimestamp, value.LastUpdateTimestamp = t.timeoutMs, t.startMs, t.updatedMs
	value.Topics = byTopic(t.partitions, func(topic string, indexes []int32) kmsg.TxnMetadataValueTopic {
		return kmsg.TxnMetadataValueTopic{Topic: topic, Partitions: indexes}
	})
	if value.Topics == nil && t.state != empty {
		value.Topics = []kmsg.TxnMetadataValueTopic{} // Kafka's readers allow null only in the empty state
	}
	if t.previousEpoch != none {
		value.UnknownTags.Set(previousEpochTag, binary.BigEndian.AppendUint16(nil, uint16(t.previousEpoch)))
	}
	return coordinator.Record{Key: encodeKey(id), Value: value.AppendTo(nil)}
}

// decode returns unknownTransaction for a record that deletes its id.
func decode(r coordinator.Record) (id string, t transaction, err error) {
	var key kmsg.TxnMetadataKey
	if err := errors.Join(checkVersion(r.Key, keyVersion), key.ReadFrom(r.Key)); err != nil {
		return "", t, fmt.Errorf("transaction key: %w", err)
	}
	if r.Value == nil {
		return key.TransactionalID, unknownTransaction, nil
	}
	value := kmsg.NewTxnMetadataValue()
	if err := errors.Join(checkVersion(r.Value, valueVersion), value.ReadFrom(r.Value)); err != nil {
		return "", t, fmt.Errorf("state of transactional id %q: %w", key.TransactionalID, err)
	}
	if value.State < empty || value.State > completeAbort || value.ProducerID < 0 || value.ProducerEpoch < 0 {
		return "", t, fmt.Errorf("transactional id %q has producer %d at epoch %d in state %d, which cannot be",
			key.TransactionalID, value.ProducerID, value.ProducerEpoch, value.State)
	}
	t = transaction{
		producer:   Producer{ID: value.ProducerID, Epoch: value.ProducerEpoch},
		previousID: value.PreviousProducerID, previousEpoch: none, nextID: value.NextProducerID,
		state: value.State, protocol: Protocol(value.ClientTransactionVersion),
		timeoutMs: value.TimeoutMillis, startMs: value.StartTimestamp, updatedMs: value.LastUpdateTimestamp,
	}
	for _, topic := range value.Topics {
		t.partitions = AppendPartitions(t.partitions, topic.Topic, topic.Partitions)
	}
	t.partitions = sortedSet(t.partitions)
	value.UnknownTags.Each(func(tag uint32, data []byte) {
		if tag == previousEpochTag && len(data) == 2 {
			t.previousEpoch = int16(binary.BigEndian.Uint16(data))
		}
	})
	return key.TransactionalID, t, nil
}

func checkVersion(data []byte, newest uint16) error {
	if len(data) >= 2 && binary.BigEndian.Uint16(data) > newest {
		return fmt.Errorf("version %d is from a later release; this one reads up to %d",
			binary.BigEndian.Uint16(data), newest)
	}
	return nil
}
