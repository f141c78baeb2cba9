package catalog

import (
	"bytes"
	"encoding/json"
	"strconv"
	"strings"
	"unicode/utf8"
)

// decode is json.Unmarshal into a zero value. That would take three quarters of the time to load
// a log, so the records of most schemas take a shorter way: those that are one flat object, without
// spaces or \u escapes. FuzzDecode holds the two ways to the same result.
func decode[V any](data []byte) (value V, err error) {
	if plain, ok := any(&value).(plainObject); ok && readPlain(data, plain) {
		return value, nil
	}
	value = *new(V)
	err = json.Unmarshal(data, &value)
	return value, err
}

type plainObject interface {
	// readField takes a field's value from s, and reports whether it could.
	readField(name []byte, s *plainScanner) bool
}

func (k *key) readField(name []byte, s *plainScanner) bool {
	switch string(name) {
	case "keytype":
		return s.text(&k.Type)
	case "subject":
		return s.text(&k.Subject)
	case "version":
		return readNumber(s, &k.Version)
	case "magic":
		return readNumber(s, &k.Magic)
	}
	return false
}

func (v *schemaValue) readField(name []byte, s *plainScanner) bool {
	switch string(name) {
	case "subject":
		return s.text(&v.Subject)
	case "version":
		return readNumber(s, &v.Version)
	case "id":
		return readNumber(s, &v.ID)
	case "schemaType":
		return s.text((*string)(&v.Format))
	case "schema":
		return s.text(&v.Text)
	case "deleted":
		v.Deleted = s.skip("true")
		return v.Deleted || s.skip("false")
	case "guid", "md5": // Confluent's, which follow from the rest
		return s.text(new(string))
	}
	return false
}

func readPlain(data []byte, into plainObject) bool {
	s := &plainScanner{data}
	for opening := `{"`; s.skip(opening); opening = `,"` {
		name, rest, _ := bytes.Cut(s.rest, []byte(`":`))
		if s.rest = rest; !into.readField(name, s) {
			return false
		}
		if string(s.rest) == "}" {
			return true
		}
	}
	return false
}

type plainScanner struct{ rest []byte }

func (s *plainScanner) skip(prefix string) (found bool) {
	s.rest, found = bytes.CutPrefix(s.rest, []byte(prefix))
	return found
}

// unescaped has the meaning of each byte that may follow a backslash.
var unescaped = [256]byte{'"': '"', '\\': '\\', '/': '/', 'n': '\n', 'r': '\r', 't': '\t'}

func (s *plainScanner) text(into *string) bool {
	if !s.skip(`"`) {
		return false
	}
	text := make([]byte, 0, 1024)
	for at := 0; at < len(s.rest); at++ {
		c := s.rest[at]
		switch {
		case c == '"':
			*into, s.rest = string(text), s.rest[at+1:]
			return utf8.Valid(text)
		case c == '\\' && at+1 < len(s.rest) && unescaped[s.rest[at+1]] != 0:
			at++
			c = unescaped[s.rest[at]]
		case c == '\\' || c < ' ':
			return false
		}
		text = append(text, c)
	}
	return false
}

func readNumber[N int | int32](s *plainScanner, into *N) bool {
	rest := bytes.TrimLeft(s.rest, "0123456789")
	digits := string(s.rest[:len(s.rest)-len(rest)])
	number, err := strconv.ParseInt(digits, 10, 32)
	*into, s.rest = N(number), rest
	return err == nil && (digits == "0" || !strings.HasPrefix(digits, "0"))
}
