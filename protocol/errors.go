package protocol

import (
	"context"
	"errors"
	"fmt"

	"github.com/twmb/franz-go/pkg/kerr"
)

// Error is a Kafka error code with a message that names the cause.
// errors.Is matches it against its kerr value.
type Error struct {
	Kind    *kerr.Error
	Message string
}

// Errorf returns an *Error of the given kind.
func Errorf(kind *kerr.Error, format string, args ...any) error {
	return &Error{Kind: kind, Message: fmt.Sprintf(format, args...)}
}

func (e *Error) Error() string { return e.Kind.Message + ": " + e.Message }

func (e *Error) Unwrap() error { return e.Kind }

// Code returns the error code that a client sees for err: 0 for nil, the code
// of the kerr value that err wraps, REQUEST_TIMED_OUT for an ended context, and
// UNKNOWN_SERVER_ERROR for anything else.
func Code(err error) int16 {
	if err == nil {
		return 0
	}
	if kind, ok := errors.AsType[*kerr.Error](err); ok {
		return kind.Code
	}
	if errors.Is(err, context.DeadlineExceeded) || errors.Is(err, context.Canceled) {
		return kerr.RequestTimedOut.Code
	}
	return kerr.UnknownServerError.Code
}

// Message returns the value of a reply's error message field: nil for nil.
func Message(err error) *string {
	if err == nil {
		return nil
	}
	if described, ok := errors.AsType[*Error](err); ok {
		return new(described.Message)
	}
	if kind, ok := errors.AsType[*kerr.Error](err); ok {
		return new(kind.Description)
	}
	return new(err.Error())
}
