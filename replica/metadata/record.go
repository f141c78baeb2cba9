package metadata

import (
	"errors"
	"fmt"
)

// Record is one change to an Image. Records are pointers to this package's
// ...Record types.
//
// To add one, give it a kind, a line in kinds with the new Level, and a place in
// Image.Records. To add a field, append the new Level to the kind's line, pass the
// field in fields if c.version has it, and implement versioned. Either way, the
// controller makes use of the addition only if Image.Level allows.
type Record interface {
	kind() kind
	// fields passes each field to c, which either writes or fills it.
	fields(c *codec)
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
	kindBroker:       versions[BrokerRecord](Level1),
	kindRemoveBroker: versions[RemoveBrokerRecord](Level1),
	kindTopic:        versions[TopicRecord](Level1),
	kindRemoveTopic:  versions[RemoveTopicRecord](Level1),
	kindPartition:    versions[PartitionRecord](Level1, Level2),
	kindConfig:       versions[ConfigRecord](Level1),
	kindProducerIDs:  versions[ProducerIDsRecord](Level1),
	kindACL:          versions[ACLRecord](Level1),
	kindCredential:   versions[CredentialRecord](Level1),
	kindToken:        versions[TokenRecord](Level1),
	kindQuota:        versions[QuotaRecord](Level1),
	kindLevel:        versions[LevelRecord](Level2),
	kindRemovals:     versions[RemovalsRecord](Level2),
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
// Integers are zigzag varints, booleans one byte and ids 16 bytes. Strings and
// lists follow their length, and an optional value follows a boolean.
func Encode(records []Record) []byte {
	c := &codec{}
	integer(c, new(formatVersion))
	list(c, &records, func(c *codec, record *Record) {
		integer(c, new((*record).kind()))
		c.version = versionOf(*record)
		integer(c, &c.version)
		(*record).fields(c)
	})
	return c.data
}

// Decode reads what Encode wrote. The records do not point into data.
func Decode(data []byte) ([]Record, error) {
	c := &codec{reading: true, data: data}
	var format int16
	if integer(c, &format); format > formatVersion {
		c.fail(fmt.Errorf("format %d: %w", format, ErrNewerFormat))
	} else if format != formatVersion {
		c.fail(errMalformed)
	}
	var records []Record
	list(c, &records, decodeRecord)
	if len(c.data) > 0 {
		c.fail(errMalformed)
	}
	if c.err != nil {
		return nil, fmt.Errorf("decoding metadata records: %w", c.err)
	}
	return records, nil
}

func decodeRecord(c *codec, record *Record) {
	var k kind
	integer(c, &k)
	integer(c, &c.version)
	switch {
	case k <= 0 || c.version < 0:
		c.fail(errMalformed)
	case int(k) >= len(kinds) || int(c.version) >= len(kinds[k].levels):
		c.fail(fmt.Errorf("record kind %d, version %d: %w", k, c.version, ErrNewerFormat))
	default:
		*record = kinds[k].blank()
		(*record).fields(c)
	}
}
