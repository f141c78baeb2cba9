package seed

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/klamm-io/klamm/protocol/clock"
	"github.com/klamm-io/klamm/protocol/record"
)

const (
	unset = -1
	// maxJSONDepth also ends an alias that contains itself.
	maxJSONDepth = 100
	// leastPlausibleMs is in 1973. A smaller number is surely in seconds.
	leastPlausibleMs = 100_000_000_000
)

type firstRecord struct {
	line        int
	key, value  []byte // nil is Kafka's null
	headers     []record.Field
	partition   int32 // or unset
	timestampMs int64 // or unset

	// These are set where a schema is to encode the key or the value.
	keyJSON, valueJSON []byte
}

func (r *reader) record(n *yaml.Node, t *topic) firstRecord {
	first := firstRecord{line: n.Line, partition: unset, timestampMs: unset}
	if n.Kind == yaml.ScalarNode {
		first.value, first.valueJSON = r.payload(n, "a record"), r.toEncode(n, t.values)
		return first
	}
	fields := r.fields(n, "a record", "key", "value", "key_base64", "value_base64", "headers", "partition", "timestamp")
	if fields["value"] == nil && fields["value_base64"] == nil {
		r.fail(n, "a record needs a value; for a tombstone write value: null")
	}
	first.key, first.value = r.textOrBase64(fields, "key"), r.textOrBase64(fields, "value")
	first.keyJSON, first.valueJSON = r.toEncode(fields["key"], t.keys), r.toEncode(fields["value"], t.values)
	for name, value := range r.pairs(fields["headers"], "headers") {
		first.headers = append(first.headers, record.Field{
			Key: append([]byte{}, name.Value...), Value: r.payload(value, "a header"),
		})
	}
	if given := fields["partition"]; given != nil {
		first.partition = int32(r.number(given, "partition", 0, math.MaxInt32))
	}
	if given := fields["timestamp"]; given != nil {
		first.timestampMs = r.timestampMs(given)
	}
	return first
}

func (r *reader) textOrBase64(fields map[string]*yaml.Node, name string) []byte {
	encoded := fields[name+"_base64"]
	if encoded == nil {
		return r.payload(fields[name], name)
	}
	if fields[name] != nil {
		r.fail(encoded, "give %s or %[1]s_base64, not both", name)
	}
	if encoded.Kind != yaml.ScalarNode {
		r.fail(encoded, "%s_base64 must be one value", name)
	}
	if isNull(encoded) {
		return []byte{}
	}
	return r.base64(encoded, name+"_base64")
}

func (r *reader) base64(n *yaml.Node, what string) []byte {
	data, err := base64.RawStdEncoding.DecodeString(strings.TrimRight(strings.Join(strings.Fields(n.Value), ""), "="))
	if err != nil {
		r.fail(n, "%s is not base64: %v", what, err)
	}
	return data
}

// payload returns one value as it was written, and a mapping or list as JSON.
func (r *reader) payload(n *yaml.Node, what string) []byte {
	switch {
	case n == nil:
		return nil
	case isBlank(n):
		r.fail(n, `%s is left blank; write "" for an empty one or null for none, and quote text that begins with #`,
			what)
		return nil
	case isNull(n):
		return nil
	case n.Kind == yaml.ScalarNode:
		return append([]byte{}, r.text(n, what)...)
	}
	return r.appendJSON(nil, n, 0)
}

// appendJSON keeps the order of fields and the spelling of numbers.
func (r *reader) appendJSON(dst []byte, n *yaml.Node, depth int) []byte {
	if depth > maxJSONDepth {
		r.fail(n, "this is nested more than %d deep", maxJSONDepth)
		return dst
	}
	switch {
	case n.Kind == yaml.MappingNode:
		dst = append(dst, '{')
		for name, value := range r.pairs(n, "an object") {
			if isBlank(value) { // as in {id:1}, which is one name to YAML
				r.fail(name, "%.100q has no value; put a space after the colon, or write null", name.Value)
			}
			dst = append(appendJSONString(dst, name.Value), ':')
			dst = append(r.appendJSON(dst, value, depth+1), ',')
		}
		return append(bytes.TrimSuffix(dst, []byte(",")), '}')
	case n.Kind == yaml.SequenceNode:
		dst = append(dst, '[')
		for item := range r.items(n, "a list") {
			dst = append(r.appendJSON(dst, item, depth+1), ',')
		}
		return append(bytes.TrimSuffix(dst, []byte(",")), ']')
	case isNull(n):
		return append(dst, "null"...)
	case n.Tag == "!!bool":
		return strconv.AppendBool(dst, slices.Contains([]string{"true", "yes", "on"}, strings.ToLower(n.Value)))
	case n.Tag == "!!binary":
		return appendJSONString(dst, base64.StdEncoding.EncodeToString(r.base64(n, "a value")))
	case (n.Style == 0 || n.Tag == "!!int" || n.Tag == "!!float") && json.Valid([]byte(n.Value)):
		return append(dst, n.Value...) // a number; 007 and 1_000 are none in JSON
	}
	return appendJSONString(dst, n.Value)
}

func appendJSONString(dst []byte, text string) []byte {
	buffer := bytes.NewBuffer(dst)
	encoder := json.NewEncoder(buffer)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(text) // a string can always be encoded
	return bytes.TrimSuffix(buffer.Bytes(), []byte("\n"))
}

func (r *reader) timestampMs(n *yaml.Node) int64 {
	text := r.text(n, "timestamp")
	ms, err := clock.ParseMs(text)
	_, numberErr := strconv.ParseFloat(text, 64)
	if err == nil && (ms < 0 || numberErr == nil && ms < leastPlausibleMs) {
		err = errors.New("is too early; a number must be milliseconds since 1970, not seconds")
	}
	if err != nil {
		r.fail(n, "the timestamp %.40q %v", text, err)
	}
	return ms
}

// batches sorts the records into partitions. Those without a key keep their order, in the first.
func (t *topic) batches(header record.Header, partitions int32, nowMs int64) (map[int32]record.Batch, error) {
	builders := map[int32]*record.Builder{}
	for _, first := range t.records {
		partition, timestampMs := first.partition, first.timestampMs
		switch {
		case partition >= partitions:
			return nil, fmt.Errorf("line %d names partition %d, and the topic has 0 to %d",
				first.line, partition, partitions-1)
		case partition == unset && t.partitioner.Hashes(first.key):
			partition = t.partitioner.Partition(first.key, partitions)
		case partition == unset:
			partition = 0
		}
		if timestampMs == unset {
			timestampMs = nowMs
		}
		if builders[partition] == nil {
			builders[partition] = record.NewBuilder(header)
		}
		builders[partition].Add(timestampMs, first.key, first.value, first.headers...)
	}
	batches := map[int32]record.Batch{}
	for partition, builder := range builders {
		batches[partition] = builder.Finish()
	}
	return batches, nil
}
