package jaas

import (
	"errors"
	"fmt"
	"strings"
)

// Statement is a login module in a file. Its Text, without comments, is for ParseModule.
type Statement struct {
	Section, Text string
	Line          int
}

// SplitFile reads `SECTION { MODULE ...; ... };` with Java's comments. It leaves the modules
// unparsed, since those of other programs' sections need not make sense to us. An error
// continues a sentence that names the file.
func SplitFile(text string) (statements []Statement, err error) {
	var pending strings.Builder
	section, firstLine := "", 1
	for l := newLexer(strings.TrimPrefix(text, "\ufeff")); l.rest != ""; {
		line, isComment := l.line, l.isAtComment()
		token, sofar := nextInFile(l), strings.TrimSpace(pending.String())
		switch {
		case token == "":
			return nil, fmt.Errorf("line %d opens a quote or a comment that is never closed", line)
		case isComment:
			pending.WriteByte(' ')
		case token == "{" && len(strings.Fields(sofar)) > 1:
			return nil, fmt.Errorf("line %d has words before the name of a section; a comment begins with //", firstLine)
		case token == "{" && section == "" && sofar != "":
			section = sofar
			pending.Reset()
		case token == "}" && section != "" && sofar == "":
			section = ""
		case token == ";" && section != "" && sofar != "":
			statements = append(statements, Statement{section, sofar + ";", firstLine})
			pending.Reset()
		case token == ";" && sofar == "":
		case token == "{" || token == "}" || token == ";":
			return nil, fmt.Errorf("line %d has a %s out of place; "+
				"each login module ends with a semicolon, inside NAME { }", line, token)
		default:
			if sofar == "" {
				firstLine = line
			}
			pending.WriteString(token)
		}
	}
	if section != "" || strings.TrimSpace(pending.String()) != "" {
		return nil, errors.New("ends before its last section does")
	}
	return statements, nil
}

// nextInFile returns a comment, a quoted string or one byte; "" if the first two do not end.
func nextInFile(l *lexer) string {
	switch {
	case l.isAtComment():
		return l.comment()
	case l.isAtQuote():
		return l.quoted()
	}
	return l.cut(1)
}
