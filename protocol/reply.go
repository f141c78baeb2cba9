package protocol

import (
	"encoding/binary"
	"fmt"
	"math"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// maxKeptReplyBytes bounds what an idle connection keeps from its last reply.
const maxKeptReplyBytes = 16 << 10

// Reply is one encoded response frame: bytes in memory, between which runs of
// record batches are spliced straight from their files. The zero value is an
// empty reply, which sends nothing. A Reply is reused after Reset.
type Reply struct {
	encoded  []byte
	splices  []splice
	response kmsg.Response
}

// splice puts a region before encoded[at].
type splice struct {
	at     int
	region Region
}

// Encode makes the reply hold a response, whose version is already set.
func (r *Reply) Encode(correlationID int32, response kmsg.Response) error {
	r.begin(correlationID, response)
	if r.encoded = response.AppendTo(r.encoded); r.encoded == nil {
		return fmt.Errorf("a field of the %s reply is too long for version %d",
			kmsg.NameForKey(response.Key()), response.GetVersion())
	}
	return r.end()
}

// EncodeBare makes the reply a frame with no Kafka header, as SASL's oldest
// handshake wants.
func (r *Reply) EncodeBare(message []byte) error {
	r.Reset()
	r.encoded = append(append(r.encoded, make([]byte, SizePrefixBytes)...), message...)
	return r.end()
}

func (r *Reply) begin(correlationID int32, response kmsg.Response) {
	r.Reset()
	r.response = response
	r.encoded = append(r.encoded, make([]byte, SizePrefixBytes)...)
	r.encoded = binary.BigEndian.AppendUint32(r.encoded, uint32(correlationID))
	if hasHeaderTags(response) {
		r.encoded = append(r.encoded, 0) // no tags
	}
}

// end fills in the size, for which begin left room.
func (r *Reply) end() error {
	size := r.Size() - SizePrefixBytes
	if size > math.MaxInt32 {
		return fmt.Errorf("a reply of %d bytes does not fit in a frame", size)
	}
	binary.BigEndian.PutUint32(r.encoded, uint32(size))
	return nil
}

// Response returns what the reply was encoded from, or nil.
func (r *Reply) Response() kmsg.Response { return r.response }

// Size is the number of bytes that the reply sends.
func (r *Reply) Size() int {
	size := len(r.encoded)
	for _, s := range r.splices {
		size += s.region.Size
	}
	return size
}

// Walk visits the reply's pieces in order, until a visitor fails.
func (r *Reply) Walk(visitBytes func([]byte) error, visitRegion func(Region) error) error {
	from := 0
	for _, s := range r.splices {
		if err := visitBytes(r.encoded[from:s.at]); err != nil {
			return err
		}
		if err := visitRegion(s.region); err != nil {
			return err
		}
		from = s.at
	}
	return visitBytes(r.encoded[from:])
}

// InMemory returns the whole frame if no part of it lies in a file.
func (r *Reply) InMemory() (frame []byte, ok bool) {
	return r.encoded, len(r.splices) == 0
}

// Reset empties the reply and releases its regions.
func (r *Reply) Reset() {
	for _, s := range r.splices {
		s.region.Release()
	}
	clear(r.splices)
	r.encoded, r.splices, r.response = r.encoded[:0], r.splices[:0], nil
	if cap(r.encoded) > maxKeptReplyBytes {
		*r = Reply{}
	}
}
