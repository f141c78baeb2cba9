package catalog

import (
	"cmp"
	"strings"
	"unicode"
	"unicode/utf8"
)

// The contexts that have a meaning of their own.
const (
	DefaultContext = "."
	// AnyContext matches every context in a search.
	AnyContext = "*"
	// globalContext holds no schema, only the config and mode that all contexts fall back on.
	globalContext = ".__GLOBAL"
)

const maxNameBytes = 1024

// Subject is a name in a context. Each context has its own subjects and its own ids.
// Without a name it stands for the context itself, which can have a config and a mode.
type Subject struct{ Context, Name string }

// ParseSubject reads "name" or ":.context:name". The first is in the context given.
func ParseSubject(text, context string) Subject {
	if !strings.HasPrefix(text, ":.") && !strings.HasPrefix(text, ":*:") {
		return Subject{context, text}
	}
	context, name, _ := strings.Cut(text[1:], ":")
	return Subject{context, name}
}

// ParseContext reads a context's name, with or without its dot and colons.
func ParseContext(text string) string {
	return DefaultContext + strings.TrimPrefix(strings.Trim(text, ":"), DefaultContext)
}

// String leaves the default context out.
func (s Subject) String() string {
	if s.Context == DefaultContext {
		return s.Name
	}
	return ":" + s.Context + ":" + s.Name
}

// MarshalText gives JSON the same form as String.
func (s Subject) MarshalText() ([]byte, error) { return []byte(s.String()), nil }

// Covers reports whether s, as a prefix to search by, matches other.
func (s Subject) Covers(other Subject) bool {
	return (s.Context == AnyContext || s.Context == other.Context) && strings.HasPrefix(other.Name, s.Name)
}

// IsContext reports whether s stands for a whole context.
func (s Subject) IsContext() bool { return s.Name == "" }

func (s Subject) compare(other Subject) int {
	return cmp.Or(strings.Compare(s.Context, other.Context), strings.Compare(s.Name, other.Name))
}

// scopes returns where the config and mode of s come from, the nearest first.
func (s Subject) scopes() [3]Subject {
	return [3]Subject{s, {Context: s.Context}, {Context: globalContext}}
}

// checkScope refuses what cannot be stored, or would be read back as another subject.
func (s Subject) checkScope() error {
	switch text := s.String(); {
	case len(text) > maxNameBytes:
		return Errorf(InvalidSubject, "The subject %.40q… is over %d bytes long", text, maxNameBytes)
	case !utf8.ValidString(text), strings.ContainsFunc(text, unicode.IsControl), s.Context == AnyContext,
		ParseSubject(text, DefaultContext) != s:
		return Errorf(InvalidSubject, "%q cannot be a subject", text)
	}
	return nil
}

func (s Subject) checkForSchemas() error {
	if s.IsContext() || s.Context == globalContext || s.Name == "__GLOBAL" || s.Name == "__EMPTY" {
		return Errorf(InvalidSubject, "%.100q cannot hold schemas", s.String())
	}
	return s.checkScope()
}
