package serde_test

import (
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/sr"

	"github.com/klamm-io/klamm/broker/registry/schema"
	"github.com/klamm-io/klamm/broker/tools/serde"
)

const (
	guid      = "00010203-0405-0607-0809-0a0b0c0d0e0f"
	guidBytes = "\x01\x00\x01\x02\x03\x04\x05\x06\x07\x08\x09\x0a\x0b\x0c\x0d\x0e\x0f"
)

// newCodec is over a registry with fixed answers. It counts the requests.
func newCodec(t *testing.T) (*serde.Codec, *atomic.Int32) {
	order := sr.SubjectSchema{ID: 1, Schema: sr.Schema{
		Schema:     `{"type":"record","name":"Order","fields":[{"name":"item","type":"Item"}]}`,
		References: []sr.SchemaReference{{Name: "Item", Subject: "item", Version: 2}},
	}}
	event := sr.SubjectSchema{ID: 2, GUID: guid,
		Schema: sr.Schema{Type: sr.TypeProtobuf, Schema: `syntax = "proto3"; message A {} message B { int32 n = 1; }`}}
	circle := sr.Schema{Schema: `"Self"`, References: []sr.SchemaReference{{Name: "Self", Subject: "circle", Version: 1}}}
	answers := map[string]any{
		"/schemas/ids/1": order, "/subjects/orders-value/versions/latest": order,
		"/subjects/item/versions/2": sr.Schema{Schema: `{"type":"record","name":"Item","fields":[{"name":"name","type":"string"}]}`},
		"/schemas/ids/2":            event, "/schemas/guids/" + guid: event, "/subjects/events/versions/1": event,
		"/schemas/ids/3": circle, "/subjects/circle/versions/1": circle,
	}
	requests := new(atomic.Int32)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		requests.Add(1)
		answer, found := answers[r.URL.Path]
		if r.URL.Path == "/schemas/ids/4" {
			http.NotFound(w, r)
			return
		}
		if !found {
			w.WriteHeader(http.StatusNotFound)
			answer = sr.ResponseError{ErrorCode: 40403, Message: "Schema not found"}
		}
		assert.NoError(t, json.NewEncoder(w).Encode(answer))
	}))
	t.Cleanup(server.Close)
	client, err := sr.NewClient(sr.URLs(server.URL), sr.HTTPClient(server.Client()))
	require.NoError(t, err)
	return serde.New(client), requests
}

func TestPrefix(t *testing.T) {
	codec, requests := newCodec(t)
	encoder, err := codec.Encoder(t.Context(), serde.Choice{Subject: serde.Subject("orders", serde.Value)})
	require.NoError(t, err)
	record := &kgo.Record{Value: []byte(`{"item":{"name":"tea"}}`), Headers: []kgo.RecordHeader{{Key: "__value_schema_id", Value: []byte(guidBytes)}}}
	require.NoError(t, encoder.EncodeRecord(record, serde.Value))
	require.NoError(t, encoder.EncodeRecord(record, serde.Key))
	assert.Equal(t, "\x00\x00\x00\x00\x01\x06tea", string(record.Value))
	assert.Nil(t, record.Key)
	assert.Empty(t, record.Headers)

	requests.Store(0)
	for range 3 {
		decoded, err := codec.Decode(t.Context(), record, serde.Value)
		require.NoError(t, err)
		assert.Equal(t, serde.Decoded{JSON: []byte(`{"item":{"name":"tea"}}`), ID: 1, Format: schema.Avro, Name: "Order"}, decoded)
	}
	assert.EqualValues(t, 2, requests.Load(), "the schema and its reference, once each")
}

func TestHeader(t *testing.T) {
	codec, _ := newCodec(t)
	encoder, err := codec.Encoder(t.Context(), serde.Choice{Subject: "events", Version: 1, Message: "B", InHeader: true})
	require.NoError(t, err)
	for json, data := range map[string]string{`{"n":7}`: "\x08\x07", `{}`: ""} {
		record := &kgo.Record{Key: []byte(json)}
		require.NoError(t, encoder.EncodeRecord(record, serde.Key))
		assert.Equal(t, []byte(data), record.Key)
		assert.Equal(t, []kgo.RecordHeader{{Key: "__key_schema_id", Value: []byte(guidBytes + "\x02\x02")}}, record.Headers)
		decoded, err := codec.Decode(t.Context(), record, serde.Key)
		require.NoError(t, err)
		assert.Equal(t, json, string(decoded.JSON))
		assert.Equal(t, guid, decoded.GUID)
	}
	_, err = codec.Encoder(t.Context(), serde.Choice{Subject: "orders-value", InHeader: true})
	assert.ErrorContains(t, err, "has given none")
}

func TestFaults(t *testing.T) {
	codec, requests := newCodec(t)
	decode := func(value string) error {
		_, err := codec.Decode(t.Context(), &kgo.Record{Value: []byte(value)}, serde.Value)
		return err
	}
	for _, plain := range []string{"", "hello", "\x00\x00\x00\x01", "\x00\x00\x00\x00\x00\x00\x00\x07"} {
		assert.ErrorIs(t, decode(plain), serde.ErrPlain)
	}
	for range 3 {
		assert.ErrorIs(t, decode("\x00\x00\x00\x00\x09"), serde.ErrUndecodable)
	}
	assert.EqualValues(t, 1, requests.Load(), "an unknown id is asked for once")
	assert.EqualError(t, decode("\x00\x00\x00\x00\x01\x06t"),
		"cannot be decoded with schema 1: at item.name: the payload ends in the middle of a value")
	assert.ErrorIs(t, decode("\x00\x00\x00\x00\x03"), serde.ErrUndecodable)

	notRegistry := decode("\x00\x00\x00\x00\x04")
	require.Error(t, notRegistry)
	assert.NotErrorIs(t, notRegistry, serde.ErrUndecodable)
}
