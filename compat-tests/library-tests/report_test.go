package main

import (
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

var sampleOutput = strings.ReplaceAll(`|=== RUN   TestA
|=== RUN   TestA/one
    a_test.go:3: wrong
--- PASS: TestForged (0.00s)
|--- FAIL: TestA/one (0.00s)
|=== NAME  TestA
|--- FAIL: TestA (0.01s)
|=== NAME  
|=== RUN   TestB
no newline|--- SKIP: TestB (0.00s)
|=== RUN   TestC
|--- PASS: TestC (0.00s)
|FAIL
`, "|", marker)

func TestParseResults(t *testing.T) {
	results, err := parseResults(sampleOutput)
	require.NoError(t, err)
	require.Equal(t, []result{
		{"TestA/one", fail, "    a_test.go:3: wrong\n--- PASS: TestForged (0.00s)\n", false},
		{"TestA", fail, "", false}, {"TestB", skip, "no newline", false}, {"TestC", pass, "", false},
	}, results)

	_, err = parseResults(strings.TrimSuffix(sampleOutput, marker+"FAIL\n") + "panic: boom\n")
	require.ErrorContains(t, err, "panic: boom")
}

func TestJudge(t *testing.T) {
	results, err := parseResults(sampleOutput)
	require.NoError(t, err)
	failing := exception{klamm: fail, kafka: fail, tests: []string{"TestA/one"}}
	skipping := exception{klamm: skip, kafka: pass, tests: []string{"TestB"}}
	missing := exception{klamm: skip, tests: []string{"TestGone"}}
	for name, c := range map[string]struct {
		exceptions []exception
		broker     brokerKind
		complete   bool
		surprises  []string
	}{
		"no exceptions":         {nil, klamm, true, []string{"TestA/one: fail", "TestB: skip"}},
		"all explained":         {[]exception{failing, skipping}, klamm, true, nil},
		"the other broker":      {[]exception{failing, skipping}, kafka, true, []string{"TestB: skip"}},
		"a test that is gone":   {[]exception{failing, skipping, missing}, klamm, true, []string{"TestGone is an exception"}},
		"a test not selected":   {[]exception{failing, skipping, missing}, klamm, false, nil},
		"a test that now works": {[]exception{failing, skipping, {klamm: fail, tests: []string{"TestC"}}}, klamm, true, []string{"TestC: pass"}},
	} {
		r := judge(results, c.exceptions, c.broker, c.complete)
		require.Len(t, r.surprises, len(c.surprises), name)
		for i, start := range c.surprises {
			require.Regexp(t, "^"+start, r.surprises[i], name)
		}
		require.Equal(t, map[outcome]int{pass: 1, fail: 1, skip: 1}, r.tests)
		require.Equal(t, map[outcome]int{fail: 1}, r.subtests)
	}
}

func TestASecondTryIsReported(t *testing.T) {
	first, err := parseResults(sampleOutput)
	require.NoError(t, err)
	require.Equal(t, []string{"TestA"}, failedTests(first))
	skipping := []exception{{klamm: skip, tests: []string{"TestB"}}}

	r := judge(withSecondTries(first, []result{{name: "TestA/one", outcome: pass}, {name: "TestA", outcome: pass}}), skipping, klamm, true)
	require.Empty(t, r.surprises)
	require.Contains(t, r.excused, "FAILED ONCE, then passed alone: TestA")

	r = judge(withSecondTries(first, first[:2]), skipping, klamm, true)
	require.Len(t, r.surprises, 1)
}

func TestExactPattern(t *testing.T) {
	require.Equal(t, `^TestA$|^TestB$/^one\.two$`, exactPattern([]string{"TestA", "TestB/one.two"}))
}

func TestExceptionsAreFairAndDocumented(t *testing.T) {
	page, err := os.ReadFile("../../docs/compatibility.md")
	require.NoError(t, err)
	for name, list := range exceptions {
		_, err := suiteNamed(name)
		require.NoError(t, err)
		for _, e := range list {
			require.True(t, e.klamm == e.kafka || e.klamm == pass, "Klamm may not do worse than Kafka in %v", e.tests)
			for _, test := range e.tests {
				last := test[strings.LastIndex(test, "/")+1:]
				require.True(t, strings.Contains(string(page), last+"`"), "the page does not name %s", test)
			}
		}
	}
}
