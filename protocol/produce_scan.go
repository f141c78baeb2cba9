package protocol

import "github.com/twmb/franz-go/pkg/kbin"

// The versions of Produce that changed the layout of its request.
const (
	produceFlexibleVersion = 9  // KIP-482
	produceTopicIDVersion  = 13 // topic ids in place of names (KIP-516)
)

// CountProduceElements walks the body of a Produce request, version 3 or later,
// and counts its topics, partitions and tagged fields without allocating.
//
// Decoding costs memory per element, and a Produce request is large for good reason,
// so its size is no bound on that. This is Layout.CountEntries written out for the
// hottest API, with no Layout to learn first. ok is false when the body is malformed,
// so that a false count never reaches the decoder.
func CountProduceElements(body []byte, version int16) (count int, ok bool) {
	scan := produceScan{Reader: kbin.Reader{Src: body}, flexible: version >= produceFlexibleVersion}
	scan.skipString() // transactional id
	scan.Span(2 + 4)  // acks, timeout
	for topics := scan.arrayLength(); topics > 0 && scan.Ok(); topics-- {
		if version >= produceTopicIDVersion {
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
