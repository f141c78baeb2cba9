package metadata

import (
	"errors"
	"fmt"
)

// Record is one change to an Image. Records are pointers to this package's
// ...Record types.
//
// To add one, give it a kind, a case in newRecord, and a place in Image.Records.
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
)

func newRecord(k kind) Record {
	switch k {
	case kindCluster:
		return new(ClusterRecord)
	case kindBroker:
		return new(BrokerRecord)
	case kindRemoveBroker:
		return new(RemoveBrokerRecord)
	case kindTopic:
		return new(TopicRecord)
	case kindRemoveTopic:
		return new(RemoveTopicRecord)
	case kindPartition:
		return new(PartitionRecord)
	case kindConfig:
		return new(ConfigRecord)
	case kindProducerIDs:
		return new(ProducerIDsRecord)
	case kindACL:
		return new(ACLRecord)
	case kindCredential:
		return new(CredentialRecord)
	case kindToken:
		return new(TokenRecord)
	case kindQuota:
		return new(QuotaRecord)
	}
	return nil
}

// ErrNewerFormat is wrapped by Decode's error for data that only a later
// release can read.
var ErrNewerFormat = errors.New("the metadata was written by a newer release of Klamm; run that release")

const (
	formatVersion int16 = 1 // of the framing around records
	recordVersion int16 = 0 // of every kind's fields
)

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
		integer(c, new(recordVersion))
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
	var version int16
	integer(c, &k)
	integer(c, &version)
	switch *record = newRecord(k); {
	case k <= 0 || version < 0:
		c.fail(errMalformed)
	case *record == nil || version > recordVersion:
		c.fail(fmt.Errorf("record kind %d, version %d: %w", k, version, ErrNewerFormat))
	default:
		(*record).fields(c)
	}
}
