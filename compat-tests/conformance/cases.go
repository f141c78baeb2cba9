// Package conformance holds the conformance cases: what a broker must do to pass for
// Apache Kafka. Its test runs them against Klamm, Kafka or any address, and
// package differential compares Klamm's replies to them with Kafka's.
// It is not offered to other programs.
package conformance

import "github.com/klamm-io/klamm/compat-tests/conformance/suite"

var cases []suite.Case

// Cases returns every case.
func Cases() []suite.Case { return cases }

// add files cases under a feature, which is a row of the report. Several files may share one.
func add(feature string, more ...suite.Case) {
	for _, c := range more {
		c.Feature = feature
		cases = append(cases, c)
	}
}

// since returns now from version first on, and before below it.
func since[V any](version, first int16, now, before V) V {
	if version >= first {
		return now
	}
	return before
}
