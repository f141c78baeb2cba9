package seed

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/broker/auth"
	"github.com/klamm-io/klamm/broker/config"
	"github.com/klamm-io/klamm/protocol/record"
	"github.com/klamm-io/klamm/replica/metadata"
)

var testEnvironment = config.Environment{"ADMIN_PASSWORD": "from-outside"}

func mustParse(t testing.TB, text string) *File {
	t.Helper()
	file, err := parse("f", []byte(text), testEnvironment)
	require.NoError(t, err)
	return file
}

// manualExample returns the first YAML block of the manual's page.
func manualExample(t testing.TB) string {
	page, err := os.ReadFile("../../docs/seed.md")
	require.NoError(t, err)
	_, rest, _ := strings.Cut(strings.ReplaceAll(string(page), "\r", ""), "```yaml\n")
	example, _, _ := strings.Cut(rest, "```")
	return example
}

func TestTheManualsExample(t *testing.T) {
	example := manualExample(t)
	for _, text := range []string{example, "\ufeff" + strings.ReplaceAll(example, "\n", "  \r\n"), "---\n" + example + "---\n"} {
		file := mustParse(t, text)
		require.Equal(t, []auth.User{{Name: "admin", Password: "from-outside"}, {Name: "shop", Password: "shop-secret"}}, file.Users)
		require.Len(t, file.Topics(), 3)
		require.EqualValues(t, 6, file.topics[0].Partitions)
		require.Equal(t, `{"item":"tea","quantity":2}`, string(file.topics[0].records[0].value))
		require.Len(t, file.acls, 3)
		require.Contains(t, file.acls, metadata.ACL{
			ResourceType: kmsg.ACLResourceTypeGroup, ResourceName: "shop-", Pattern: kmsg.ACLResourcePatternTypePrefixed,
			Principal: "User:shop", Host: "*", Operation: kmsg.ACLOperationRead, Permission: kmsg.ACLPermissionTypeAllow,
		})
		settings, _, err := config.Load(file.Settings)
		require.NoError(t, err)
		require.Equal(t, config.StandardAuthorizer, config.AuthorizerClass.Get(settings))
	}
}

func TestValuesStayAsWritten(t *testing.T) {
	for written, want := range map[string][]byte{
		`1.10`: []byte("1.10"), `007`: []byte("007"), `no`: []byte("no"), `2026-01-31`: []byte("2026-01-31"),
		`""`: {}, `null`: nil, `"null"`: []byte("null"),
		`{z: 1.50, a: [007, "1", TRUE, ~, "<é>"], big: 12345678901234567890123, e: {}}`: []byte(`{"z":1.50,"a":["007","1",true,null,"<é>"],"big":12345678901234567890123,"e":{}}`),
	} {
		file := mustParse(t, "topics: [{name: t, records: [{value: "+written+"}]}]")
		require.Equal(t, want, file.topics[0].records[0].value, written)
	}
}

func TestJSONIsReadToo(t *testing.T) {
	file := mustParse(t, "{\n\t\"topics\": [{\"name\":\"t\",\n\t\t\"settings\": {\"cleanup.policy\": [\"compact\", \"delete\"]}, \"records\": [\n"+
		`{"key_base64": "AP8=", "value": "a\/b \ud83d\ude00 \\ud83d", "partition": 0, "timestamp": "2026-01-31T09:30:00+01:00", "headers": {"h": null}}]}]}`)
	require.Equal(t, map[string]string{"cleanup.policy": "compact,delete"}, file.topics[0].Settings)
	require.Equal(t, []firstRecord{{
		line: 4, key: []byte{0, 255}, value: []byte(`a/b 😀 \ud83d`), headers: []record.Field{{Key: []byte("h")}}, timestampMs: 1769848200000,
	}}, file.topics[0].records)
}

func TestMistakesNameTheirLine(t *testing.T) {
	const topic, records = "topics:\n- name: t\n", "topics:\n- name: t\n  records:\n"
	for text, want := range map[string]string{
		"future: 1\nversion: 2":                                     "f line 2: this release of Klamm reads seed files of version 1",
		"\ntopic:\n- a":                                             `f line 2: a seed file has no field "topic"`,
		"# nothing\n":                                               "f is empty",
		"version:\u00a01\ntopics: []":                               "a no-break space after a colon",
		"topics: []\ntopics: []":                                    `f line 2: "topics" was already given on line 1`,
		"topics:\n  orders: 6":                                      "f line 2: topics must be a list",
		"topics:\n\t- a":                                            "f line 2: this is not YAML",
		"topics: [a]\n---\ntopics: [b]":                             "f line 2: a second document",
		"topics:\n- caf\xe9":                                        "f line 2: this has a character in another encoding",
		"topics:\n\u00a0\u00a0- a":                                  "f line 2: this is indented with no-break spaces",
		"topics:\n- a\n- a":                                         `f line 3: the topic "a" was already declared at f line 2`,
		"topics:\n- a/b":                                            "f line 2: ",
		"topics:\n- partitions: 1":                                  "f line 2: name is missing",
		"topics:\n- __consumer_offsets":                             "f line 2: the broker makes the topic",
		"topics:\n- *missing":                                       "f line 2: ",
		topic + "  partitions: 0":                                   `f line 3: partitions is "0"; it must be a whole number from 1`,
		topic + "  settings:\n    retention.ms: 7d":                 `f line 4: retention.ms="7d"`,
		topic + "  settings:\n    retenton.ms: 1":                   "f line 4: \"retenton.ms\" is not a topic setting; did you mean retention.ms?",
		topic + "  settings:\n    retention: {ms: 1}":               "f line 4: write a setting's whole name",
		records + "  - key: k":                                      "f line 4: a record needs a value",
		records + "  - value: #1":                                   "f line 4: value is left blank",
		records + "  - value: {id:1}":                               `f line 4: "id:1" has no value`,
		records + "  - value: !important":                           "f line 4: tags such as",
		records + "  - value_base64: '%'":                           "f line 4: value_base64 is not base64",
		records + "  - value: &a [*a]":                              "f line 4: this is nested more than",
		records + "  - {value: v, timestamp: 1769848200}":           "f line 4: the timestamp",
		records + "  - {value: v, partition: 1}\n  partitions: 1":   "f line 4: there is no partition 1",
		records + "  - v\n  settings: {cleanup.policy: compact}":    "f line 4: a record of a compacted topic needs a key",
		"users:\n- name: a":                                         "f line 2: password is missing",
		"users:\n- {name: a, password:hunter2}":                     `f line 2: a user has no field "password";`,
		"users:\n- {name: a, password_variable: UNSET}":             "f line 2: the environment variable",
		"acls:\n- {user: a, topic: t}":                              "f line 2: an ACL needs operations",
		"acls:\n- {user: a, allow: any, topic: t}":                  `f line 2: "any" is no operation`,
		"acls:\n- {user: a, deny: read, topic: '*-log'}":            "f line 2: \"*-log\" has a * that is not at its end",
		"acls:\n- {user: a, allow: read, topic: t, host: box.test}": "f line 2: the host",
		"acls:\n- user: a, b\n  deny: read\n  topic: t":             "f line 2: \"a, b\" reads as one name",
		"acls:\n- {user: a, allow: read, topic: t, cluster: false}": "f line 2: write cluster: true",
	} {
		_, err := parse("f", []byte(text), nil)
		require.ErrorContains(t, err, want, text)
	}
}

func TestAliasesCannotBlowUp(t *testing.T) {
	text := "topics:\n- name: t\n  records:\n  - value:\n    - &a0 [" + strings.Repeat("x", 10_000) + "]\n"
	for i := range 30 {
		text += fmt.Sprintf("    - &a%d [*a%d, *a%[2]d]\n", i+1, i)
	}
	_, err := parse("f", []byte(text), nil)
	require.ErrorContains(t, err, "too large")
}

// Whatever a file holds, the outcome is records that a log accepts, or one line.
func FuzzSeedFile(f *testing.F) {
	f.Add(manualExample(f))
	f.Add(`{"topics":[{"name":"t","records":["a",{"key":"\ud83d\ude00","value":{"a":[1,null]},"headers":{"":"x"},"timestamp":1769848200000}]}]}`)
	f.Fuzz(func(t *testing.T, text string) {
		file, err := parse("f", []byte(text), testEnvironment)
		if err != nil {
			require.Regexp(t, `^f[^\n]*$`, err.Error())
			return
		}
		for _, declared := range file.topics {
			batches, _ := declared.batches(record.NoProducer, 3, 0)
			for _, batch := range batches {
				require.NoError(t, batch.CheckCRC())
				require.NoError(t, batch.Each(func(*record.Record) error { return nil }))
			}
		}
	})
}
