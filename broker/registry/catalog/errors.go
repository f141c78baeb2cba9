package catalog

import "fmt"

// Code is one of Confluent's error codes. Its first three digits are the HTTP status.
type Code int

// The codes.
const (
	SubjectNotFound       Code = 40401
	VersionNotFound       Code = 40402
	SchemaNotFound        Code = 40403
	SubjectSoftDeleted    Code = 40404
	SubjectNotSoftDeleted Code = 40405
	VersionSoftDeleted    Code = 40406
	VersionNotSoftDeleted Code = 40407
	ConfigNotFound        Code = 40408
	ModeNotFound          Code = 40409
	Forbidden             Code = 40301
	Incompatible          Code = 409
	InvalidSchema         Code = 42201
	InvalidVersion        Code = 42202
	InvalidCompatibility  Code = 42203
	InvalidMode           Code = 42204
	NotPermitted          Code = 42205
	ReferenceExists       Code = 42206
	InvalidSubject        Code = 42208
	TooLarge              Code = 42209
	InvalidRuleSet        Code = 42210
	ContextNotEmpty       Code = 42211
	StoreFailed           Code = 50001
	TimedOut              Code = 50002
)

// Status returns the HTTP status that goes with the code.
func (c Code) Status() int {
	if c >= 1000 {
		return int(c) / 100
	}
	return int(c)
}

// Error is a refusal, as the API sends it.
type Error struct {
	Code    Code   `json:"error_code"`
	Message string `json:"message"`
}

func (e *Error) Error() string { return e.Message }

// Errorf returns an *Error.
func Errorf(code Code, format string, args ...any) error {
	return &Error{code, fmt.Sprintf(format, args...)}
}

// Clients match the text of these three, so it is Confluent's.

func errNoSubject(s Subject) error { return Errorf(SubjectNotFound, "Subject '%s' not found.", s) }

func errNoVersion(number int32) error {
	return Errorf(VersionNotFound, "Version %d not found.", number)
}

// ErrNoSchema says that no schema has an id or a GUID.
func ErrNoSchema(id string) error { return Errorf(SchemaNotFound, "Schema %.100s not found", id) }
