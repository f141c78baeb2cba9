// Package differential sends the same requests to Klamm and to Apache Kafka and
// compares the decoded replies field by field. It is not offered to other programs.
package differential

import (
	"context"
	"fmt"
	"log"
	"maps"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/klamm-io/klamm/compat-tests/conformance/suite"
)

const (
	absent        = "(absent)"
	maxShownLines = 20
	maxKafkaRuns  = 3
)

// pair is the two clusters of a comparison.
type pair struct{ klamm, kafka *suite.Cluster }

// run runs a variant on both clusters at once. Kafka applies metadata, loads
// coordinators and writes markers in the background, so a slow moment can change
// its replies: where they disagree with Klamm's, it is asked again. Klamm has
// one try, and must match one whole run of Kafka's.
func (p pair) run(ctx context.Context, v suite.Variant) (klamm, kafka suite.Result) {
	scope := suite.NewScope()
	var wg sync.WaitGroup
	wg.Go(func() { klamm = suite.Run(ctx, p.klamm, v, scope) })
	wg.Go(func() { kafka = suite.Run(ctx, p.kafka, v, scope) })
	wg.Wait()
	for runs := 1; runs < maxKafkaRuns && klamm.Status == suite.Passed && kafka.Status != suite.Skipped; runs++ {
		problems := verdict(klamm, kafka)
		if problems == "" {
			break
		}
		log.Printf("asking Kafka again about %s:\n%s", v.Path(), problems)
		kafka = suite.Run(ctx, p.kafka, v, scope.Renamed())
	}
	return klamm, kafka
}

// verdict returns what is wrong with two runs of one variant, or "" if they agree.
func verdict(klamm, kafka suite.Result) string {
	var problems []string
	if kafka.Status == suite.Failed {
		problems = append(problems, "The case fails on Kafka, so it is wrong:\n"+kafka.Message)
	}
	if klamm.Status == suite.Failed {
		problems = append(problems, "The case fails on Klamm:\n"+klamm.Message)
	}
	problems = append(problems, compare(klamm.Transcript, kafka.Transcript)...)
	ours, theirs := len(klamm.Transcript.Exchanges), len(kafka.Transcript.Exchanges)
	if len(problems) == 0 && ours != theirs {
		problems = append(problems, fmt.Sprintf("The case made %d exchanges with Klamm and %d with Kafka.", ours, theirs))
	}
	return strings.Join(problems, "\n")
}

// compare describes each exchange whose replies differ.
func compare(klamm, kafka *suite.Transcript) []string {
	var varying []*regexp.Regexp
	for _, pattern := range kafka.Varying {
		varying = append(varying, regexp.MustCompile(pattern))
	}
	ours, theirs := flatten(klamm), flatten(kafka)
	var problems []string
	for i := range min(len(ours), len(theirs)) {
		lines := differences(ours[i], theirs[i], varying)
		if len(lines) > maxShownLines {
			lines = append(lines[:maxShownLines], fmt.Sprintf("  and %d more", len(lines)-maxShownLines))
		}
		if e := kafka.Exchanges[i]; len(lines) > 0 {
			problems = append(problems, fmt.Sprintf("Reply %d differs (%s) to %s\n%s", i+1, e.Source, suite.Describe(e.Request), strings.Join(lines, "\n")))
		}
	}
	return problems
}

func differences(klamm, kafka fields, varying []*regexp.Regexp) []string {
	all := maps.Clone(klamm)
	maps.Copy(all, kafka)
	var lines []string
	var lastAbsent string
	for _, path := range slices.Sorted(maps.Keys(all)) {
		d := difference{path: path, klamm: klamm.get(path), kafka: kafka.get(path)}
		if d.klamm == d.kafka || isDeliberate(d) || slices.ContainsFunc(varying, func(r *regexp.Regexp) bool { return r.MatchString(path) }) {
			continue
		}
		// One line is enough for an element that only one side has.
		if d.klamm == absent || d.kafka == absent {
			if lastAbsent != "" && strings.HasPrefix(path, lastAbsent) {
				continue
			}
			lastAbsent = path[:strings.LastIndexByte(path, ']')+1]
		}
		lines = append(lines, fmt.Sprintf("  %s: Klamm %s, Kafka %s", path, d.klamm, d.kafka))
	}
	return lines
}

func (f fields) get(path string) string {
	if value, ok := f[path]; ok {
		return value
	}
	return absent
}
