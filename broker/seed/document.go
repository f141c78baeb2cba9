package seed

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"iter"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"go.yaml.in/yaml/v3"
	textunicode "golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// maxExpandedBytes bounds what aliases can make of a small file. Each value counts as its text plus valueBytes.
const (
	maxExpandedBytes = 4 * maxFileBytes
	valueBytes       = 32
)

// standardTags are those that libraries write for plain data.
var standardTags = []string{
	"!!str", "!!int", "!!float", "!!bool", "!!null", "!!timestamp", "!!binary", "!!map", "!!seq",
}

// reader walks a YAML document and keeps the first fault that it finds. After a
// fault its methods return zero values, so callers need not check each step.
type reader struct {
	path          string
	err           error
	expandedBytes int
}

// decode returns the top of the document, or nil after a fault.
func (r *reader) decode(data []byte) *yaml.Node {
	text, _, err := transform.Bytes(textunicode.BOMOverride(transform.Nop), data)
	if err != nil {
		r.err = fmt.Errorf("%s is not a text file; save it as UTF-8", r.path)
		return nil
	}
	if r.checkCharacters(text); r.err != nil {
		return nil
	}
	if json.Valid(text) {
		text = respellJSON(text)
	}
	var top, next yaml.Node
	decoder := yaml.NewDecoder(bytes.NewReader(text))
	if err = decoder.Decode(&top); err == nil {
		if err = decoder.Decode(&next); err == nil && !isNull(next.Content[0]) {
			r.fail(&next, "a second document begins here; a seed file is one")
		}
	}
	if err != nil && !errors.Is(err, io.EOF) {
		r.failSyntax(err, text)
	}
	// Were its users lost, the broker would start open.
	if r.err == nil && (len(top.Content) == 0 || isNull(top.Content[0])) {
		r.err = fmt.Errorf("%s is empty; to declare nothing, write version: 1", r.path)
	}
	if r.err != nil {
		return nil
	}
	return top.Content[0]
}

// checkCharacters finds what the YAML library would report without a line, or not at all.
func (r *reader) checkCharacters(text []byte) {
	at := &yaml.Node{}
	for line := range bytes.Lines(text) {
		at.Line++
		first, _ := utf8.DecodeRune(bytes.TrimLeft(line, " "))
		switch {
		case !utf8.Valid(line):
			r.fail(at, "this has a character in another encoding; save the file as UTF-8")
		case bytes.ContainsFunc(line, isStrayControl):
			r.fail(at, "this has a control character; write it as an escape within double quotes")
		case first == '\u00a0':
			r.fail(at, "this is indented with no-break spaces, as text from a web page can be; use plain spaces")
		}
	}
}

// respellJSON replaces the two escapes of JSON that the YAML library lacks: that
// of a slash, and a character written as two halves.
func respellJSON(text []byte) []byte {
	escape := regexp.MustCompile(`\\u[dD][89abAB]..\\u[dD][c-fC-F]..|\\.`)
	return escape.ReplaceAllFunc(text, func(found []byte) []byte {
		var character string
		if len(found) == 2 && found[1] != '/' || json.Unmarshal(fmt.Appendf(nil, `"%s"`, found), &character) != nil {
			return found
		}
		return []byte(character)
	})
}

func (r *reader) failSyntax(err error, text []byte) {
	problem := strings.TrimPrefix(err.Error(), "yaml: ")
	hint := "check the indentation (spaces, not tabs), " +
		"and quote text that has a colon or begins with a sign such as * or @"
	if bytes.Contains(text, []byte(":\u00a0")) {
		hint = "the file has a no-break space after a colon; use a plain one"
	}
	if rest, hasLine := strings.CutPrefix(problem, "line "); hasLine {
		line, problem, _ := strings.Cut(rest, ": ")
		r.err = fmt.Errorf("%s line %s: this is not YAML, here or just below (%s); %s", r.path, line, problem, hint)
	} else if _, rest, isAlias := strings.Cut(problem, "anchor '"); isAlias { // the library names no line for these
		anchor, _, _ := strings.Cut(rest, "'")
		before, _, _ := bytes.Cut(text, []byte("*"+anchor))
		at := &yaml.Node{Line: 1 + bytes.Count(before, []byte("\n"))}
		r.fail(at, "an alias refers to no anchor; quote text that begins with *")
	} else { // nor the first line
		r.err = fmt.Errorf("%s line 1: this is not YAML (%s); %s", r.path, problem, hint)
	}
}

func (r *reader) origin(n *yaml.Node) string { return r.path + " line " + strconv.Itoa(n.Line) }

func (r *reader) fail(at *yaml.Node, format string, args ...any) {
	if r.err == nil {
		r.err = fmt.Errorf("%s: %s", r.origin(at), fmt.Sprintf(format, args...))
	}
}

// visit follows an alias. It returns nil for a value that is absent, and after a fault.
func (r *reader) visit(n *yaml.Node) *yaml.Node {
	if n == nil || r.err != nil {
		return nil
	}
	if n.Kind == yaml.AliasNode {
		n = n.Alias
	}
	if r.expandedBytes += valueBytes + len(n.Value); r.expandedBytes > maxExpandedBytes {
		r.fail(n, "the file, with its aliases spelled out, is too large")
		return nil
	}
	if n.Style&yaml.TaggedStyle != 0 && !slices.Contains(standardTags, n.Tag) {
		r.fail(n, "tags such as %.40q are not read; quote text that begins with !", n.Tag)
		return nil
	}
	return n
}

func isNull(n *yaml.Node) bool { return n.Kind == yaml.ScalarNode && n.Tag == "!!null" }

func isBlank(n *yaml.Node) bool { return isNull(n) && n.Value == "" && n.Style&yaml.TaggedStyle == 0 }

// items yields the members of a list, which may be absent.
func (r *reader) items(n *yaml.Node, what string) iter.Seq[*yaml.Node] {
	return func(yield func(*yaml.Node) bool) {
		if n = r.visit(n); n == nil || isNull(n) {
			return
		}
		if n.Kind != yaml.SequenceNode {
			r.fail(n, `%s must be a list, with "- " before each item`, what)
			return
		}
		for _, item := range n.Content {
			if item = r.visit(item); item == nil || !yield(item) {
				return
			}
		}
	}
}

// pairs yields the names and values of a mapping, which may be absent.
func (r *reader) pairs(n *yaml.Node, what string) iter.Seq2[*yaml.Node, *yaml.Node] {
	return func(yield func(name, value *yaml.Node) bool) {
		given := map[string]bool{}
		for _, pair := range r.mergedPairs(n, what, nil) {
			if r.err != nil || !given[pair[0].Value] && !yield(pair[0], pair[1]) {
				return
			}
			given[pair[0].Value] = true
		}
	}
}

// mergedPairs returns a mapping's own pairs, and then those that it takes in with <<.
// within holds the mappings that are taking it in.
func (r *reader) mergedPairs(n *yaml.Node, what string, within []*yaml.Node) (own [][2]*yaml.Node) {
	if n = r.visit(n); n == nil || isNull(n) {
		return nil
	}
	if n.Kind != yaml.MappingNode {
		r.fail(n, `%s must be lines of "name: value", with a space after the colon`, what)
		return nil
	}
	if slices.Contains(within, n) || len(within) > maxJSONDepth {
		r.fail(n, "this merges itself, or too many others, with <<")
		return nil
	}
	var merged [][2]*yaml.Node
	lines := map[string]int{}
	for pair := range slices.Chunk(n.Content, 2) {
		name, value := r.visit(pair[0]), r.visit(pair[1])
		switch {
		case r.err != nil:
			return nil
		case name.Kind != yaml.ScalarNode:
			r.fail(name, "a name must be plain text")
		case name.Tag == "!!merge":
			sources := []*yaml.Node{value}
			if value.Kind == yaml.SequenceNode {
				sources = value.Content
			}
			for _, source := range sources {
				merged = append(merged, r.mergedPairs(source, "what << merges", append(within, n))...)
			}
		case lines[name.Value] != 0:
			r.fail(name, "%.100q was already given on line %d", name.Value, lines[name.Value])
		default:
			own, lines[name.Value] = append(own, [2]*yaml.Node{name, value}), name.Line
		}
	}
	return append(own, merged...)
}

// fields returns a mapping's values by name, and refuses other names than the known.
func (r *reader) fields(n *yaml.Node, what string, known ...string) map[string]*yaml.Node {
	fields := map[string]*yaml.Node{}
	for name, value := range r.pairs(n, what) {
		if !slices.Contains(known, name.Value) {
			// What follows a colon or a space may be a password.
			shown := name.Value[:strings.IndexAny(name.Value+" ", ":= ")]
			r.fail(name, "%s has no field %.100q; its fields are %s", what, shown, strings.Join(known, ", "))
		}
		fields[name.Value] = value
	}
	return fields
}

// text returns a value as it was written, so that 1.10, 007 and no stay what they are.
func (r *reader) text(n *yaml.Node, what string) string {
	if n == nil || isNull(n) {
		return ""
	}
	if n.Kind != yaml.ScalarNode {
		r.fail(n, "%s must be one value", what)
	}
	if n.Tag == "!!binary" {
		return string(r.base64(n, what))
	}
	return n.Value
}

// required is text for a field that must be there.
func (r *reader) required(parent *yaml.Node, fields map[string]*yaml.Node, name string) string {
	text := r.text(fields[name], name)
	if text == "" {
		r.fail(parent, "%s is missing or empty", name)
	}
	return text
}

// texts reads one value or a list of them.
func (r *reader) texts(n *yaml.Node, what string) (texts []string) {
	if n == nil || n.Kind != yaml.SequenceNode {
		if text := r.text(n, what); text != "" {
			return []string{text}
		}
		return nil
	}
	for item := range r.items(n, what) {
		if texts = append(texts, r.text(item, "each of "+what)); texts[len(texts)-1] == "" {
			r.fail(item, "%s has an empty item", what)
		}
	}
	return texts
}

// number returns zero for a value that is absent.
func (r *reader) number(n *yaml.Node, what string, low, high int64) int64 {
	if n == nil {
		return 0
	}
	number, err := strconv.ParseInt(strings.TrimSuffix(r.text(n, what), ".0"), 10, 64)
	if err != nil || number < low || number > high {
		r.fail(n, "%s is %.40q; it must be a whole number from %d to %d", what, n.Value, low, high)
	}
	return number
}

func isStrayControl(c rune) bool { return unicode.IsControl(c) && !strings.ContainsRune("\t\r\n", c) }
