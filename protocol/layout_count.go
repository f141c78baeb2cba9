package protocol

import "github.com/twmb/franz-go/pkg/kbin"

// minTagBytes is the least that a tagged field takes when there are thousands.
const minTagBytes = 4

// CountEntries walks a request's body without allocating, and counts the entries
// of its lists and its tagged fields. ok is false if the body ends too soon, so
// that a false count never reaches the decoder.
func (l *Layout) CountEntries(body []byte) (count int, ok bool) {
	scan := entryScan{Reader: kbin.Reader{Src: body}, flexible: l.flexible}
	scan.skip(&l.body)
	return scan.entries, scan.Ok()
}

type entryScan struct {
	kbin.Reader
	flexible bool
	entries  int
}

func (s *entryScan) skip(f *field) {
	switch f.form {
	case fixedForm:
		s.Span(f.bytes)
	case stringForm, bytesForm:
		s.Span(max(s.length(f.form), 0))
	case listForm:
		for left := s.length(f.form); left > 0 && s.Ok(); left-- {
			s.entries++
			s.skip(&f.parts[0])
		}
	case nullableForm:
		if s.Int8() != -1 {
			s.skip(&f.parts[0])
		}
	case structForm:
		for i := range f.parts {
			s.skip(&f.parts[i])
		}
		if s.flexible {
			s.skipTags()
		}
	}
}

// length is negative for null.
func (s *entryScan) length(form fieldForm) int {
	switch {
	case s.flexible:
		return int(s.Uvarint()) - 1
	case form == stringForm:
		return int(s.Int16())
	}
	return int(s.Int32())
}

// skipTags allows for a tagged field being full of further ones.
func (s *entryScan) skipTags() {
	for left := s.Uvarint(); left > 0 && s.Ok(); left-- {
		s.Uvarint()
		s.entries += 1 + len(s.Span(int(s.Uvarint())))/minTagBytes
	}
}
