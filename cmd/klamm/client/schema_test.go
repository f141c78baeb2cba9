package client

import (
	"encoding/pem"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/klamm-io/klamm/broker/brokertest"
)

// newRegistry has a cluster of its own, as another vendor's registry would.
func newRegistry(t *testing.T) string { return brokertest.Start(t).RegistryURL(t) }

func newFile(t *testing.T, name, content string) string {
	path := filepath.Join(t.TempDir(), name)
	require.NoError(t, os.WriteFile(path, []byte(content), 0o600))
	return path
}

const (
	itemSchema  = `{"type":"record","name":"Item","fields":[{"name":"name","type":"string"}]}`
	orderSchema = `{"type":"record","name":"Order","fields":[{"name":"item","type":"Item"}]}`
)

func TestSchemaCommands(t *testing.T) {
	t.Parallel()
	s, registry := shell{T: t, address: "unused:1"}, "--registry="+newRegistry(t)
	assert.Equal(t, "The schema is version 1 of item, with id 1.\n",
		s.ok("schema", "add", "item", newFile(t, "item.avsc", "\ufeff"+itemSchema), registry))
	s.pipe(orderSchema).fails(exitUsage, "is new, so give --format", "schema", "add", "order", registry)
	s.pipe(orderSchema).ok("schema", "add", "order", "--format", "avro", "--reference", "Item=item", registry)
	assert.Equal(t, strings.Fields("SUBJECT VERSION ID FORMAT REFERENCES item 1 1 AVRO - order 1 2 AVRO item@1"),
		strings.Fields(s.ok("schema", "list", registry)))
	assert.JSONEq(t, orderSchema, s.ok("schema", "get", "order", registry))
	assert.JSONEq(t, itemSchema, decode[schemaVersion](s, "schema", "get", "--id", "1", registry).Schema)
	assert.Equal(t, "The schema is compatible with item.\n", s.pipe(itemSchema).ok("schema", "check", "item", registry))
	changed := s.pipe(strings.Replace(itemSchema, "string", "int", 1))
	o := changed.run("schema", "check", "item", registry)
	assert.Contains(t, o.out, "TYPE_MISMATCH at Item.name")
	assert.Equal(t, exitFindings, o.status)
	changed.fails(exitFailure, "TYPE_MISMATCH at Item.name", "schema", "add", "item", registry)

	s.ok("schema", "delete", "order", registry)
	s.fails(exitNotFound, "order", "schema", "get", "order", registry)
	s.ok("schema", "get", "--id", "2", registry)
	s.ok("schema", "delete", "order", "--permanent", registry)
	s.fails(exitNotFound, "not found", "schema", "get", "--id", "2", registry)
	s.fails(exitUsage, "give SUBJECT, or --id alone", "schema", "get", registry)
}

func TestRecordsWithSchemas(t *testing.T) {
	t.Parallel()
	s, registry := shell{T: t, address: brokertest.Start(t).Addrs()[0]}, "--registry="+newRegistry(t)
	for _, c := range []struct{ format, schema, stored string }{
		{"avro", itemSchema, "\x06tea"},
		{"protobuf", `syntax = "proto3"; message Item { string name = 1; }`, "\x00\x0a\x03tea"},
		{"json", `{"type":"object","properties":{"name":{"type":"string"}}}`, `{"name":"tea"}`},
	} {
		topic := s.topic(1)
		s.fails(exitNotFound, "klamm schema add", "produce", topic, registry)
		id := decode[schemaVersion](s.pipe(c.schema), "schema", "add", topic+"-value", "--format", c.format, registry).ID
		s.pipe("k:{\"name\": \"tea\"}\n\nk:{\"name\": 7}\n").fails(exitFailure, "line 3: the value does not fit its schema",
			"produce", topic, "--keyed", registry)
		s.pipe(`{"name":"tea"}`).ok("produce", topic, "--schema-header", registry)
		assert.Equal(t, "\x00\x00\x00\x00"+string(rune(id))+c.stored, string(s.stored(topic, 2)[0].Value))
		assert.Equal(t, "k:{\"name\":\"tea\"}\n:{\"name\":\"tea\"}\n", s.ok("consume", topic, "--keyed", registry))
	}

	topic, copied, encoded := s.topic(1), s.topic(1), s.topic(1)
	s.pipe(itemSchema).ok("schema", "add", topic+"-value", "--format", "avro", registry)
	s.pipe(`"string"`).ok("schema", "add", topic+"-key", "--format", "avro", registry)
	s.pipe(`{"key":"a","value":{"name":"tea"}}`+"\n"+`{"key":"b","value":null}`).ok("produce", topic, "--json", registry)
	backup := s.ok("consume", topic, "--json", registry)
	assert.Contains(t, backup, `"key_decoded":"a","value_decoded":{"name":"tea"}}`)
	s.pipe(backup).ok("produce", copied, "--json")
	s.pipe(backup).ok("produce", encoded, "--json", "--schema", topic+"-value@1", "--key-schema", topic+"-key", registry)
	for _, other := range []string{copied, encoded} {
		assert.Equal(t, backup, strings.ReplaceAll(s.ok("consume", other, "--json", registry), other, topic))
	}

	s.pipe("plain\n\x00\x00\x00\x01\x00x\n").ok("produce", topic)
	o := s.run("consume", topic, registry)
	assert.Equal(t, "{\"name\":\"tea\"}\n\nplain\n\x00\x00\x00\x01\x00x\n", o.out)
	assert.Contains(t, o.err, "Warning: the value at 0@3 cannot be decoded with schema 256")
	assert.Equal(t, exitFailure, o.status)
	s.fails(exitUsage, "--schema needs --registry", "produce", topic, "--schema", "a")
}

func TestRegistryLogin(t *testing.T) {
	t.Parallel()
	server := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if name, password, _ := r.BasicAuth(); name+"/"+password != "ann/a:b" && r.Header.Get("Authorization") != "Bearer t0" {
			w.WriteHeader(http.StatusUnauthorized)
		}
		_, _ = w.Write([]byte("[]"))
	}))
	defer server.Close()
	ca := newFile(t, "ca.pem", string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw})))
	s, registry := shell{T: t, address: "unused:1"}, "--registry="+server.URL
	s.fails(exitUnreachable, "certificate", "schema", "list", registry)
	s.fails(exitUnreachable, "refuses the login", "schema", "list", registry, "--registry-ca", ca)
	s.ok("schema", "list", registry, "--registry-ca", ca, "--registry-user", "ann:a:b")
	s.ok("schema", "list", registry, "--tls-ca", ca, "--user", "ann:a:b")
	s.ok("schema", "list", strings.Replace(registry, "://", "://ann:a:b@", 1), "--registry-ca", ca)
	s.ok("schema", "list", registry, "--registry-ca", ca, "--oauth-token-file", newFile(t, "token", "t0\n"))
	produce := []string{"produce", "t", registry, "--registry-ca", ca, "--user", "ann:a:b"}
	s.fails(exitUnreachable, "refuses the login", produce...)
	s.fails(exitFailure, "unable to decode ok response", append(produce, "--registry-same-login")...)
}
