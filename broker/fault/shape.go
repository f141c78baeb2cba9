package fault

import (
	"cmp"
	"iter"
	"reflect"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// A request is a tree of lists, and its reply is the same tree with an error code
// at the leaves. kmsg names the fields of both alike in every API, so this file
// and refusal.go find them by name, and work for an API without a line about it.

// list is a list of a request, and the list of the reply that answers it.
type list struct {
	// answered is empty for a list that only groups items, which the reply lists without it.
	asked, answered string
	// key is where the answer repeats an item that is a bare name or number.
	key string
}

var lists = [...]list{
	{"Topics", "Topics", ""},
	{"TopicNames", "Topics", "Topic"},
	{"Partitions", "Partitions", "Partition"},
	{"Groups", "Groups", "Group"},
	{"GroupIDs", "Groups", "GroupID"},
	{"CoordinatorKeys", "Coordinators", "Key"},
	{"TransactionalIDs", "TransactionStates", "TransactionalID"},
	{"Transactions", "Transactions", ""},
	{"Markers", "Markers", ""},
	{"Resources", "Resources", ""},
	{"Entries", "Entries", ""},
	{"Creations", "Results", ""},
	{"Filters", "Results", ""},
	{"Deletions", "Results", ""},
	{"Upsertions", "Results", ""},
	{"Dirs", "", ""},
}

// listsOf yields the lists of a part of a request whose items can be refused one
// by one, each with the type of an item's answer.
func listsOf(asked, answer reflect.Type) iter.Seq2[list, reflect.Type] {
	return func(yield func(list, reflect.Type) bool) {
		if asked.Kind() != reflect.Struct {
			return
		}
		for _, l := range lists {
			_, isAsked := asked.FieldByName(l.asked)
			if isAsked && l.answered == "" && !yield(l, answer) {
				return
			}
			answers, isAnswered := answer.FieldByName(l.answered)
			if isAsked && isAnswered && holdsErrors(answers.Type) && !yield(l, answers.Type.Elem()) {
				return
			}
		}
	}
}

func holdsErrors(answers reflect.Type) bool {
	if answers.Kind() != reflect.Slice || answers.Elem().Kind() != reflect.Struct {
		return false
	}
	for field := range answers.Elem().Fields() {
		if field.Name == "ErrorCode" || holdsErrors(field.Type) {
			return true
		}
	}
	return false
}

// textOf reads a field that is a string or a nullable one. It is "" if there is none.
func textOf(part reflect.Value, name string) string {
	if field := reflect.Indirect(part.FieldByName(name)); field.Kind() == reflect.String {
		return field.String()
	}
	return ""
}

// narrow adds to a subject what a part of the request names. The part is an item
// of l, or the request itself.
func (r Request) narrow(s Subject, part reflect.Value, l list) Subject {
	if part.Kind() != reflect.Struct {
		switch l.key {
		case "Partition":
			s.Partition = int32(part.Int())
		case "Topic":
			s.Topic = part.String()
		case "Group", "GroupID":
			s.Group = part.String()
		case "Key":
			s.Group = r.groupOfKey(part.String())
		}
		return s
	}
	key := textOf(part, "CoordinatorKey")
	s.Group = cmp.Or(textOf(part, "Group"), textOf(part, "GroupID"), r.groupOfKey(key), s.Group)
	s.Topic = cmp.Or(textOf(part, "Topic"), s.Topic)
	if id := part.FieldByName("TopicID"); id.IsValid() && !id.IsZero() {
		s.Topic = r.TopicName(id.Interface().([16]byte))
	}
	if partition := part.FieldByName("Partition"); partition.IsValid() {
		s.Partition = int32(partition.Int())
	}
	if kind := part.FieldByName("ResourceType"); kind.IsValid() {
		switch kind.Interface() {
		case kmsg.ConfigResourceTypeTopic:
			s.Topic = textOf(part, "ResourceName")
		case kmsg.ConfigResourceTypeGroupConfig:
			s.Group = textOf(part, "ResourceName")
		}
	}
	return s
}

func (r Request) groupOfKey(coordinatorKey string) string {
	if r.api.KeysAreGroups != nil && r.api.KeysAreGroups(r.Message) {
		return coordinatorKey
	}
	return ""
}

func (r Request) root() (reflect.Value, Subject) {
	root := reflect.ValueOf(r.Message).Elem()
	return root, r.narrow(Subject{Partition: NoPartition}, root, list{})
}

// leaves returns the smallest parts of the request. There is at least one.
func (r Request) leaves() []Subject {
	root, subject := r.root()
	return r.appendLeaves(nil, root, subject, reflect.TypeOf(r.Message.ResponseKind()).Elem())
}

func (r Request) appendLeaves(leaves []Subject, part reflect.Value, subject Subject, answer reflect.Type) []Subject {
	before := len(leaves)
	for l, itemAnswer := range listsOf(part.Type(), answer) {
		for _, item := range part.FieldByName(l.asked).Seq2() {
			leaves = r.appendLeaves(leaves, item, r.narrow(subject, item, l), itemAnswer)
		}
	}
	if len(leaves) == before {
		leaves = append(leaves, subject)
	}
	return leaves
}

// naming says what the subjects of an API can name.
type naming struct{ group, topic, partition bool }

func namedBy(api *API) (n naming) {
	request := kmsg.RequestForKey(api.Key.Int16())
	n.add(reflect.TypeOf(request).Elem(), reflect.TypeOf(request.ResponseKind()).Elem())
	n.partition = n.partition || api.ImpliesPartitions
	return n
}

func (n *naming) add(asked, answer reflect.Type) {
	if asked.Kind() != reflect.Struct {
		return
	}
	for field := range asked.Fields() {
		switch field.Name {
		case "Group", "GroupID":
			n.group = true
		}
	}
	for l, itemAnswer := range listsOf(asked, answer) {
		switch l.asked {
		case "Topics", "TopicNames":
			n.topic = true
		case "Partitions":
			n.partition = true
		case "Groups", "GroupIDs", "CoordinatorKeys":
			n.group = true
		case "Resources":
			n.topic, n.group = true, true
		}
		items, _ := asked.FieldByName(l.asked)
		n.add(items.Type.Elem(), itemAnswer)
	}
}
