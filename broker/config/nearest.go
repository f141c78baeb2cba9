package config

import (
	"iter"

	"github.com/klamm-io/klamm/protocol/spelling"
)

// didYouMean returns a clause that offers the candidate nearest to name, or
// nothing if none is near enough to be what was meant.
func didYouMean(name string, candidates iter.Seq[string]) string {
	if nearest := spelling.Nearest(name, candidates); nearest != "" {
		return "; did you mean " + nearest + "?"
	}
	return ""
}
