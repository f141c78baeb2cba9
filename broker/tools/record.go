package tools

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"regexp"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/klamm-io/klamm/protocol/clock"
)

// Record gives a record its JSON form, which loses nothing:
//
//	{"topic":"t","partition":0,"offset":7,"timestamp":1767225600000,
//	 "key":"k","value":null,"headers":[{"key":"h","value_base64":"/w=="}]}
//
// Bytes that are not UTF-8 stand in "key_base64" or "value_base64" in place of
// "key" or "value". A tombstone's value is null.
//
// On reading, only the value is required, and the topic, offset and Decoded's fields are passed over.
// A key or value may be any JSON, and is then kept as written. The timestamp may be
// RFC 3339, and the headers an object. Without a partition, Partition is AnyPartition.
type Record kgo.Record

// AnyPartition leaves the choice of a record's partition to the Writer.
const AnyPartition = -1

// MarshalJSON implements json.Marshaler.
func (r Record) MarshalJSON() ([]byte, error) { return r.AppendJSON(nil), nil }

// AppendJSON appends the record's JSON form, which is one line.
func (r *Record) AppendJSON(to []byte) []byte {
	to = appendString(append(to, `{"topic":`...), []byte(r.Topic))
	to = strconv.AppendInt(append(to, `,"partition":`...), int64(r.Partition), 10)
	to = strconv.AppendInt(append(to, `,"offset":`...), r.Offset, 10)
	to = strconv.AppendInt(append(to, `,"timestamp":`...), r.Timestamp.UnixMilli(), 10)
	to = appendBytes(append(to, ','), "key", r.Key)
	to = appendBytes(append(to, ','), "value", r.Value)
	to = append(to, `,"headers":[`...)
	for i, h := range r.Headers {
		if i > 0 {
			to = append(to, ',')
		}
		to = appendBytes(append(to, '{'), "key", append([]byte{}, h.Key...))
		to = append(appendBytes(append(to, ','), "value", h.Value), '}')
	}
	return append(to, "]}"...)
}

func appendBytes(to []byte, name string, data []byte) []byte {
	to = append(append(to, '"'), name...)
	switch {
	case data == nil:
		return append(to, `":null`...)
	case utf8.Valid(data):
		return appendString(append(to, `":`...), data)
	default:
		return append(base64.StdEncoding.AppendEncode(append(to, `_base64":"`...), data), '"')
	}
}

func appendString(to, text []byte) []byte {
	to = append(to, '"')
	for _, b := range text {
		switch {
		case b == '"' || b == '\\':
			to = append(to, '\\', b)
		case b == '\n':
			to = append(to, `\n`...)
		case b < ' ':
			to = fmt.Appendf(to, `\u%04x`, b)
		default:
			to = append(to, b)
		}
	}
	return append(to, '"')
}

// UnmarshalJSON implements json.Unmarshaler. It refuses what encoding/json would
// quietly change or drop: unknown and repeated fields, and broken Unicode.
func (r *Record) UnmarshalJSON(data []byte) error {
	if !utf8.Valid(data) {
		return errors.New(`not UTF-8; put binary data in "key_base64" or "value_base64"`)
	}
	if err := json.Unmarshal(data, new(json.RawMessage)); err != nil {
		return fmt.Errorf("not one JSON object: %w; jq -c puts each object on a line of its own", err)
	}
	*r = Record{Partition: AnyPartition}
	var content keyAndValue
	seen := map[string]bool{}
	err := eachField(data, func(name string, raw json.RawMessage) (err error) {
		if seen[name] {
			return fmt.Errorf("%q is given twice", name)
		}
		seen[name] = true
		switch name {
		case "topic", "offset", "key_decoded", "value_decoded":
		case "partition":
			if json.Unmarshal(raw, &r.Partition) != nil || r.Partition < AnyPartition {
				return fmt.Errorf(`"partition" must be a partition's number, not %.40q`, raw)
			}
		case "timestamp":
			r.Timestamp, err = parseTimestamp(raw)
		case "headers":
			if r.Headers, err = parseHeaders(raw); err != nil {
				return fmt.Errorf(`in "headers": %w`, err)
			}
		default:
			return content.set(name, raw)
		}
		return err
	})
	if err == nil && !content.hasValue {
		return errors.New(`"value" is missing; for a tombstone, write "value": null`)
	}
	r.Key, r.Value = content.key, content.value
	return err
}

// eachField visits an object's fields in order, repeated ones too.
func eachField(object []byte, visit func(name string, raw json.RawMessage) error) error {
	decoder := json.NewDecoder(bytes.NewReader(object))
	if open, err := decoder.Token(); err != nil || open != json.Delim('{') {
		return errors.New(`expected an object such as {"key": "k", "value": "v"}`)
	}
	for decoder.More() {
		name, err := decoder.Token()
		if err != nil {
			return err
		}
		var raw json.RawMessage
		if err := decoder.Decode(&raw); err != nil {
			return err
		}
		if err := visit(name.(string), raw); err != nil {
			return err
		}
	}
	return nil
}

// keyAndValue is what a record and a header have in common.
type keyAndValue struct {
	key, value       []byte
	hasKey, hasValue bool
}

func (c *keyAndValue) set(name string, raw json.RawMessage) (err error) {
	field, encoded := strings.CutSuffix(name, "_base64")
	target, has := &c.key, &c.hasKey
	switch field {
	case "key":
	case "value":
		target, has = &c.value, &c.hasValue
	default:
		return fmt.Errorf(`unknown field %.40q; a record's content goes in "value"`, name)
	}
	if *has {
		return fmt.Errorf("give one of %q and %q, once", field, field+"_base64")
	}
	*has = true
	if !encoded {
		*target, err = parseBytes(raw)
		return err
	}
	if raw[0] == '[' || json.Unmarshal(raw, target) != nil {
		return fmt.Errorf("%q is not padded, standard base64", name)
	}
	return nil
}

func parseBytes(raw json.RawMessage) ([]byte, error) {
	switch raw[0] {
	case 'n':
		return nil, nil
	case '"':
		var s string
		if err := json.Unmarshal(raw, &s); err != nil {
			return nil, err
		}
		if strings.ContainsRune(s, utf8.RuneError) && hasLoneSurrogate(raw) {
			return nil, errors.New(`a \u escape holds half of a surrogate pair, which UTF-8 cannot store`)
		}
		return append([]byte{}, s...), nil
	default:
		return raw, nil
	}
}

func hasLoneSurrogate(raw []byte) bool {
	escapes := regexp.MustCompile(`(?i)\\ud[89ab]..\\ud[c-f]..|(\\ud[89a-f])|\\.`)
	for _, match := range escapes.FindAllSubmatch(raw, -1) {
		if match[1] != nil {
			return true
		}
	}
	return false
}

// maxTimestampMillis is the last instant that the client can send, in the year 2262.
const maxTimestampMillis = math.MaxInt64 / int64(time.Millisecond)

func parseTimestamp(raw json.RawMessage) (time.Time, error) {
	text := string(raw)
	if text == "null" {
		return time.Time{}, nil
	}
	if strings.HasPrefix(text, `"`) {
		if err := json.Unmarshal(raw, &text); err != nil {
			return time.Time{}, err
		}
	}
	millis, err := clock.ParseMs(text)
	// Kafka writes -1 for a record without a timestamp.
	if err == nil && (millis < -1 || millis > maxTimestampMillis) {
		err = errors.New("must be milliseconds since 1970, or a time before the year 2262")
	}
	if err != nil {
		return time.Time{}, fmt.Errorf(`"timestamp" %.40q %w`, text, err)
	}
	return time.UnixMilli(millis), nil
}

func parseHeaders(raw json.RawMessage) (headers []kgo.RecordHeader, err error) {
	if raw[0] == '{' {
		err := eachField(raw, func(name string, raw json.RawMessage) error {
			value, err := parseBytes(raw)
			headers = append(headers, kgo.RecordHeader{Key: name, Value: value})
			return err
		})
		return headers, err
	}
	var list []json.RawMessage
	if json.Unmarshal(raw, &list) != nil {
		return nil, errors.New(`expected {"name": "value"} or [{"key": "name", "value": "value"}]`)
	}
	for _, item := range list {
		var header keyAndValue
		if err := eachField(item, header.set); err != nil {
			return nil, err
		}
		if header.key == nil {
			return nil, errors.New(`a header has no "key"`)
		}
		headers = append(headers, kgo.RecordHeader{Key: string(header.key), Value: header.value})
	}
	return headers, nil
}
