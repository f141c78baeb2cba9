package protocol

import "github.com/twmb/franz-go/pkg/kbin"

// CountProduceElements walks the body of a Produce request, version 3 or later,
// and counts its topics, partitions and tagged fields without allocating.
//
// Decoding costs memory per element. Other APIs bound that by a small cap on
// their size, but a Produce request is large for good reason. ok is false when
// the body is malformed, so that a false count never reaches the decoder.
func CountProduceElements(body []byte, version int16) (count int, ok bool) {
	scan := produceScan{Reader: kbin.Reader{Src: body}, flexible: version >= 9}
	scan.skipString() // transactional id
	scan.Span(2 + 4)  // acks, timeout
	for topics := scan.arrayLength(); topics > 0 && scan.Ok(); topics-- {
		if version >= 13 {
			scan.Span(len(UUID{}))
		} else {
			scan.skipString()
		}
		for partitions := scan.arrayLength(); partitions > 0 && scan.Ok(); partitions-- {
			scan.Int32()
			scan.skipBytes()
			scan.endElement()
		}
		scan.endElement()
	}
	scan.endElement()
	return scan.elements, scan.Ok()
}

type produceScan struct {
	kbin.Reader
	flexible bool
	elements int
}

func (s *produceScan) arrayLength() int32 {
	if s.flexible {
		return s.CompactArrayLen()
	}
	return s.ArrayLen()
}

func (s *produceScan) skipString() {
	if s.flexible {
		s.CompactNullableBytes()
	} else if length := s.Int16(); length > 0 {
		s.Span(int(length))
	}
}

func (s *produceScan) skipBytes() {
	if s.flexible {
		s.CompactNullableBytes()
	} else {
		s.NullableBytes()
	}
}

func (s *produceScan) endElement() {
	s.elements++
	if s.flexible {
		s.elements += skipTags(&s.Reader)
	}
}
