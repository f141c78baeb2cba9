// Package verdict has the result of a compatibility check.
package verdict

import (
	"fmt"
	"slices"
)

// Incompatibility is one reason why a reader's schema cannot read what a writer's allows.
type Incompatibility struct {
	// Rule is the broken rule, under Confluent's name where it has one.
	Rule string
	// Path leads to the field. It is empty for the schema as a whole.
	Path    string
	Message string
}

func (i Incompatibility) String() string {
	if i.Path == "" {
		return i.Rule + ": " + i.Message
	}
	return i.Rule + " at " + i.Path + ": " + i.Message
}

const (
	// MaxSteps bounds one check, since unions can make it quadratic or worse.
	MaxSteps = 5_000_000
	// maxListed is as many reasons as anybody reads.
	maxListed = 20
)

// Of returns a list of one.
func Of(rule, path, format string, args ...any) []Incompatibility {
	return []Incompatibility{{Rule: rule, Path: path, Message: fmt.Sprintf(format, args...)}}
}

// TooComplex is the verdict of a check that ran out of steps. What is not proved is not called compatible.
func TooComplex() []Incompatibility {
	return Of("TOO_COMPLEX", "", "the schemas could not be compared within %d steps", MaxSteps)
}

// Join adds to list what is new to it, while there is room. It changes neither argument.
func Join(list, more []Incompatibility) []Incompatibility {
	for _, one := range more {
		if len(list) < maxListed && !slices.Contains(list, one) {
			list = append(slices.Clip(list), one)
		}
	}
	return list
}
