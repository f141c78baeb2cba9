package main

import (
	"fmt"
	"strings"
)

type outcome string

const (
	pass    outcome = "pass"
	fail    outcome = "fail"
	skip    outcome = "skip"    // by the test itself
	omitted outcome = "not run" // by this program
	// either is an expectation only, for a test whose passing is a matter of timing.
	either outcome = "pass or fail"
)

// result is how a test or subtest ended.
type result struct {
	name    string
	outcome outcome
	output  string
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
			name := words[2]
			results = append(results, result{name, outcome(strings.ToLower(strings.TrimSuffix(words[1], ":"))), printed[name]})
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
