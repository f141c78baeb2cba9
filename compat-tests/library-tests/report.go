package main

import (
	"fmt"
	"io"
	"slices"
	"strings"
	"text/tabwriter"
	"time"
)

// exception is a reason for which some tests do not simply pass on both brokers.
type exception struct {
	reason       string
	klamm, kafka outcome
	// tests are the full names of tests or subtests.
	tests []string
}

func (e exception) on(broker brokerKind) outcome {
	if broker == kafka {
		return e.kafka
	}
	return e.klamm
}

func omittedTests(exceptions []exception, broker brokerKind) (names []string) {
	for _, e := range exceptions {
		if e.on(broker) == omitted {
			names = append(names, e.tests...)
		}
	}
	return names
}

// report is the verdict on one suite.
type report struct {
	suite           string
	took            time.Duration
	tests, subtests map[outcome]int
	// excused has a line for each exception and second try, and surprises a paragraph for each wrong result.
	excused, surprises []string
}

// judge holds results against the exceptions. If the run was complete, each exception must have a result.
func judge(results []result, exceptions []exception, broker brokerKind, complete bool) report {
	r := report{tests: map[outcome]int{}, subtests: map[outcome]int{}}
	expected := map[string]outcome{}
	for _, e := range exceptions {
		var applied []string
		for _, name := range e.tests {
			expected[name] = e.on(broker)
			i := slices.IndexFunc(results, func(got result) bool { return got.name == name })
			if i < 0 && complete {
				r.surprises = append(r.surprises, name+" is an exception, but there is no such test")
			} else if i >= 0 && results[i].outcome != pass {
				applied = append(applied, name)
			}
		}
		if len(applied) > 0 {
			r.excused = append(r.excused, fmt.Sprintf("%s: %s (%s)", e.on(broker), strings.Join(applied, ", "), e.reason))
		}
	}
	for _, got := range results {
		if got.isSubtest() {
			r.subtests[got.outcome]++
		} else {
			r.tests[got.outcome]++
		}
		if got.secondTry && got.outcome == pass {
			r.excused = append(r.excused, "FAILED ONCE, then passed alone: "+got.name)
		}
		want, excepted := expected[got.name]
		if !excepted {
			want = pass
		}
		if !meets(got, want, results) {
			r.surprises = append(r.surprises, fmt.Sprintf("%s: %s, expected %s\n%s", got.name, got.outcome, want, tail(got.output)))
		}
	}
	return r
}

func meets(got result, want outcome, all []result) bool {
	if got.outcome == want || got.outcome == omitted {
		return true
	}
	// A test fails with its subtests, which are judged by themselves.
	return got.outcome == fail && slices.ContainsFunc(all, func(other result) bool {
		return other.outcome == fail && strings.HasPrefix(other.name, got.name+"/")
	})
}

func printReports(w io.Writer, reports []report) {
	for _, r := range reports {
		for _, line := range r.excused {
			fmt.Fprintf(w, "%s, %s\n", r.suite, line)
		}
		for _, paragraph := range r.surprises {
			fmt.Fprintf(w, "\nUNEXPECTED in %s: %s\n", r.suite, paragraph)
		}
	}
	table := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "\nSUITE\tPASS\tFAIL\tSKIP\tNOT RUN\tUNEXPECTED\tTIME")
	for _, r := range reports {
		fmt.Fprint(table, r.suite)
		for _, o := range []outcome{pass, fail, skip, omitted} {
			fmt.Fprintf(table, "\t%d (%d)", r.tests[o], r.subtests[o])
		}
		fmt.Fprintf(table, "\t%d\t%v\n", len(r.surprises), r.took.Round(time.Second))
	}
	_ = table.Flush() // There is nowhere else to say that output fails.
	fmt.Fprintln(w, "Subtests are in parentheses.")
}
