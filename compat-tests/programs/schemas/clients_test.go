// Package schemas runs other people's clients against the schema registry.
// It is not offered to other programs.
package schemas

import (
	"encoding/json"
	"fmt"
	"net/http"
	"os/exec"
	"strings"
	"testing"

	"github.com/bufbuild/protocompile"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/sr"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protodesc"
	"google.golang.org/protobuf/types/descriptorpb"

	"github.com/klamm-io/klamm/broker/brokertest"
	"github.com/klamm-io/klamm/compat-tests/programs"
)

const user, password = "shop", "secret"

// request asks a driver to write Value, or to read Record if there is one.
type request struct {
	Format      string          `json:"format"`
	Topic       string          `json:"topic"`
	Item        string          `json:"item"`
	ItemName    string          `json:"itemName"`
	ItemSubject string          `json:"itemSubject"`
	Order       string          `json:"order"`
	Descriptors []byte          `json:"descriptors"`
	Value       json.RawMessage `json:"value"`
	Record      []byte          `json:"record"`
}

type answer struct {
	Record  []byte
	Value   json.RawMessage
	Status  int // of a refusal
	Message string
}

type driver func(*testing.T, []request) []answer

// formats has an order that refers to an item. Each %s takes one of the changes: none, one that
// is backward compatible, and one that is not.
var formats = map[string]struct {
	item, itemName, order string
	changes               [3]string
}{
	"AVRO": {
		`{"type":"record","name":"Item","namespace":"shop","fields":[{"name":"name","type":"string"}]}`, "shop.Item",
		`{"type":"record","name":"Order","namespace":"shop","fields":[{"name":"item","type":"shop.Item"}%s]}`,
		[3]string{"", `,{"name":"note","type":"string","default":""}`, `,{"name":"note","type":"int"}`},
	},
	"JSON": {
		`{"type":"object","properties":{"name":{"type":"string"}}}`, "item.json",
		`{"title":"Order","type":"object","additionalProperties":false,"properties":{"item":{"$ref":"item.json"}%s}}`,
		[3]string{"", `,"note":{"type":"string"}`, `,"note":{"type":"integer"}`},
	},
	"PROTOBUF": {
		`syntax = "proto3"; package shop; message Item { string name = 1; }`, "shop/item.proto",
		`syntax = "proto3"; package shop; import "shop/item.proto"; message Order { Item item = 1; %s }`,
		[3]string{"", "string note = 2;", "int32 note = 2;"},
	},
}

var values = [3]string{
	`{"item":{"name":"tea"}}`, `{"item":{"name":"thé"},"note":"hot"}`, `{"item":{"name":"tea"},"note":1}`,
}

func TestClientsEvolveSchemasAndReadEachOthersRecords(t *testing.T) {
	programs.Begin(t)
	url := brokertest.Start(t, brokertest.User(user, password)).RegistryURL(t)
	drivers := map[string]driver{
		"python": program("installed/python/bin/python", "python/driver.py", url, user+":"+password),
		"node":   program("node", "node/driver.js", url, user+":"+password),
		"franz":  franz(url),
	}
	var written []request
	for name, drive := range drivers {
		requests := writes(t, name)
		for i, got := range drive(t, requests) {
			if r := requests[i]; string(r.Value) == values[2] {
				require.Equal(t, http.StatusConflict, got.Status, r.Topic)
				require.Contains(t, got.Message, "note", r.Topic)
			} else {
				require.NotEmpty(t, got.Record, "%s: %s", r.Topic, got.Message)
				r.Record = got.Record
				written = append(written, r)
			}
		}
	}
	require.Len(t, written, len(drivers)*len(formats)*2)
	for name, drive := range drivers {
		for i, got := range drive(t, written) {
			require.JSONEq(t, string(written[i].Value), string(got.Value), "%s reads %s: %s", name, written[i].Topic, got.Message)
		}
	}

	client, err := sr.NewClient(sr.URLs(url), sr.BasicAuth(user, password))
	require.NoError(t, err)
	versions, err := client.SubjectVersions(t.Context(), "shop/item.proto")
	require.NoError(t, err)
	require.Equal(t, []int{1}, versions, "text and descriptors of one file are one schema")
}

func writes(t *testing.T, writer string) (requests []request) {
	for name, format := range formats {
		for i, change := range format.changes {
			r := request{
				Format: name, Topic: writer + "-" + name, Value: json.RawMessage(values[i]),
				Item: format.item, ItemName: format.itemName, ItemSubject: format.itemName,
				Order: fmt.Sprintf(format.order, change),
			}
			if name == "PROTOBUF" {
				r.Descriptors = compile(t, r)
			}
			requests = append(requests, r)
		}
	}
	return requests
}

// compile stands in for protoc.
func compile(t *testing.T, r request) []byte {
	sources := protocompile.SourceAccessorFromMap(map[string]string{r.ItemName: r.Item, "order.proto": r.Order})
	compiler := protocompile.Compiler{Resolver: &protocompile.SourceResolver{Accessor: sources}}
	files, err := compiler.Compile(t.Context(), r.ItemName, "order.proto")
	require.NoError(t, err)
	var set descriptorpb.FileDescriptorSet
	for _, file := range files {
		set.File = append(set.File, protodesc.ToFileDescriptorProto(file))
	}
	data, err := proto.Marshal(&set)
	require.NoError(t, err)
	return data
}

func program(name string, args ...string) driver {
	return func(t *testing.T, requests []request) (answers []answer) {
		var lines []string
		for _, r := range requests {
			line, err := json.Marshal(r)
			require.NoError(t, err)
			lines = append(lines, string(line))
		}
		for line := range strings.Lines(programs.Run(t, exec.Command(name, args...), lines...)) {
			var a answer
			require.NoError(t, json.Unmarshal([]byte(line), &a), line)
			answers = append(answers, a)
		}
		require.Len(t, answers, len(requests))
		return answers
	}
}
