package tools

import (
	"encoding/json"

	"github.com/twmb/franz-go/pkg/kgo"
)

// Decoded is the JSON for which a record's key and value stand under their schemas. Either may be nil.
type Decoded struct{ Key, Value []byte }

// AppendJSON appends the record's JSON form with "key_decoded" and "value_decoded" added. The stored
// bytes are still there, and they are what reading the form back takes.
func (d Decoded) AppendJSON(to []byte, record *kgo.Record) []byte {
	to = (*Record)(record).AppendJSON(to)
	to = to[:len(to)-1]
	if d.Key != nil {
		to = append(append(to, `,"key_decoded":`...), d.Key...)
	}
	if d.Value != nil {
		to = append(append(to, `,"value_decoded":`...), d.Value...)
	}
	return append(to, '}')
}

// keepJSON gives a record that was read from line the JSON that a schema is to encode for one of its
// fields: the decoded form if there is one, and a string with its quotes. Null stays null.
func keepJSON(line []byte, field string, target *[]byte) error {
	decoded := false
	return eachField(line, func(name string, raw json.RawMessage) error {
		if name == field+"_decoded" || name == field && !decoded && *target != nil {
			*target, decoded = raw, name != field
		}
		return nil
	})
}
