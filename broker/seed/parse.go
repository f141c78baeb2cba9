package seed

import (
	"math"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/klamm-io/klamm/broker/auth"
	"github.com/klamm-io/klamm/broker/config"
	"github.com/klamm-io/klamm/protocol"
	"github.com/klamm-io/klamm/protocol/partitioner"
)

const formatVersion = 1

func parse(path string, data []byte, env config.Environment) (*File, error) {
	r := &reader{path: path}
	top := r.decode(data)
	// A later version may have any fields, so this comes before they are judged.
	for name, value := range r.pairs(top, "a seed file") {
		if name.Value == "version" && r.number(value, "version", 1, math.MaxInt32) > formatVersion {
			r.fail(value, "this release of Klamm reads seed files of version %d; use a newer one", formatVersion)
		}
	}
	fields := r.fields(top, "a seed file", "version", "settings", "topics", "users", "acls", "schemas")
	f := &File{isRead: true}
	for item := range r.items(fields["acls"], "acls") {
		f.acls = append(f.acls, r.acls(item, len(f.acls))...)
	}
	if len(f.acls) > 0 { // or they would protect nothing
		f.Settings = []config.Entry{
			{Name: config.AuthorizerClass.Name(), Value: config.StandardAuthorizer, Origin: r.origin(fields["acls"])},
		}
	}
	f.Settings = append(f.Settings, r.settings(fields["settings"])...)
	for item := range r.items(fields["schemas"], "schemas") {
		f.schemas = append(f.schemas, r.schema(item))
	}
	origins := map[string]string{}
	for item := range r.items(fields["topics"], "topics") {
		t := r.topic(item, f.schemas)
		if first, ok := origins[t.Name]; ok {
			r.fail(item, "the topic %q was already declared at %s", t.Name, first)
		}
		f.topics, origins[t.Name] = append(f.topics, t), t.Origin
	}
	declared := map[string]bool{}
	for item := range r.items(fields["users"], "users") {
		user := r.user(item, env)
		if declared[user.Name] {
			r.fail(item, "the user %.100q is declared twice", user.Name)
		}
		f.Users, declared[user.Name] = append(f.Users, user), true
	}
	if r.err != nil {
		return nil, r.err
	}
	return f, nil
}

func (r *reader) settings(n *yaml.Node) (entries []config.Entry) {
	for name, value := range r.pairs(n, "settings") {
		separator := ","
		if name.Value == config.SuperUsers.Name() {
			separator = ";"
		}
		switch {
		case value.Kind == yaml.MappingNode:
			r.fail(name, "write a setting's whole name on one line, with dots, as in retention.ms: 1000")
		case isNull(value):
			r.fail(name, `the setting %.100q has no value; for an empty one write ""`, name.Value)
		}
		entries = append(entries, config.Entry{
			Name: name.Value, Value: strings.Join(r.texts(value, "a setting"), separator), Origin: r.origin(name),
		})
	}
	return entries
}

func (r *reader) topic(n *yaml.Node, schemas []Schema) topic {
	fields := map[string]*yaml.Node{"name": n}
	if n.Kind != yaml.ScalarNode {
		fields = r.fields(n, "a topic", "name", "partitions", "replicas", "settings", "partitioner", "records",
			"key_schema", "key_message", "value_schema", "value_message")
	}
	t := topic{partitioner: partitioner.Murmur2}
	t.Name, t.Origin = r.required(n, fields, "name"), r.origin(n)
	if err := protocol.ValidateTopicName(t.Name); err != nil && r.err == nil {
		r.fail(fields["name"], "%s", *protocol.Message(err))
	}
	if protocol.IsInternalTopic(t.Name) {
		r.fail(n, "the broker makes the topic %s itself", t.Name)
	}
	t.Partitions = int32(r.number(fields["partitions"], "partitions", 1, math.MaxInt32))
	t.Replicas = int16(r.number(fields["replicas"], "replicas", 1, math.MaxInt16))
	t.Settings = map[string]string{}
	for _, entry := range r.settings(fields["settings"]) {
		if err := config.CheckTopicSetting(entry); err != nil && r.err == nil {
			r.err = err
		}
		t.Settings[entry.Name] = entry.Value
	}
	if given := fields["partitioner"]; given != nil {
		var err error
		if t.partitioner, err = partitioner.Parse(r.text(given, "partitioner")); err != nil {
			r.fail(given, "%v", err)
		}
	}
	t.keys, t.values = r.encoding(fields, "key", schemas), r.encoding(fields, "value", schemas)
	isCompacted := strings.Contains(t.Settings[config.TopicCleanupPolicy.Name()], "compact")
	for item := range r.items(fields["records"], "records") {
		record := r.record(item, &t)
		switch {
		case t.Partitions != 0 && record.partition >= t.Partitions:
			r.fail(item, "there is no partition %d; the topic has 0 to %d", record.partition, t.Partitions-1)
		case isCompacted && record.key == nil:
			r.fail(item, "a record of a compacted topic needs a key")
		}
		t.records = append(t.records, record)
	}
	return t
}

func (r *reader) user(n *yaml.Node, env config.Environment) auth.User {
	fields := r.fields(n, "a user", "name", "password", "password_variable")
	user := auth.User{Name: r.required(n, fields, "name")}
	variable := fields["password_variable"]
	switch {
	case variable == nil:
		user.Password = r.required(n, fields, "password")
	case fields["password"] != nil:
		r.fail(n, "give password or password_variable, not both")
	default:
		if user.Password = env[r.text(variable, "password_variable")]; user.Password == "" {
			r.fail(variable, "the environment variable that password_variable names is not set")
		}
	}
	return user
}
