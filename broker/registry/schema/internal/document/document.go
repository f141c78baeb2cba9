// Package document has what the formats share about their input: references, limits, and errors at a field.
package document

import (
	"fmt"
	"slices"
	"strings"
)

// Reference is the text of a schema that another may use.
type Reference struct{ Name, Text string }

// Blame says that an error lies in this reference.
func (r Reference) Blame(err error) error { return fmt.Errorf("in reference %.200q: %w", r.Name, err) }

// MaxDepth bounds the nesting of schemas and of values.
const MaxDepth = 500

// MaxNameBytes bounds a type's full name, which every use of its short name multiplies.
const MaxNameBytes = 1000

// LongName is the error for a name past MaxNameBytes.
func LongName(name string) error {
	return fmt.Errorf("in full, the name %.60q is longer than the limit of %d bytes", name, MaxNameBytes)
}

// ErrTooDeep is nesting past MaxDepth.
var ErrTooDeep = fmt.Errorf("nested deeper than the limit of %d levels", MaxDepth)

// Allowance is how many bytes a value of this size may become, and how many steps it may take. A few
// bytes can stand for billions of empty items, so the input's size alone bounds nothing.
func Allowance(inputBytes int) int { return 1<<20 + 200*min(inputBytes, 640<<10) }

// TooLarge is the error for a value that would pass its Allowance.
func TooLarge(inputBytes int) error {
	return fmt.Errorf("a value of %d bytes expands past its limit of %d", inputBytes, Allowance(inputBytes))
}

// FieldError is a fault at one place in a value.
type FieldError struct {
	// outwards has the steps to that place, innermost first.
	outwards []string
	cause    error
}

// At adds the field or index in which err arose, as the calls return.
func At(step any, err error) error {
	if err == nil {
		return nil
	}
	inner, ok := err.(*FieldError) //nolint:errorlint // A wrapped one has its path in its text already.
	if !ok {
		inner = &FieldError{cause: err}
	}
	if index, ok := step.(int); ok {
		inner.outwards = append(inner.outwards, fmt.Sprintf("[%d]", index))
	} else {
		inner.outwards = append(inner.outwards, fmt.Sprintf(".%.100s", step))
	}
	return inner
}

func (e *FieldError) Error() string {
	steps := slices.Clone(e.outwards)
	slices.Reverse(steps)
	return fmt.Sprintf("at %.300s: %v", strings.TrimPrefix(strings.Join(steps, ""), "."), e.cause)
}

func (e *FieldError) Unwrap() error { return e.cause }
