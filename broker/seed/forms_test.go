package seed

import (
	"testing"

	"github.com/stretchr/testify/require"
)

func TestYAMLAsLibrariesWriteIt(t *testing.T) {
	f := mustParse(t, `--- !!map
topics:
- &base {name: a, partitions: !!int "3", replicas: 2}
- name: b
  <<: [{replicas: 1.0}, *base]
  records: !!seq
  - key: !!binary |
      AP8=
    value: {n: !!int "1", raw: !!binary AP8=, ok: !!bool "true", none: !!null ""}
    timestamp: !!timestamp '2026-01-31 09:30:00+00:00'
`)
	b := f.topics[1]
	require.Equal(t, []any{"b", int32(3), int16(1)}, []any{b.Name, b.Partitions, b.Replicas})
	require.Equal(t, []byte{0, 0xff}, b.records[0].key)
	require.Equal(t, `{"n":1,"raw":"AP8=","ok":true,"none":null}`, string(b.records[0].value))
	require.EqualValues(t, 1769851800000, b.records[0].timestampMs)

	for text, want := range map[string]string{
		"topics:\n- &a {<<: *a}": "merges itself", "topics:\n- {<<: 3}": "what << merges",
		"topics:\n- name: t\n  records: [{value: v, timestamp: 2026-01-31 09:30:00}]": "has no time zone",
	} {
		_, err := parse("f", []byte(text), nil)
		require.ErrorContains(t, err, want)
	}
}
