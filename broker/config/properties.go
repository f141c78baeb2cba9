package config

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"strconv"
	"strings"
	"unicode/utf16"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

const (
	maxFileBytes = 4 << 20
	blanks       = " \t\f\u00a0" // the no-break space comes with text copied from web pages
)

// ReadFile reads a Java properties file. Each entry's origin is its line.
func ReadFile(path string) ([]Entry, error) {
	data, err := readSmallFile(path)
	if err != nil {
		return nil, fmt.Errorf("cannot read the properties file: %w", err)
	}
	return parseProperties(path, data)
}

func readSmallFile(path string) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer func() { _ = file.Close() }()
	data, err := io.ReadAll(io.LimitReader(file, maxFileBytes+1))
	if len(data) > maxFileBytes {
		return nil, fmt.Errorf("%s is over %d MiB, too large for settings", path, maxFileBytes>>20)
	}
	return data, err
}

func parseProperties(path string, data []byte) ([]Entry, error) {
	text, _, err := transform.String(unicode.BOMOverride(unicode.UTF8.NewDecoder()), string(data))
	if err != nil || strings.Contains(text, "\x00") {
		return nil, fmt.Errorf("%s is not a text file; save it as UTF-8", path)
	}
	text = strings.ReplaceAll(strings.ReplaceAll(text, "\r\n", "\n"), "\r", "\n")
	lines := strings.Split(text, "\n")

	var entries []Entry
	for i := 0; i < len(lines); i++ {
		// Files that were joined together have a byte order mark in the middle.
		line := strings.TrimLeft(lines[i], blanks+"\ufeff")
		if line == "" || line[0] == '#' || line[0] == '!' {
			continue
		}
		origin := path + " line " + strconv.Itoa(i+1)
		var logical strings.Builder
		for continues(line) {
			logical.WriteString(strings.TrimSuffix(strings.TrimRight(line, blanks), `\`))
			if line = ""; i+1 < len(lines) {
				i++
				line = strings.TrimLeft(lines[i], blanks)
			}
		}
		logical.WriteString(line)
		if logical.Len() == 0 {
			continue
		}
		entry, err := parseProperty(logical.String(), origin)
		if err != nil {
			return nil, err
		}
		entries = append(entries, entry)
	}
	return entries, nil
}

func parseProperty(line, origin string) (Entry, error) {
	rawName, rawValue := splitProperty(line)
	name, nameErr := unescape(rawName)
	value, valueErr := unescape(rawValue)
	if err := cmp.Or(nameErr, valueErr); err != nil {
		return Entry{}, fmt.Errorf("%s (%s) %w", printable(rawName), origin, err)
	}
	if strings.ContainsRune(line, utf8.RuneError) {
		return Entry{}, fmt.Errorf("%s (%s) has a character in another encoding; save the file as UTF-8",
			printable(rawName), origin)
	}
	return Entry{name, value, origin}, nil
}

// continues reports whether a line ends in a backslash that is not itself
// escaped. Unlike Java it overlooks blanks after it, which nobody can see.
func continues(line string) bool {
	line = strings.TrimRight(line, blanks)
	return (len(line)-len(strings.TrimRight(line, `\`)))%2 == 1
}

// splitProperty cuts a line at the first =, : or blank that is not escaped.
func splitProperty(line string) (name, value string) {
	escaped := false
	for i, r := range line {
		if !escaped && strings.ContainsRune("=:"+blanks, r) {
			value = strings.TrimLeft(line[i:], blanks)
			if value != "" && (value[0] == '=' || value[0] == ':') {
				value = value[1:]
			}
			return line[:i], strings.Trim(value, blanks)
		}
		escaped = !escaped && r == '\\'
	}
	return line, ""
}

var errBadEscape = errors.New(`has \u without four hexadecimal digits; write a backslash as \\, or use / in a path`)

func unescape(text string) (string, error) {
	if !strings.Contains(text, `\`) {
		return text, nil
	}
	// Escapes spell UTF-16 units, so a character may take two of them.
	var units []uint16
	for runes := []rune(text); len(runes) > 0; {
		r := runes[0]
		runes = runes[1:]
		if r != '\\' || len(runes) == 0 {
			units = utf16.AppendRune(units, r)
			continue
		}
		r, runes = runes[0], runes[1:]
		if i := strings.IndexRune("tnrf", r); i >= 0 {
			r = rune("\t\n\r\f"[i])
		} else if r == 'u' {
			unit, err := strconv.ParseUint(string(runes[:min(4, len(runes))]), 16, 16)
			if err != nil || len(runes) < 4 {
				return text, errBadEscape
			}
			units, runes = append(units, uint16(unit)), runes[4:]
			continue
		}
		units = utf16.AppendRune(units, r)
	}
	return string(utf16.Decode(units)), nil
}
