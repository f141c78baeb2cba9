package registry

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/klamm-io/klamm/broker/launch"
	"github.com/klamm-io/klamm/broker/seed"
)

const shopSeed = `schemas:
  - subject: item
    schema: {type: record, name: Item, fields: [{name: name, type: string}]}
  - subject: orders-value
    compatibility: full
    schema: {type: record, name: Order, fields: [{name: item, type: Item}]}
    references: [{name: Item, subject: item}]
  - subject: orders-key
    file: key.proto
topics:
  - name: orders
    key_schema: orders-key
    key_message: Key
    value_schema: orders-value
    records:
      - {key: {id: 7}, value: {item: {name: tea}}}
      - {key_base64: cmF3, value: null}
`

func readSeed(t *testing.T, text string) (*seed.File, error) {
	dir := t.TempDir()
	const key = `syntax = "proto3"; message First {} message Key { int32 id = 1; }`
	require.NoError(t, os.WriteFile(filepath.Join(dir, "key.proto"), []byte(key), 0o600))
	require.NoError(t, os.WriteFile(filepath.Join(dir, "seed.yaml"), []byte(text), 0o600))
	return seed.Read(filepath.Join(dir, "seed.yaml"), nil)
}

func TestASeedFileDeclaresSchemasAndRecordsInThem(t *testing.T) {
	file, err := readSeed(t, shopSeed)
	require.NoError(t, err)
	inBubble(t, launch.Options{Topics: file.Topics()}, func(t *testing.T, cluster *launch.Cluster) {
		require.NoError(t, ApplySeed(t.Context(), cluster, file))
		want := []string{"\x00\x00\x00\x00\x03\x02\x02\x08\x07 \x00\x00\x00\x00\x02\x06tea", "raw "}
		require.Equal(t, want, readTopic(t, cluster, "orders"))
		c := newClient(t, cluster)
		require.Equal(t, `{"compatibilityLevel":"FULL"}`, c.ok("GET /config/orders-value", ""))

		c.register("item", body(avro("Item")))
		before := readLog(t, cluster)
		require.NoError(t, ApplySeed(t.Context(), cluster, file))
		require.Equal(t, before, readLog(t, cluster), "a second start adds nothing")
		require.Equal(t, want, readTopic(t, cluster, "orders"))
	})
}

func TestASeedFilesMistakesNameTheirLine(t *testing.T) {
	inBubble(t, launch.Options{}, func(t *testing.T, cluster *launch.Cluster) {
		for _, c := range []struct{ old, new, want string }{
			{"file: key.proto", "file: absent.proto", "line 9"},
			{"key_schema: orders-key", "key_schema: other", `line 12: the subject "other" is not among`},
			{"type: string", "type: text", `line 2: cannot register a schema for "item": Invalid schema`},
			{"{name: tea}", "{title: tea}", `the record at line 16 does not fit "orders-value"`},
		} {
			file, err := readSeed(t, strings.Replace(shopSeed, c.old, c.new, 1))
			if err == nil {
				err = ApplySeed(t.Context(), cluster, file)
			}
			require.ErrorContains(t, err, c.want)
		}
	})
}
