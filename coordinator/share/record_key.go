package share

import "github.com/klamm-io/klamm/protocol/codec"

// CoordinatorKeyOf returns the key by which a stored record was given its partition.
func CoordinatorKeyOf(recordKey []byte) (string, error) {
	var k key
	err := codec.ReadKey(recordKey, k.fields)
	return coordinatorKey(k.group, k.PartitionID), err
}
