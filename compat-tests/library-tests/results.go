package main

import (
	"fmt"
	"slices"
	"strings"
)

type outcome string

const (
	pass    outcome = "pass"
	fail    outcome = "fail"
	skip    outcome = "skip"    // by the test itself
	omitted outcome = "not run" // by this program
)

// result is how a test or subtest ended.
type result struct {
	name    string
	outcome outcome
	output  string
	// secondTry is set if the test had failed before.
	secondTry bool
}

func (r result) isSubtest() bool { return strings.Contains(r.name, "/") }

func failedTests(results []result) (names []string) {
	for _, r := range results {
		if r.outcome == fail && !r.isSubtest() {
			names = append(names, r.name)
		}
	}
	return names
}

// withSecondTries replaces each failure that has a second result.
func withSecondTries(first, second []result) []result {
	merged := slices.Clone(first)
	for _, again := range second {
		if i := slices.IndexFunc(merged, func(r result) bool { return r.name == again.name }); i < 0 {
			merged = append(merged, again)
		} else if merged[i].outcome == fail || again.outcome == fail {
			again.secondTry = merged[i].outcome == fail
			merged[i] = again
		}
	}
	return merged
}

// marker starts each line that package testing itself writes under -test.v=test2json.
const marker = "\x16"

const shownBytes = 4000

// parseResults reads a test binary's output. It fails if the binary ended early, as after a panic.
func parseResults(output string) ([]result, error) {
	var results []result
	printed := map[string]string{}
	current, finished := "", false
	for _, part := range strings.Split(output, marker)[1:] {
		line, rest, _ := strings.Cut(part, "\n")
		switch words := strings.Fields(line); {
		case line == "PASS" || line == "FAIL":
			finished = true
		case len(words) >= 3 && words[0] == "---":
			verdict, name := strings.ToLower(strings.TrimSuffix(words[1], ":")), words[2]
			results = append(results, result{name: name, outcome: outcome(verdict), output: printed[name]})
		case len(words) >= 2 && words[0] == "===":
			current = strings.Join(words[2:], " ")
		}
		printed[current] += rest
	}
	if !finished {
		return nil, fmt.Errorf("the tests ended early:\n%s", lastWords(output))
	}
	return results, nil
}

// lastWords returns the start of a panic's report, or else the end of the output.
func lastWords(output string) string {
	if i := strings.Index(output, "panic: "); i >= 0 {
		output = output[i:min(i+shownBytes, len(output))]
	}
	return strings.ReplaceAll(tail(output), marker, "")
}

func tail(text string) string { return text[max(0, len(text)-shownBytes):] }
