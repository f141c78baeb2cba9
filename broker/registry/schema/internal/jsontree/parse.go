package jsontree

import (
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"unicode/utf8"

	"github.com/klamm-io/klamm/broker/registry/schema/internal/document"
)

// Parse reads one JSON value.
func Parse(text string) (*Value, error) {
	if !utf8.ValidString(text) {
		return nil, errors.New("not JSON: the text is not UTF-8")
	}
	err := json.Unmarshal([]byte(text), new(json.RawMessage))
	if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
		if strings.Contains(err.Error(), "exceeded max depth") {
			return nil, document.ErrTooDeep
		}
		before := text[:syntax.Offset]
		line, column := 1+strings.Count(before, "\n"), len(before)-1-strings.LastIndexByte(before, '\n')
		return nil, fmt.Errorf("not JSON: %w, at %d:%d", err, line, column)
	}
	return (&scanner{text}).value(0)
}

// scanner takes apart text that is known to be JSON.
type scanner struct{ rest string }

// peek passes over all that only separates values.
func (s *scanner) peek() byte {
	s.rest = strings.TrimLeft(s.rest, " \t\r\n,:")
	return s.rest[0]
}

func (s *scanner) take(n int) (taken string) {
	taken, s.rest = s.rest[:n], s.rest[n:]
	return taken
}

func (s *scanner) value(depth int) (*Value, error) {
	switch s.peek() {
	case '"':
		return NewString(s.string()), nil
	case 'n':
		return &Value{kind: Null, Text: s.take(len("null"))}, nil
	case 't':
		return &Value{kind: Bool, Text: s.take(len("true"))}, nil
	case 'f':
		return &Value{kind: Bool, Text: s.take(len("false"))}, nil
	case '[':
		return s.container(&Value{kind: Array}, ']', depth+1)
	case '{':
		return s.container(&Value{kind: Object}, '}', depth+1)
	}
	return &Value{kind: Number, Text: s.take(len(s.rest) - len(strings.TrimLeft(s.rest, "+-.0123456789eE")))}, nil
}

func (s *scanner) container(v *Value, end byte, depth int) (*Value, error) {
	if depth > document.MaxDepth {
		return nil, document.ErrTooDeep
	}
	for s.take(1); s.peek() != end; {
		var name string
		if v.kind == Object {
			name = s.string()
		}
		part, err := s.value(depth)
		switch {
		case err != nil:
			return nil, err
		case v.kind == Object:
			v.set(name, part)
		default:
			v.Items = append(v.Items, part)
		}
	}
	s.take(1)
	return v, nil
}

func (s *scanner) string() string {
	quoted := s.take(stringLength(s.rest))
	text := quoted[1 : len(quoted)-1]
	if strings.Contains(text, `\`) {
		_ = json.Unmarshal([]byte(quoted), &text) // Parse has checked it.
	}
	return text
}

// stringLength measures the string with which text starts, quotes included.
func stringLength(text string) int {
	for i := 1; i < len(text); i++ {
		switch text[i] {
		case '\\':
			i++
		case '"':
			return i + 1
		}
	}
	return len(text)
}

// BlankComments turns comments in C's two styles into spaces, so that lines and columns stay.
func BlankComments(text string) string {
	blanked := []byte(text)
	for i := 0; i < len(text); i++ {
		closer := "\n"
		switch rest := text[i:]; {
		case rest[0] == '"':
			i += stringLength(rest) - 1
			continue
		case strings.HasPrefix(rest, "/*"):
			closer = "*/"
		case !strings.HasPrefix(rest, "//"):
			continue
		}
		_, after, closed := strings.Cut(text[i+2:], closer)
		if !closed && closer != "\n" {
			break
		}
		for ; i < len(text)-len(after); i++ {
			if text[i] != '\n' {
				blanked[i] = ' '
			}
		}
		i--
	}
	return string(blanked)
}
