package jaas

import (
	"errors"
	"slices"
	"strings"
)

// Module is one login module: a Java class, and the options that it is given.
type Module struct {
	Class   string
	Options map[string]string
}

// ParseModule reads `CLASS FLAG name="value" ...;`. It knows no comments, so that a
// password without quotes may have slashes. An error continues a sentence that names the text.
func ParseModule(text string) (Module, error) {
	l := newLexer(text)
	l.space()
	m := Module{Class: l.until(spaces), Options: map[string]string{}}
	l.space()
	flag := strings.ToLower(l.until(spaces + ";"))
	if !slices.Contains([]string{"required", "requisite", "sufficient", "optional"}, flag) {
		return Module{}, errors.New(`must begin with a login module and "required"`)
	}
	isWellFormed := true
	for isWellFormed && l.space() != "" && !l.isAt(";") {
		isWellFormed = m.readOption(l)
	}
	if !isWellFormed || strings.TrimSpace(l.rest) != ";" {
		return Module{}, errors.New(`must go on with options as name="value", and end with one semicolon`)
	}
	return m, nil
}

func (m Module) readOption(l *lexer) (ok bool) {
	name := l.until(spaces + "=;")
	if l.space(); name == "" || l.literal("=") == "" {
		return false
	}
	if l.space(); !l.isAtQuote() {
		m.Options[name] = l.until(spaces + `;"'`)
		return m.Options[name] != ""
	}
	token := l.quoted()
	if token != "" {
		m.Options[name] = unquote(token)
	}
	return token != ""
}
