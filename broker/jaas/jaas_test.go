package jaas

import (
	"testing"

	"github.com/stretchr/testify/require"
)

func TestOptionsOfAModule(t *testing.T) {
	for options, want := range map[string]map[string]string{
		` "user_a@b"="c"'d e'=f`:      {"user_a@b": "c", "d e": "f"},
		``:                            {},
		` a=b//c== d = 'e f' `:        {"a": "b//c==", "d": "e f"},
		"\r\n\tuser_o'hara=\"\"":      {"user_o'hara": ""},
		` a="x;\"y\\" b="\n" c=${d} `: {"a": `x;"y\`, "b": `\n`, "c": "${d}"},
	} {
		module, err := ParseModule(" a.Module Required" + options + ";\n")
		require.NoError(t, err, options)
		require.Equal(t, Module{Class: "a.Module", Options: want}, module)
	}
	for _, options := range []string{` a`, ` a=`, ` =b`, ` "a=b`, ` a=b"c"`, ` a="b`, `;`, ` /* a */`} {
		_, err := ParseModule("a.Module required" + options + ";")
		require.ErrorContains(t, err, "must go on with options", options)
	}
}

func FuzzQuotedValueSurvivesAFile(f *testing.F) {
	f.Add("\"'\\ // /* ;}\n")
	f.Fuzz(func(t *testing.T, value string) {
		_, _ = ParseModule(value) // must not panic
		statements, err := SplitFile("S { m required /* note */ a=" + Quote(value) + "; };")
		require.NoError(t, err)
		require.Len(t, statements, 1)
		module, err := ParseModule(statements[0].Text)
		require.NoError(t, err)
		require.Equal(t, map[string]string{"a": value}, module.Options)
	})
}
