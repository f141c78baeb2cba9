package differential

import (
	"regexp"
	"slices"
)

// difference is one field on which the two replies disagree.
type difference struct{ path, klamm, kafka string }

// allowance excuses a deliberate difference. Each is explained in docs/compatibility.md.
type allowance struct {
	// path, klamm and kafka must all match.
	path, klamm, kafka *regexp.Regexp
}

func allow(path, klamm, kafka string) allowance {
	whole := func(pattern string) *regexp.Regexp { return regexp.MustCompile("^(?:" + pattern + ")$") }
	return allowance{whole(path), whole(klamm), whole(kafka)}
}

const (
	anything = `.*`
	missing  = `\(absent\)`
)

var allowances = []allowance{
	// The epoch is a position in each cluster's own metadata log.
	allow(`ApiVersions\.FinalizedFeaturesEpoch`, `\d+`, `\d+`),
}

func isDeliberate(d difference) bool {
	return slices.ContainsFunc(allowances, func(a allowance) bool {
		return a.path.MatchString(d.path) && a.klamm.MatchString(d.klamm) && a.kafka.MatchString(d.kafka)
	})
}
