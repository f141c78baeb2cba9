package console

import (
	"bytes"
	"strings"
	"unicode/utf8"

	"github.com/twmb/franz-go/pkg/kgo"
)

// filter passes the records that hold its text in their key, value or headers, in any
// case, and whose value meets its condition. It looks at what a schema has encoded as JSON.
type filter struct {
	decoder *decoder
	text    []byte // in lower case
	// tight is set for text that looks like a piece of JSON, which matches however it is spaced.
	tight     []byte
	condition *condition
	lowered   []byte // scratch
}

func newFilter(text, where string, d *decoder) (f *filter, err error) {
	f = &filter{decoder: d, text: bytes.ToLower([]byte(text))}
	if strings.ContainsAny(text, `"{}[]`) {
		f.tight = tighten(bytes.Clone(f.text))
	}
	if strings.TrimSpace(where) != "" {
		f.condition, err = parseCondition(where)
	}
	return f, err
}

func (f *filter) passesAll() bool { return len(f.text) == 0 && f.condition == nil }

// apply returns nil for a record that does not pass. It fails rather than miss a record that it could not read.
func (f *filter) apply(r *kgo.Record) (*preview, error) {
	key, value := f.decoder.decode(r)
	if f.decoder.trouble != nil && !f.passesAll() {
		return nil, f.decoder.trouble
	}
	if !f.holdsText(key.readable(r.Key), value.readable(r.Value), r.Headers) ||
		f.condition != nil && !f.condition.isMetBy(value.readable(r.Value)) {
		return nil, nil
	}
	return newPreview(r, key, value), nil
}

func (f *filter) holdsText(key, value []byte, headers []kgo.RecordHeader) bool {
	if len(f.text) == 0 || f.isIn(key) || f.isIn(value) {
		return true
	}
	for _, header := range headers {
		if f.isIn([]byte(header.Key)) || f.isIn(header.Value) {
			return true
		}
	}
	return false
}

func (f *filter) isIn(data []byte) bool {
	f.lowered = f.lowered[:0]
	for _, b := range data {
		if b >= utf8.RuneSelf {
			f.lowered = bytes.ToLower(data)
			break
		}
		if 'A' <= b && b <= 'Z' {
			b += 'a' - 'A'
		}
		f.lowered = append(f.lowered, b)
	}
	return bytes.Contains(f.lowered, f.text) || f.tight != nil && bytes.Contains(tighten(f.lowered), f.tight)
}

// tighten removes, in place, the white space on both sides of JSON's punctuation.
func tighten(data []byte) []byte {
	const space, punctuation = " \t\r\n", "{}[],:"
	kept, isAfterPunctuation := data[:0], true
	for _, b := range data {
		switch {
		case strings.IndexByte(punctuation, b) >= 0:
			kept, isAfterPunctuation = append(bytes.TrimRight(kept, space), b), true
		case !isAfterPunctuation || strings.IndexByte(space, b) < 0:
			kept, isAfterPunctuation = append(kept, b), false
		}
	}
	return kept
}
