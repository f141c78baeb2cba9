// Package jaas reads the syntax in which Kafka's users configure SASL logins, that of
// Java's Authentication and Authorization Service. A sasl.jaas.config setting holds one
// login module (ParseModule), and a file holds several in named sections (SplitFile):
//
//	KafkaServer {
//	  org.apache.kafka.common.security.plain.PlainLoginModule required user_ann="secret";
//	};
//
// No error quotes the text, which holds passwords.
//
// It is not offered to other programs.
package jaas

import "strings"

const spaces = " \t\n\f\r"

// lexer cuts tokens off the front of a text. Each method returns its token as it was
// written, or "" if the text does not begin with one.
type lexer struct {
	rest string
	line int // on which rest begins
}

func newLexer(text string) *lexer { return &lexer{rest: text, line: 1} }

func (l *lexer) cut(bytes int) (token string) {
	token, l.rest = l.rest[:bytes], l.rest[bytes:]
	l.line += strings.Count(token, "\n")
	return token
}

func (l *lexer) isAt(prefix string) bool { return strings.HasPrefix(l.rest, prefix) }

func (l *lexer) isAtQuote() bool { return l.isAt(`"`) || l.isAt(`'`) }

func (l *lexer) isAtComment() bool { return l.isAt("//") || l.isAt("/*") }

func (l *lexer) literal(text string) string {
	if !l.isAt(text) {
		return ""
	}
	return l.cut(len(text))
}

func (l *lexer) space() { l.cut(len(l.rest) - len(strings.TrimLeft(l.rest, spaces))) }

// until ends before the first of the stops.
func (l *lexer) until(stops string) string {
	if end := strings.IndexAny(l.rest, stops); end >= 0 {
		return l.cut(end)
	}
	return l.cut(len(l.rest))
}

// quoted needs isAtQuote. It returns "" if the quote is never closed.
func (l *lexer) quoted() string {
	for i := 1; i < len(l.rest); i++ {
		switch l.rest[i] {
		case '\\':
			i++
		case l.rest[0]:
			return l.cut(i + 1)
		}
	}
	return ""
}

// comment needs isAtComment. It returns "" if the comment is never closed.
func (l *lexer) comment() string {
	if l.isAt("//") {
		return l.until("\r\n")
	}
	if end := strings.Index(l.rest[2:], "*/"); end >= 0 {
		return l.cut(end + 4)
	}
	return ""
}

// Quote writes a value so that ParseModule reads it back.
func Quote(value string) string {
	return `"` + strings.NewReplacer(`\`, `\\`, `"`, `\"`).Replace(value) + `"`
}

func unquote(token string) string {
	return strings.NewReplacer(`\\`, `\`, `\"`, `"`, `\'`, `'`).Replace(token[1 : len(token)-1])
}
