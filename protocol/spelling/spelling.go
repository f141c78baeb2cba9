// Package spelling finds what a user meant by a name that does not exist.
//
// It is not offered to other programs.
package spelling

import (
	"iter"
	"strings"

	"github.com/agnivade/levenshtein"
)

const (
	// maxNameBytes is above the longest topic name. Comparing takes quadratic time.
	maxNameBytes = 255
	// shortNameBytes is so little that most other short names are two edits away.
	shortNameBytes = 3
)

// Nearest returns the known name that is the fewest edits from name, if they are few enough to be
// a slip. Failing that, it returns the shortest that begins with name, or else "". Case, dots,
// dashes and underscores do not count, and the order of known does not matter.
func Nearest(name string, known iter.Seq[string]) string {
	if len(name) > maxNameBytes {
		return ""
	}
	name = fold(name)
	limit := maxEdits(name)
	var edited, completed choice
	for candidate := range known {
		folded := fold(candidate)
		if max(len(folded)-len(name), len(name)-len(folded)) <= limit {
			if edits := levenshtein.ComputeDistance(name, folded); edits <= limit {
				edited.consider(candidate, edits)
			}
		}
		if len(name) > shortNameBytes && strings.HasPrefix(folded, name) {
			completed.consider(candidate, len(folded))
		}
	}
	if edited.name != "" {
		return edited.name
	}
	return completed.name
}

// maxEdits is at least two for all but short names, since swapped letters count as two.
func maxEdits(name string) int {
	if len(name) <= shortNameBytes {
		return 1
	}
	return min(max(len(name)/4, 2), 5)
}

func fold(name string) string {
	return strings.Map(func(r rune) rune {
		if r == '.' || r == '-' || r == '_' {
			return -1
		}
		return r
	}, strings.ToLower(name))
}

// choice is the name with the lowest cost so far, and of several the first in the alphabet.
type choice struct {
	name string
	cost int
}

func (c *choice) consider(name string, cost int) {
	if c.name == "" || cost < c.cost || cost == c.cost && name < c.name {
		*c = choice{name, cost}
	}
}
