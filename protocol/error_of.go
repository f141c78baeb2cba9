package protocol

import "github.com/twmb/franz-go/pkg/kerr"

// ErrorOf undoes Code and Message: it returns the error in a reply's two fields, or nil.
func ErrorOf(code int16, message *string) error {
	switch kind := kerr.TypedErrorForCode(code); {
	case kind == nil:
		return nil
	case message == nil:
		return kind
	default:
		return &Error{Kind: kind, Message: *message}
	}
}
