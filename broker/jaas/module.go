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

var errOptions = errors.New(`must go on with options as name="value", and end with one semicolon`)

// ParseModule reads `CLASS FLAG name="value" ...;`. It knows no comments, so that a
// password without quotes may have slashes. An error continues a sentence that names the text.
func ParseModule(text string) (Module, error) {
	l := newLexer(text)
	m, err := readModule(l)
	if err == nil && strings.TrimSpace(l.rest) != "" {
		return Module{}, errOptions
	}
	return m, err
}

// ParseModules is ParseModule for one or more, as a file's section has them.
func ParseModules(text string) (modules []Module, err error) {
	for l := newLexer(text); modules == nil || strings.TrimSpace(l.rest) != ""; {
		m, err := readModule(l)
		if err != nil {
			return nil, err
		}
		modules = append(modules, m)
	}
	return modules, nil
}

func readModule(l *lexer) (Module, error) {
	l.space()
	m := Module{Class: l.until(spaces), Options: map[string]string{}}
	l.space()
	flag := strings.ToLower(l.until(spaces + ";"))
	if !slices.Contains([]string{"required", "requisite", "sufficient", "optional"}, flag) {
		return Module{}, errors.New(`must begin with a login module and "required"`)
	}
	// As in Java, an option may follow the last one's closing quote at once.
	for l.space(); l.literal(";") == ""; l.space() {
		if !m.readOption(l) {
			return Module{}, errOptions
		}
	}
	return m, nil
}

func (m Module) readOption(l *lexer) (ok bool) {
	var name string
	if !l.isAtQuote() {
		name = l.until(spaces + "=;")
	} else if token := l.quoted(); token != "" {
		name = unquote(token)
	}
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
