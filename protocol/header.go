package protocol

import (
	"encoding/binary"
	"errors"

	"github.com/twmb/franz-go/pkg/kbin"
	"github.com/twmb/franz-go/pkg/kmsg"
)

const (
	// SizePrefixBytes is the length of the size that precedes every frame.
	SizePrefixBytes = 4
	// FrameHeadBytes is how much of a request ParseFrameHead needs.
	FrameHeadBytes = SizePrefixBytes + 4
)

// FrameHead is what the first bytes of a request say about it: enough to refuse
// it before its body is read.
type FrameHead struct {
	Size    int // of the frame, without its size prefix
	Key     int16
	Version int16
}

// ParseFrameHead reads the first FrameHeadBytes of a request.
func ParseFrameHead(data []byte) FrameHead {
	return FrameHead{
		Size:    int(int32(binary.BigEndian.Uint32(data))),
		Key:     int16(binary.BigEndian.Uint16(data[4:])),
		Version: int16(binary.BigEndian.Uint16(data[6:])),
	}
}

// RequestHeader precedes every request body.
type RequestHeader struct {
	Key           int16
	Version       int16
	CorrelationID int32
	ClientID      []byte // points into the frame; nil when null
}

var errShortHeader = errors.New("the frame ends inside the request header")

// ParseRequestHeader splits a frame, without its size prefix, into header and
// body. Flexible versions have tagged fields in the header, which are skipped.
func ParseRequestHeader(frame []byte, flexible bool) (RequestHeader, []byte, error) {
	reader := kbin.Reader{Src: frame}
	header := RequestHeader{Key: reader.Int16(), Version: reader.Int16(), CorrelationID: reader.Int32()}
	if length := reader.Int16(); length >= 0 {
		header.ClientID = reader.Span(int(length))
	}
	if flexible {
		skipTags(&reader)
	}
	if !reader.Ok() {
		return header, nil, errShortHeader
	}
	return header, reader.Src, nil
}

// ParseResponseHeader splits a reply frame, without its size prefix, into its
// correlation id and body.
func ParseResponseHeader(frame []byte, response kmsg.Response) (correlationID int32, body []byte, err error) {
	reader := kbin.Reader{Src: frame}
	correlationID = reader.Int32()
	if hasHeaderTags(response) {
		skipTags(&reader)
	}
	if !reader.Ok() {
		return 0, nil, errors.New("the frame ends inside the response header")
	}
	return correlationID, reader.Src, nil
}

// hasHeaderTags is false for every ApiVersions reply, because a client must be
// able to read one before it knows which versions the broker speaks.
func hasHeaderTags(response kmsg.Response) bool {
	return response.IsFlexible() && response.Key() != kmsg.ApiVersions.Int16()
}

// skipTags passes over a set of tagged fields and returns how many there were.
func skipTags(reader *kbin.Reader) (count int) {
	for left := reader.Uvarint(); left > 0 && reader.Ok(); left-- {
		reader.Uvarint()
		reader.Span(int(reader.Uvarint()))
		count++
	}
	return count
}
