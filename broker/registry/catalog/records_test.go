package catalog

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

// FuzzApply takes a key and a value from each pair of lines. Whatever the log holds, the indexes
// must agree, and every subject that is listed must be open to questions and to deletion.
func FuzzApply(f *testing.F) {
	f.Add(`{"keytype":"SCHEMA","subject":"a","version":1,"magic":1}
{"id":1,"schema":"\"int\"","references":[{"name":"x","subject":"a","version":1}],"metadata":{"tags":{"a":["b"]}}}
{"keytype":"SCHEMA","subject":":.c:b","version":2,"magic":0}
{"id":1,"schemaType":"JSON","schema":"{}","ruleSet":{"domainRules":[{"name":"r"}]}}
{"keytype":"DELETE_SUBJECT","subject":":.c:b","magic":0}
{"version":2}
{"keytype":"CLEAR_SUBJECT","subject":":.c:","magic":0}
{}
{"keytype":"CONFIG","subject":"a","magic":0}
{"alias":"a","compatibilityLevel":"FULL"}
{"keytype":"MODE","magic":0}

{"magic":0,"keytype":"NOOP"}
{"highestIds":{".":9}}`)
	f.Fuzz(func(t *testing.T, log string) {
		c, lines := New(), strings.Split(log, "\n")
		for i := 0; i+1 < len(lines); i += 2 {
			r := Record{Key: []byte(lines[i])}
			if lines[i+1] != "" {
				r.Value = []byte(lines[i+1])
			}
			_ = c.Apply(r, Origin{IsForeign: true})
		}
		count := 0
		for _, s := range c.Subjects(Subject{Context: AnyContext}, WithDeleted) {
			versions, err := c.Versions(s, WithDeleted)
			require.NoError(t, err)
			for _, v := range versions {
				count++
				require.Contains(t, c.WithID(v.ID, s), v)
				require.Contains(t, c.WithGUID(v.GUID), v)
				require.GreaterOrEqual(t, c.HighestID(s.Context), v.ID)
				require.False(t, c.IsUsedBy(v, func(Subject) bool { return false }))
				_, _, _ = c.Register(s, Proposal{Content: v.Content})
				_, _, _ = c.DeleteVersion(s, v.Number, v.IsDeleted)
			}
		}
		require.Equal(t, c.versions, count)
	})
}

// The digest is from md5sum, of the same fields end to end.
func TestTheGUIDCoversReferencesMetadataAndRules(t *testing.T) {
	content := Content{
		Text: `"int"`, References: []Reference{{"n", "s", 1}},
		Metadata: &Metadata{Properties: map[string]string{"b": "2", "a": "1"}, Sensitive: []string{"a"}},
		RuleSet:  &RuleSet{DomainRules: []Rule{{Name: "r", Kind: "CONDITION", Expr: "true", Disabled: true}}},
	}
	text, err := content.guid().MarshalText()
	require.NoError(t, err)
	require.Equal(t, "e0b71f6d0ec282c6e8830a988d0e73b1", strings.ReplaceAll(string(text), "-", ""))
}
