package differential

import (
	"bytes"
	"crypto/sha256"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/compat-tests/conformance/suite"
)

const maxShownBytes = 64

// fields maps a path, such as "Fetch.Topics[t1].Partitions[0].HighWatermark", to its rendered value.
type fields map[string]string

// keyFields identify an element of a list, so that lists are compared as sets.
// The first that an element has, and that is not empty, is its key.
var keyFields = []string{
	"Topic", "TopicID", "Group", "GroupID", "TransactionalID", "MemberID", "ResourceName", "Name", "Key",
	"Partition", "ApiKey", "NodeID", "ReplicaID", "ProducerID", "User", "InstanceID", "Type",
}

// orderedLists holds the element types of the lists whose order clients rely
// on. Kafka orders most other lists by a hash. Lists of plain numbers are
// ordered, as are lists whose elements have no key.
var orderedLists = typeSet(
	kmsg.FetchResponseTopic{}, kmsg.FetchResponseTopicPartition{},
	kmsg.DescribeTopicPartitionsResponseTopic{}, kmsg.DescribeTopicPartitionsResponseTopicPartition{},
	kmsg.DescribeConfigsResponseResourceConfigConfigSynonym{}, kmsg.LeaveGroupResponseMember{}, kmsg.Header{},
)

// clusterWideLists holds the element types of the lists that also show other
// cases' topics and groups. Only what the case made or named is kept.
var clusterWideLists = typeSet(
	kmsg.MetadataResponseTopic{}, kmsg.DescribeTopicPartitionsResponseTopic{}, kmsg.ListGroupsResponseGroup{},
	kmsg.ListConfigResourcesResponseConfigResource{}, kmsg.ListTransactionsResponseTransactionState{},
	kmsg.DescribeLogDirsResponseDirTopic{}, kmsg.ListPartitionReassignmentsResponseTopic{},
)

func typeSet(values ...any) map[reflect.Type]bool {
	set := map[reflect.Type]bool{}
	for _, v := range values {
		set[reflect.TypeOf(v)] = true
	}
	return set
}

// flattener renders the messages of one transcript.
type flattener struct {
	*normalizer
	out fields
	// named holds the values in the request that the reply being flattened answers.
	named []string
}

// flatten renders each exchange's reply.
func flatten(tr *suite.Transcript) []fields {
	f := flattener{normalizer: newNormalizer(tr)}
	replies := make([]fields, len(tr.Exchanges))
	for i, e := range tr.Exchanges {
		api := kmsg.NameForKey(e.Request.Key())
		f.out, f.named = fields{}, nil
		f.value(api, "", reflect.ValueOf(e.Request))
		f.out, f.named = fields{}, slices.Collect(maps.Values(f.out))
		if e.Response == nil {
			f.out[api] = "connection closed"
		} else {
			f.value(api, "", reflect.ValueOf(e.Response))
		}
		replies[i] = f.out
	}
	return replies
}

func (f *flattener) value(path, name string, v reflect.Value) {
	if isWording(name) {
		return
	}
	switch {
	case v.Kind() == reflect.Slice && clusterWideLists[v.Type().Elem()]: // whether it is empty depends on other cases
		f.list(path, v)
	case (v.Kind() == reflect.Pointer || v.Kind() == reflect.Slice) && v.IsNil():
		f.out[path] = "null"
	case v.Kind() == reflect.Pointer:
		f.value(path, name, v.Elem())
	case v.Kind() == reflect.Struct:
		f.structure(path, v)
	case v.Kind() == reflect.Slice && v.Type().Elem().Kind() == reflect.Uint8:
		f.bytes(path, name, v.Bytes())
	case v.Kind() == reflect.Slice && v.Type().Elem().Kind() == reflect.Struct:
		f.list(path, v)
	case v.Kind() == reflect.Slice:
		f.plainList(path, name, v)
	default:
		f.out[path] = f.scalar(name, v)
	}
}

func (f *flattener) structure(path string, v reflect.Value) {
	if tags, ok := v.Interface().(kmsg.Tags); ok {
		tags.Each(func(tag uint32, data []byte) { f.bytes(fmt.Sprintf("%s[%d]", path, tag), "", data) })
		return
	}
	for field, value := range v.Fields() {
		switch {
		case field.Anonymous:
			f.structure(path, value)
		case field.Name == "ProducerID" && value.IsZero() && suite.FirstError(v.Interface()) != nil:
			// Beside an error, 0 is a blank, though it is also the first id that a cluster gives out.
			f.out[path+".ProducerID"] = "0"
		default:
			f.value(path+"."+field.Name, field.Name, value)
		}
	}
}

func (f *flattener) plainList(path, name string, v reflect.Value) {
	items := make([]string, v.Len())
	for i := range items {
		items[i] = f.scalar(name, v.Index(i))
	}
	if v.Type().Elem().Kind() == reflect.String || unorderedNumbers[name] {
		slices.Sort(items)
	}
	f.out[path] = "[" + strings.Join(items, " ") + "]"
}

// unorderedNumbers names the lists of numbers that are sets.
var unorderedNumbers = map[string]bool{"ISR": true, "Partitions": true}

func (f *flattener) list(path string, v reflect.Value) {
	var keys []string
	for i := range v.Len() {
		key, own := f.key(v.Index(i), i)
		if clusterWideLists[v.Type().Elem()] && !own {
			continue
		}
		for slices.Contains(keys, key) {
			key += "'"
		}
		keys = append(keys, key)
		f.structure(path+"["+key+"]", v.Index(i))
	}
	f.out[path] = "list"
	if orderedLists[v.Type().Elem()] {
		f.out[path] = "list in the order " + strings.Join(keys, ", ")
	}
}

// key also reports whether the element is one that the case made or named.
func (f *flattener) key(element reflect.Value, index int) (key string, own bool) {
	for _, name := range keyFields {
		v := reflect.Indirect(element.FieldByName(name))
		if !v.IsValid() || v.Kind() == reflect.Slice || !v.CanInt() && v.IsZero() {
			continue
		}
		key = f.scalar(name, v)
		_, notNumber := strconv.Atoi(strings.Trim(key, `"`))
		own = v.Kind() != reflect.String || strings.Contains(v.String(), f.prefix) || slices.Contains(f.named, key) || notNumber == nil
		key = strings.Trim(key, `"`)
		if resource, ok := element.Interface().(kmsg.ListConfigResourcesResponseConfigResource); ok {
			key += fmt.Sprintf(" type %d", resource.Type)
		}
		return key, own
	}
	return "#" + strconv.Itoa(index), slices.Contains(f.named, `""`)
}

func (f *flattener) bytes(path, name string, data []byte) {
	if name == "RecordBatches" || name == "Records" {
		f.batches(path, data)
		return
	}
	if name == "MemberAssignment" {
		data = withTopicsSorted(data)
	}
	// Subscriptions and assignments hold the names of topics.
	if text := strings.ReplaceAll(string(data), f.prefix, ""); len(text) > maxShownBytes {
		f.out[path] = fmt.Sprintf("%d bytes, sha256 %.8x", len(text), sha256.Sum256([]byte(text)))
	} else {
		f.out[path] = strconv.Quote(text)
	}
}

// withTopicsSorted orders a consumer's assignment, which Kafka writes in the hash order of random
// topic ids. Any other bytes stay as they are.
func withTopicsSorted(data []byte) []byte {
	var assignment kmsg.ConsumerMemberAssignment
	if assignment.ReadFrom(data) != nil || !bytes.Equal(assignment.AppendTo(nil), data) {
		return data
	}
	slices.SortFunc(assignment.Topics, func(a, b kmsg.ConsumerMemberAssignmentTopic) int {
		return strings.Compare(a.Topic, b.Topic)
	})
	return assignment.AppendTo(nil)
}

// batches compares what a consumer decodes. The checksum is verified instead of
// compared, as it covers ids and clocks, and compressors differ in their output.
func (f *flattener) batches(path string, data []byte) {
	batches, err := suite.DecodeBatches(data)
	if err != nil {
		f.out[path] = "undecodable: " + err.Error()
		return
	}
	f.out[path] = fmt.Sprintf("%d batches", len(batches))
	for _, b := range batches {
		b.CRC, b.Length, b.Records = 0, 0, nil
		f.structure(fmt.Sprintf("%s[%d]", path, b.FirstOffset), reflect.ValueOf(b))
	}
}
