package config

import (
	"iter"
	"strings"
)

const longestComparedName = 100

// didYouMean returns a clause that offers the candidate nearest to name, or
// nothing if none is near enough to be what was meant.
func didYouMean(name string, candidates iter.Seq[string]) string {
	if len(name) > longestComparedName {
		return ""
	}
	name = strings.NewReplacer("_", ".", "-", ".").Replace(strings.ToLower(name))
	best, bestDistance := "", max(2, len(name)/4)+1
	for candidate := range candidates {
		distance := editDistance(name, candidate, bestDistance)
		if distance < bestDistance || distance == bestDistance && candidate < best {
			best, bestDistance = candidate, distance
		}
	}
	if best == "" {
		return ""
	}
	return "; did you mean " + best + "?"
}

// editDistance is the Levenshtein distance, or any larger number once it exceeds limit.
func editDistance(a, b string, limit int) int {
	if max(len(a)-len(b), len(b)-len(a)) > limit {
		return limit + 1
	}
	var row [longestComparedName + 1]int
	for i := range len(a) + 1 {
		row[i] = i
	}
	for j := range len(b) {
		diagonal := row[0]
		row[0]++
		least := row[0]
		for i := range len(a) {
			substitute := diagonal
			if a[i] != b[j] {
				substitute++
			}
			diagonal = row[i+1]
			row[i+1] = min(substitute, row[i]+1, row[i+1]+1)
			least = min(least, row[i+1])
		}
		if least > limit {
			return least
		}
	}
	return row[len(a)]
}
