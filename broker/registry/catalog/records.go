package catalog

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"

	"github.com/klamm-io/klamm/broker/registry/schema"
)

// Record is one of the topic _schemas, in Confluent's format. Both parts are JSON, and a nil
// Value is a tombstone. docs/internals/file-formats.md lists the kinds.
type Record struct{ Key, Value []byte }

// The kinds of record.
const (
	keySchema        = "SCHEMA"
	keyConfig        = "CONFIG"
	keyMode          = "MODE"
	keyContext       = "CONTEXT"
	keyDeleteSubject = "DELETE_SUBJECT"
	keyClearSubject  = "CLEAR_SUBJECT"
	keyNoop          = "NOOP"

	schemaMagic = 1 // the newest of any kind
	tenant      = "default"
)

// highestIDsKey holds the highest id of each context, so that none is given again after
// compaction has dropped a deleted schema. Other registries skip a NOOP, and their own has its
// fields in the other order, so it does not replace this one.
const highestIDsKey = `{"magic":0,"keytype":"NOOP"}`

// key has its fields in Confluent's order, because compaction compares bytes.
type key struct {
	Type    string `json:"keytype"`
	Subject string `json:"subject,omitempty"`
	Version int32  `json:"version,omitempty"`
	Tenant  string `json:"tenant,omitempty"`
	Context string `json:"context,omitempty"`
	Magic   int    `json:"magic"`
}

type schemaValue struct {
	Subject string `json:"subject"`
	Version int32  `json:"version"`
	ID      int32  `json:"id"`
	Content
	Deleted bool `json:"deleted"`
}

type configValue struct {
	Subject string `json:"subject,omitempty"`
	Config
}

type modeValue struct {
	Subject string `json:"subject,omitempty"`
	Mode    Mode   `json:"mode"`
}

// deleteSubjectValue soft-deletes every version up to one.
type deleteSubjectValue struct {
	Subject string `json:"subject"`
	Version int32  `json:"version"`
}

type contextValue struct {
	Tenant  string `json:"tenant"`
	Context string `json:"context"`
}

type highestIDsValue struct {
	HighestIDs map[string]int32 `json:"highestIds"`
}

// encode escapes no more than Java does, or the same key would have other bytes.
func encode(value any) []byte {
	var buffer bytes.Buffer
	encoder := json.NewEncoder(&buffer)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(value) // none of these types can fail
	return bytes.TrimSuffix(buffer.Bytes(), []byte("\n"))
}

func schemaKey(s Subject, number int32) key {
	return key{Type: keySchema, Subject: s.String(), Version: number, Magic: schemaMagic}
}

func scopeKey(kind string, s Subject) key { return key{Type: kind, Subject: s.String()} }

func contextKey(name string) key { return key{Type: keyContext, Tenant: tenant, Context: name} }

func schemaRecord(v *Version, isDeleted bool) Record {
	value := schemaValue{v.Subject.String(), v.Number, v.ID, v.Content, isDeleted}
	if value.Format == schema.Avro {
		value.Format = ""
	}
	return Record{encode(schemaKey(v.Subject, v.Number)), encode(value)}
}

// tombstones removes a key in every spelling that the log has.
func (c *Catalog) tombstones(k key) []Record {
	records := []Record{{Key: encode(k)}}
	for spelling := range c.otherSpellings[k] {
		records = append(records, Record{Key: []byte(spelling)})
	}
	return records
}

// Origin is what the log says of a record besides its key and value.
type Origin struct {
	TimestampMs int64
	// IsForeign marks a record of another registry, whose schemas may be laid out differently.
	IsForeign bool
}

// ErrNewerFormat means that a record may say something which this release does not know.
var ErrNewerFormat = errors.New("it is in a newer format than this release reads")

// Apply takes in the next record, and keeps none of its bytes. A record that it cannot read
// changes nothing. Kinds that it does not know, such as those of Confluent's paid features, pass.
func (c *Catalog) Apply(r Record, origin Origin) error {
	k, err := decode[key](r.Key)
	if err != nil {
		return fmt.Errorf("its key: %w", err)
	}
	s := ParseSubject(k.Subject, DefaultContext)
	switch k.Type {
	case keySchema:
		if k.Magic > schemaMagic {
			return ErrNewerFormat
		}
		c.noteSpelling(schemaKey(s, k.Version), r)
		return c.applySchema(s, k.Version, r.Value, origin)
	case keyConfig:
		c.noteSpelling(scopeKey(keyConfig, s), r)
		return applyTo(c.configs, s, r.Value, func(v configValue) Config { return v.Config })
	case keyMode:
		c.noteSpelling(scopeKey(keyMode, s), r)
		return applyTo(c.modes, s, r.Value, func(v modeValue) Mode { return v.Mode })
	case keyContext:
		c.context(ParseContext(k.Context)).isListed = r.Value != nil
	case keyDeleteSubject:
		return withValue(r.Value, func(v deleteSubjectValue) { c.softDeleteUpTo(s, v.Version) })
	case keyClearSubject:
		return withValue(r.Value, func(struct{}) { c.dropSoftDeleted(s) })
	case keyNoop:
		return withValue(r.Value, func(v highestIDsValue) {
			for name, id := range v.HighestIDs {
				c.context(name).noteID(id)
			}
		})
	}
	return nil
}

// withValue passes a tombstone over.
func withValue[V any](data []byte, use func(V)) error {
	if data == nil {
		return nil
	}
	value, err := decode[V](data)
	if err != nil {
		return fmt.Errorf("its value: %w", err)
	}
	use(value)
	return nil
}

func applyTo[V, T any](entries map[Subject]T, s Subject, data []byte, entry func(V) T) error {
	if data == nil {
		delete(entries, s)
	}
	return withValue(data, func(value V) { entries[s] = entry(value) })
}

func (c *Catalog) applySchema(s Subject, number int32, data []byte, origin Origin) error {
	if number < 1 {
		return errors.New("its key has no version")
	}
	if data == nil {
		c.remove(s, number)
	}
	return withValue(data, func(value schemaValue) {
		value.tidy()
		v := &Version{
			Subject: s, Number: number, ID: value.ID, GUID: value.guid(), Content: value.Content,
			IsDeleted: value.Deleted, Origin: origin,
		}
		if earlier := c.find(s, number); earlier != nil && earlier.GUID == v.GUID {
			v.TimestampMs = cmp.Or(earlier.TimestampMs, v.TimestampMs)
			v.IsForeign = v.IsForeign || earlier.IsForeign
		}
		c.put(v)
	})
}

// noteSpelling remembers a key that other registries, or their old releases, spell differently.
// A tombstone in our spelling alone would leave that record to come back after compaction.
func (c *Catalog) noteSpelling(k key, r Record) {
	switch {
	case r.Value == nil:
		if delete(c.otherSpellings[k], string(r.Key)); len(c.otherSpellings[k]) == 0 {
			delete(c.otherSpellings, k)
		}
	case !bytes.Equal(r.Key, encode(k)):
		addTo(c.otherSpellings, k, string(r.Key))
	}
}
