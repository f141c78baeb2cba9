package catalog

import (
	"encoding/json"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestOurOwnRecordsTakeTheShortWay(t *testing.T) {
	r := schemaRecord(&Version{
		Subject: Subject{".eu", "thé-value"}, Number: 2, ID: 70,
		Content: Content{Format: "PROTOBUF", Text: "syntax = \"proto3\";\n\tmessage A {} // a\\b"},
	}, true)
	require.True(t, readPlain(r.Key, new(key)))
	require.True(t, readPlain(r.Value, new(schemaValue)))
}

func FuzzDecode(f *testing.F) {
	for _, record := range []string{
		`{"keytype":"SCHEMA","subject":"a","version":10,"magic":1}`, `{"keytype":"CONFIG","subject":null,"magic":0}`,
		`{"subject":"é\/","version":1,"id":2,"guid":"g","schemaType":"JSON","schema":"\"\\\n\r\t","deleted":true}`,
		`{"id":01}`, `{"id":2147483648}`, `{"id":1.0}`, `{"id":1,}`, `{"id":1}}`, `{"ID":1}`, `{"id":1,"id":2}`, `{"id`,
		`{"deleted":true,"deleted":false}`, `{"schema":"\u0041"}`, "{\"schema\":\"\xff\"}", "{\"schema\":\"\n\"}", `{"schema":"\`,
	} {
		f.Add([]byte(record))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		requireDecodesAsJSON[key](t, data)
		requireDecodesAsJSON[schemaValue](t, data)
	})
}

func requireDecodesAsJSON[V any](t *testing.T, data []byte) {
	var want V
	wantErr := json.Unmarshal(data, &want)
	got, err := decode[V](data)
	require.Equal(t, wantErr, err)
	require.Equal(t, want, got)
}
