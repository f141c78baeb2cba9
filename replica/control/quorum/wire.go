package quorum

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"

	"github.com/twmb/franz-go/pkg/kbin"

	"github.com/klamm-io/klamm/protocol"
	"github.com/klamm-io/klamm/protocol/codec"
)

// On a link, the dialer greets first and the other end answers in kind.
//
//	link     = greeting frame*
//	greeting = "KLAMMQRM" oldestVersion:u16 newestVersion:u16 frame(status)
//	frame    = length:u32 kind:u8 call:u64 payload
//
// Unknown kinds of frame, and bytes behind a status, are skipped, so that a
// later release can add either without a new version.
const (
	linkMagic        = "KLAMMQRM"
	linkVersion      = 1
	frameHeaderBytes = 13
	maxStatusBytes   = 64 << 10
	maxFrameBytes    = 1 << 30 // a snapshot is one frame

	// MaxPayloadBytes limits an entry and a request.
	MaxPayloadBytes = 128 << 20
)

type frameKind uint8

const (
	framePing     frameKind = iota
	frameStatus             // the sender's status has changed
	frameRaft               // a raftpb.Message
	frameAsk                // a request for the Leader
	frameFollow             // an observer's request for committed entries
	frameAnswer             // the reply to the request with the same call number
	frameRetry              // no reply: look for the leader again
	frameIDInUse            // the last frame to a node whose id another has
	frameMark               // how far the sender's log has got
	frameYourMark           // how far the receiver's once had
)

type frame struct {
	kind    frameKind
	call    uint64
	payload []byte
}

var (
	errKafkaProtocol = errors.New("a Kafka client or node connected to the controller listener, which is only for " +
		"Klamm's own nodes; point clients at a broker listener")
	errTLS      = errors.New("the other end began a TLS handshake, but this controller listener is not set up for TLS")
	errNotKlamm = errors.New("the other end is not a Klamm controller listener or node")
	errVersion  = errors.New("the other end runs a release of Klamm that this one cannot talk to")
)

func writeFrame(w io.Writer, f frame) error {
	header := kbin.AppendUint32(make([]byte, 0, frameHeaderBytes), uint32(len(f.payload)))
	if _, err := w.Write(appendUint64(append(header, byte(f.kind)), f.call)); err != nil {
		return err
	}
	_, err := w.Write(f.payload)
	return err
}

// readFrame allocates as bytes arrive, so a false length costs nothing.
func readFrame(r io.Reader, maxBytes int64) (frame, error) {
	var header [frameHeaderBytes]byte
	if _, err := io.ReadFull(r, header[:]); err != nil {
		return frame{}, err
	}
	f := frame{kind: frameKind(header[4]), call: binary.BigEndian.Uint64(header[5:])}
	length := int64(binary.BigEndian.Uint32(header[:]))
	if length > maxBytes {
		return frame{}, fmt.Errorf("%w: a frame of %d bytes, where the limit is %d", errMalformed, length, maxBytes)
	}
	for remaining := int(length); remaining > 0; {
		start := len(f.payload)
		step := min(remaining, max(start, 64<<10))
		f.payload = append(f.payload, make([]byte, step)...)
		if _, err := io.ReadFull(r, f.payload[start:]); err != nil {
			return frame{}, err
		}
		remaining -= step
	}
	return f, nil
}

func writeGreeting(w io.Writer, self status) error {
	greeting := bytes.NewBuffer(kbin.AppendUint16(kbin.AppendUint16([]byte(linkMagic), linkVersion), linkVersion))
	if err := writeFrame(greeting, frame{kind: frameStatus, payload: self.encode()}); err != nil {
		return err
	}
	_, err := greeting.WriteTo(w)
	return err
}

func readGreeting(r io.Reader) (status, error) {
	var head [len(linkMagic) + 4]byte
	if _, err := io.ReadFull(r, head[:]); err != nil {
		return status{}, err
	}
	if string(head[:len(linkMagic)]) != linkMagic {
		return status{}, nameOtherProtocol(head[:])
	}
	versions := kbin.Reader{Src: head[len(linkMagic):]}
	if oldest, newest := versions.Uint16(), versions.Uint16(); oldest > linkVersion || newest < linkVersion {
		return status{}, fmt.Errorf("%w: it has versions %d to %d, and this has %d",
			errVersion, oldest, newest, linkVersion)
	}
	f, err := readFrame(r, maxStatusBytes)
	if err != nil {
		return status{}, err
	}
	return decodeStatus(f.payload)
}

func nameOtherProtocol(head []byte) error {
	const tlsHandshake, tlsMajorVersion = 22, 3
	switch {
	case head[0] == tlsHandshake && head[1] == tlsMajorVersion:
		return errTLS
	case head[0] < 8 && head[4] == 0 && head[6] == 0: // a modest size, API key and version
		return errKafkaProtocol
	}
	return errNotKlamm
}

// status is what a node tells the others about itself.
type status struct {
	raftID       uint64
	incarnation  protocol.UUID // new with each process
	isController bool
	holdsData    bool
	cluster      cluster
	voters       voterSet // empty until the node has the log
	leadingTerm  uint64   // 0 unless it answers requests
	// addresses are those of the nodes that it takes for the voters. A map here is replaced, and never changed.
	addresses map[int32]string
	roster    Roster // as its own Machine has it

	// See Peer for the rest.
	level               int16
	isBroker, wantsVote bool
	address             string
	directory           protocol.UUID
}

func (s status) nodeID() int32 { return nodeOf(s.raftID) }

// isBlank reports whether the node has never been part of a cluster.
func (s status) isBlank() bool { return !s.holdsData && s.cluster.founding.IsZero() }

func (s *status) fields(c *codec.Codec) {
	codec.Int64(c, &s.raftID)
	codec.UUID(c, &s.incarnation)
	codec.Bool(c, &s.isController)
	codec.Bool(c, &s.holdsData)
	clusterFields(c, &s.cluster)
	codec.Int64(c, &s.voters.index)
	codec.List(c, &s.voters.raftIDs, codec.Int64)
	codec.Int64(c, &s.leadingTerm)
	addressesField(c, &s.addresses)
	if c.HasMore() {
		codec.Int16(c, &s.level)
		codec.Bool(c, &s.isBroker)
		codec.Bool(c, &s.wantsVote)
		codec.String(c, &s.address)
		codec.UUID(c, &s.directory)
		s.roster.fields(c)
	}
}

func (s status) encode() []byte { return encode(s.fields) }

func decodeStatus(data []byte) (s status, err error) {
	if len(data) > maxStatusBytes || decode(data, s.fields) != nil || !isRaftID(s.raftID) {
		return status{}, fmt.Errorf("%w in a node's status", errMalformed)
	}
	return s, nil
}
