package browser

import (
	"testing"

	"github.com/chromedp/chromedp/kb"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/sr"
)

const (
	drinkV1 = `{"type":"record","name":"Order","fields":[{"name":"drink","type":"string"}]}`
	drinkV2 = `{"type":"record","name":"Order","doc":"<b>bold</b>","fields":[{"name":"drink","type":"string"},{"name":"cups","type":"int","default":1}]}`
)

func (c *cluster) register(subject string, format sr.SchemaType, versions ...string) {
	c.t.Helper()
	for _, text := range versions {
		_, err := c.schemas.CreateSchema(c.t.Context(), subject, sr.Schema{Schema: text, Type: format})
		require.NoError(c.t, err)
	}
}

func TestRecordsWithSchemas(t *testing.T) {
	c, b := start(t, 1, orders(1))
	c.register("orders-value", sr.TypeAvro, drinkV1, drinkV2)
	c.register("note", sr.TypeProtobuf, `syntax = "proto3"; message Note { string text = 1; } message Tip { int32 cents = 1; }`)
	c.produce(&kgo.Record{Topic: "orders", Value: []byte("\x00\x00\x00\x00\x01\x06tea")}, &kgo.Record{Topic: "orders", Value: []byte("\x00\x00\x00\x00\x63?")})

	b.open("#/topic?name=orders&tab=produce")
	b.see("[name=value-subject]", "") // since the topic has a subject
	b.enter("value", `{"drink": "mocha", "cups": "two"}`)
	b.click("button", "Produce")
	b.see("[role=alert]", "cups")
	b.enter("value", `{"drink": "mocha", "cups": 2}`)
	b.click("button", "Produce")
	b.see("[role=status]", "at offset 2")
	b.enter("value-subject", "note")
	b.enter("value-message", "Tip")
	b.enter("value", `{"cents": 50}`)
	b.click("button", "Produce")
	b.see("[role=status]", "at offset 3")
	require.Equal(t, "\x00\x00\x00\x00\x02\x0amocha\x04", string(c.stored("orders")[2].Value))

	b.click(".tabs a", "Records")
	b.seeExactly(values, `{"cents":50}`, `{"drink":"mocha","cups":2}`, "00 00 00 00 63 3f", `{"drink":"tea"}`)
	b.click(values, "63 3f")
	b.see(".schema", "is not decoded")
	b.enter("filter", `"drink": "tea"`+kb.Enter)
	b.seeExactly(values, `{"drink":"tea"}`)
	b.enter("filter", "")
	b.enter("where", "cups > 1"+kb.Enter)
	b.seeExactly(values, `{"drink":"mocha","cups":2}`)
	b.click(values, "mocha")
	b.click(".schema a", "schema 2")

	b.see("h1", "orders-value")
	b.see(".about", "Compatibility: BACKWARD")
	b.see(".status", "6 lines added and 0 lines removed since version 1")
	b.see(".diff ins", `"doc": "<b>bold</b>"`)
	b.choose("version", "1")
	b.see(".status", "AVRO, id 1")
	b.seeExactly(".diff ins, .diff del")
	b.choose("against", "2")
	b.see(".diff del", `"name": "cups"`)
	b.click("nav a", "Schemas")
	b.seeExactly("tbody a", "note", "orders-value")
}
