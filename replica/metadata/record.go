package metadata

import (
	"errors"
	"fmt"

	"github.com/klamm-io/klamm/protocol/codec"
)

// Record is one change to an Image. Records are pointers to this package's
// ...Record types.
//
// To add one, give it a kind, a line in kinds with the new Level, and a place in
// Image.Records. To add a field, append the new Level to the kind's line, pass the
// field in fields if the version has it, and implement versioned. Either way, the
// controller makes use of the addition only if Image.Level allows.
type Record interface {
	kind() kind
	// fields passes each field of one version to c, which either writes or fills it.
	fields(c *codec.Codec, version int16)
	apply(d *draft) error
}

// kind is a record's stored type number. Numbers are never reused.
type kind int16

const (
	kindCluster      kind = 1
	kindBroker       kind = 2
	kindRemoveBroker kind = 3
	kindTopic        kind = 4
	kindRemoveTopic  kind = 5
	kindPartition    kind = 6
	kindConfig       kind = 7
	kindProducerIDs  kind = 8
	kindACL          kind = 9
	kindCredential   kind = 10
	kindToken        kind = 11
	kindQuota        kind = 12
	kindLevel        kind = 13
	kindRemovals     kind = 14
	kindSeed         kind = 15
	kindReplicaFit   kind = 16
	kindRoster       kind = 17
)

// kindInfo is how to make a record of one kind, and the level that each version
// of its fields needs, from version 0 on.
type kindInfo struct {
	blank  func() Record
	levels []Level
}

func versions[T any, R interface {
	*T
	Record
}](levels ...Level) kindInfo {
	return kindInfo{func() Record { return R(new(T)) }, levels}
}

var kinds = [...]kindInfo{
	kindCluster:      versions[ClusterRecord](Level1),
	kindBroker:       versions[BrokerRecord](Level1, Level2),
	kindRemoveBroker: versions[RemoveBrokerRecord](Level1),
	kindTopic:        versions[TopicRecord](Level1),
	kindRemoveTopic:  versions[RemoveTopicRecord](Level1),
	kindPartition:    versions[PartitionRecord](Level1, Level2),
	kindConfig:       versions[ConfigRecord](Level1),
	kindProducerIDs:  versions[ProducerIDsRecord](Level1),
	kindACL:          versions[ACLRecord](Level1),
	kindCredential:   versions[CredentialRecord](Level1),
	kindToken:        versions[TokenRecord](Level1),
	kindQuota:        versions[QuotaRecord](Level1, Level2),
	kindLevel:        versions[LevelRecord](Level2),
	kindRemovals:     versions[RemovalsRecord](Level2),
	kindSeed:         versions[SeedRecord](Level2),
	kindReplicaFit:   versions[ReplicaFitRecord](Level2),
	kindRoster:       versions[RosterRecord](Level2),
}

// versioned is a Record whose kind has more than one version.
type versioned interface {
	// version returns the lowest version that holds all of the record's values.
	version() int16
}

func versionOf(record Record) int16 {
	if r, ok := record.(versioned); ok {
		return r.version()
	}
	return 0
}

// ErrNewerFormat is wrapped by Decode's error for data that only a later
// release can read.
var ErrNewerFormat = errors.New("the metadata was written by a newer release of Klamm; run that release")

// formatVersion is that of the framing around records.
const formatVersion int16 = 1

// Encode returns the stored form of records:
//
//	format version, record count, then per record: kind, record version, fields
//
// All of it is in the codec.Varint encoding.
func Encode(records []Record) []byte {
	return codec.Varint.Append(nil, func(c *codec.Codec) { storedFields(c, &records) })
}

// Decode reads what Encode wrote. The records do not point into data.
func Decode(data []byte) (records []Record, err error) {
	err = codec.Varint.Read(data, func(c *codec.Codec) {
		if storedFields(c, &records); c.HasMore() {
			c.Fail(codec.ErrDamaged)
		}
	})
	if err != nil {
		return nil, fmt.Errorf("decoding metadata records: %w", err)
	}
	return records, nil
}

func storedFields(c *codec.Codec, records *[]Record) {
	format := formatVersion
	if codec.Int16(c, &format); format > formatVersion {
		c.Fail(fmt.Errorf("format %d: %w", format, ErrNewerFormat))
	} else if format != formatVersion {
		c.Fail(codec.ErrDamaged)
	}
	codec.List(c, records, recordFields)
}

func recordFields(c *codec.Codec, record *Record) {
	var k kind
	var version int16
	if !c.IsReading() {
		k, version = (*record).kind(), versionOf(*record)
	}
	codec.Int16(c, &k)
	codec.Int16(c, &version)
	switch {
	case !c.IsReading():
		(*record).fields(c, version)
	case k <= 0 || version < 0:
		c.Fail(codec.ErrDamaged)
	case int(k) >= len(kinds) || int(version) >= len(kinds[k].levels):
		c.Fail(fmt.Errorf("record kind %d, version %d: %w", k, version, ErrNewerFormat))
	default:
		*record = kinds[k].blank()
		(*record).fields(c, version)
	}
}
